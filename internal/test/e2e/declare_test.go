package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

const (
	rivalTaint        = "rival:NoSchedule"
	controlPlaneTaint = cked.ControlPlaneLabel + ":NoSchedule"
)

// withRival has another writer taint each Node just as the server's first patch of it is on its
// way. A patch that was not recomputed would take that taint off again.
func withRival(w *world) {
	var raced sync.Map
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		name, isNode := strings.CutPrefix(r.URL.Path, "/api/v1/nodes/")
		if !isNode || r.Method != http.MethodPatch {
			return false
		}
		if _, again := raced.LoadOrStore(name, true); !again {
			w.check(editNode(w, name, func(n *corev1.Node) {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "rival", Effect: corev1.TaintEffectNoSchedule})
			}))
		}
		return false
	})
}

func editNode(w *world, name string, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := w.Client.CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{})
		if err == nil {
			edit(node)
			_, err = w.Client.CoreV1().Nodes().Update(w.ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
}

func awaitTaints(w *world, name string, want ...string) {
	w.t.Helper()
	slices.Sort(want)
	w.awaitLooks(name, fmt.Sprint("has the taints ", want), func(l looks) bool { return slices.Equal(l.Taints, want) })
}

func awaitLabel(w *world, name, key, value string) {
	w.t.Helper()
	w.awaitLooks(name, "has "+key+"="+value, func(l looks) bool {
		got, ok := l.Labels[key]
		return ok && got == value
	})
}

// patches counts the patches of a Node that the API server accepted from the server.
func patches(w *world, name string) (n int) {
	w.t.Helper()
	for _, e := range w.sent("patch", "nodes") {
		if e.Name == name && e.Code == http.StatusOK {
			n++
		}
	}
	return n
}

func TestDeclaredAttributesAreKeptUpAndAConvergedNodeGetsNoWrites(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	withRival(w)
	w.setCluster(`
nodes:
- {hostname: n1, labels: {disk: ssd}, annotations: {owner: storage}, taints: ["dedicated=db:NoSchedule"], unschedulable: true}
- {hostname: n2, labels: {rack: 7}}`)
	stop := w.serve()

	awaitTaints(w, "n1", "dedicated=db:NoSchedule", rivalTaint)
	l := w.looks("n1")
	equal(w, "n1", fmt.Sprint(l.Labels["disk"], " ", l.Annotations["owner"], " ", l.Cordoned), "ssd storage true")
	awaitLabel(w, "n2", "rack", "7")

	stop()
	w.serve()
	patchNode(w, "n2", `{"metadata":{"labels":{"rack":"8"}}}`)
	awaitLabel(w, "n2", "rack", "7")
	awaitPhase(w, "completed")
	equal(w, "patches of n1", patches(w, "n1"), 1)
	equal(w, "patches of n2", patches(w, "n2"), 2)
}

func TestAControlPlaneNodeIsMarkedOnceItHasItsHostnameLabel(t *testing.T) {
	w := newWorld(t, "n1", "cp1")
	patchNode(w, "cp1", `{"metadata":{"labels":{"kubernetes.io/hostname":null}}}`)
	withRival(w)
	w.setCluster("taint_control_plane: true\n" + listing("n1") + "- {hostname: cp1, control_plane: true}\n- {hostname: cp2, control_plane: true}")
	w.serve()
	awaitPhase(w, "completed", `"awaited"`, "has not registered", "no kubernetes.io/hostname label", `"since"`)
	w.never("patch", "nodes")

	patchNode(w, "cp1", `{"metadata":{"labels":{"kubernetes.io/hostname":"cp1"}}}`)
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "cp2", Taints: []corev1.Taint{{Key: cked.ControlPlaneLabel, Effect: corev1.TaintEffectNoSchedule}}}))

	for _, name := range []string{"cp1", "cp2"} {
		awaitLabel(w, name, cked.ControlPlaneLabel, "")
		awaitTaints(w, name, controlPlaneTaint, rivalTaint)
	}
	awaitPhase(w, "completed", `"notices": []`)
	equal(w, "patches of cp1", patches(w, "cp1"), 1)
}

func TestRulesReachNodesThatJoinLater(t *testing.T) {
	w := newWorld(t, "n1", "m1")
	patchNode(w, "m1", `{"metadata":{"labels":{"kubernetes.io/role":"master"}},"spec":{"unschedulable":true}}`)
	withRival(w)
	w.setCluster(`node_rules: [{selector: kubernetes.io/role=master, taints: ["dedicated=master:NoSchedule"], unschedulable: false}]`)
	w.serve()

	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "m2", Labels: map[string]string{"kubernetes.io/role": "master"}}))

	awaitTaints(w, "m1", "dedicated=master:NoSchedule", rivalTaint)
	awaitTaints(w, "m2", "dedicated=master:NoSchedule", rivalTaint)
	equal(w, "m1 is cordoned", w.looks("m1").Cordoned, false)
	equal(w, "patches of n1", patches(w, "n1"), 0)
	w.expect(1, "cluster set "+w.file("flaps.yml", "node_rules: [{selector: pool=a, labels: {pool: b}}]"), "flaps.yml:1", "pool")
}

func TestASealerClusterfileFindsItsNodesByAnyAddress(t *testing.T) {
	w := newWorld(t)
	old := []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}, {Key: "trial", Effect: corev1.TaintEffectPreferNoSchedule}}
	w.must(w.AddNodes(w.ctx,
		testcluster.Machine{Name: "cp1", Addresses: []string{"192.0.2.1"}},
		testcluster.Machine{Name: "n1", Addresses: []string{"192.0.2.2", "2001:db8::2"}, Taints: old}))
	withRival(w)
	w.serve()

	yml := w.ckecli("cluster", "import", "--clusterfile", w.file("Clusterfile", `
kind: Plugin
---
kind: Cluster
metadata: {name: lab}
spec:
  ssh: {passwd: hunter2}
  hosts:
  - {ips: [192.0.2.1], roles: [master]}
  - {ips: ["2001:DB8:0::2"], roles: [node], labels: {disk: ssd}, taints: ["a=1:NoSchedule;b=:PreferNoSchedule", "old:NoSchedule-", "trial-"]}`))
	w.setCluster(yml)

	awaitLabel(w, "cp1", cked.ControlPlaneLabel, "")
	awaitLabel(w, "n1", "disk", "ssd")
	awaitTaints(w, "n1", "a=1:NoSchedule", "b:PreferNoSchedule", rivalTaint)
	equal(w, "the password is copied", strings.Contains(yml, "hunter2"), false)
	equal(w, "entries", len(w.entries()), 0)
}

func TestOnlyWhatCkedAddedLeavesWithTheFileAndTheDiffSaysSo(t *testing.T) {
	w := newWorld(t, "n1")
	patchNode(w, "n1", `{"metadata":{"labels":{"theirs":"1","shared":"1","node-role.kubernetes.io/master":""}}}`)
	w.setCluster(`nodes: [{hostname: n1, control_plane: true, labels: {ours: 1, shared: 1, node-role.kubernetes.io/edge: ""}, taints: ["ours:NoSchedule"]}]`)
	w.serve()
	awaitLabel(w, "n1", "ours", "1")
	want := w.looks("n1").Labels
	delete(want, "ours")
	bare := w.file("bare.yml", listing("n1"))

	diff := w.expect(2, "cluster diff "+bare, "- label ours", "- taint ours:NoSchedule")
	w.ckecli("cluster", "set", bare)

	equal(w, "labels that the diff takes away", strings.Count(diff, "- label"), 1)
	awaitTaints(w, "n1")
	equal(w, "labels", w.looks("n1").Labels, want)
}

func TestANoExecuteTaintIsWithheldWhileItWouldDeleteAProtectedPod(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	report := watchReady(w)
	w.serve()

	w.setCluster(`node_rules: [{selector: kubernetes.io/hostname=n1, labels: {a: b}, taints: ["gpu:NoExecute"]}]`)

	awaitLabel(w, "n1", "a", "b")
	awaitPhase(w, "completed", "taint-withheld", "gpu:NoExecute", w.Namespace+"/web-")
	awaitTaints(w, "n1", "gpu:NoSchedule")
	equal(w, "fewest Ready", report().Fewest["web"], 2)
	w.must(w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Delete(w.ctx, "web", metav1.DeleteOptions{}))
	awaitTaints(w, "n1", "gpu:NoExecute")
}

func TestATaintThatBecomesNoExecuteKeepsItsNodeClosedAndSparesWhatADrainWould(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1)
	w.app("batch", 1, func(d *appsv1.Deployment) { d.Spec.Template.Annotations["cked/do-not-disrupt"] = "true" })
	w.app("server", 1, func(d *appsv1.Deployment) { d.Spec.Template.Labels["app.kubernetes.io/name"] = "cked" })
	w.must(w.Pod(w.ctx, "bare", "n1"))
	w.addNodes("n2")
	rule := `node_rules: [{selector: kubernetes.io/hostname=n1, labels: {effect: %s}, taints: ["gpu:%[1]s"]}]`
	w.setCluster(fmt.Sprintf(rule, "NoSchedule"))
	w.serve()
	awaitTaints(w, "n1", "gpu:NoSchedule")
	evicting, waits := w.file("evicting.yml", fmt.Sprintf(rule, "NoExecute")), "waits for pod "+w.Namespace
	w.expect(2, "cluster diff "+evicting, waits+"/bare", waits+"/batch-", waits+"/server-", "deletes pod "+w.Namespace+"/web-")

	w.ckecli("cluster", "set", evicting)

	awaitLabel(w, "n1", "effect", "NoExecute")
	equal(w, "taints", w.looks("n1").Taints, []string{"gpu:NoSchedule"})
	w.setCluster("node_rules: []")
	awaitTaints(w, "n1")
	kubectl(w, "-n", w.Namespace, "delete", "deployment/batch", "deployment/server", "pod/bare", "--cascade=foreground")
	w.expect(2, "cluster diff "+evicting, "+ taint gpu:NoExecute", "- pod "+w.Namespace+"/web-")
}

func TestAPodThatOptsOutJustBeforeANoExecuteTaintIsSpared(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1)
	pods, err := w.Pods(w.ctx, "web")
	w.must(err)
	beforeLastLook(w, "n1", func() error {
		patch := []byte(`{"metadata":{"annotations":{"cked/do-not-disrupt":"true"}}}`)
		_, err := w.Client.CoreV1().Pods(w.Namespace).Patch(w.ctx, pods[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	w.serve()

	w.setCluster(`node_rules: [{selector: kubernetes.io/hostname=n1, labels: {a: b}, taints: ["gpu:NoExecute"]}]`)

	awaitLabel(w, "n1", "a", "b")
	equal(w, "taints", w.looks("n1").Taints, []string{"gpu:NoSchedule"})
}

func TestImportSetAndGetChangeNothing(t *testing.T) {
	w := newWorld(t, "cp1", "n1", "n2")
	patchNode(w, "cp1", `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}},
		"spec":{"taints":[{"key":"node-role.kubernetes.io/control-plane","effect":"NoSchedule"}]}}`)
	patchNode(w, "n1", `{"metadata":{"labels":{"version":"1.10","ssd":"yes"}},"spec":{"unschedulable":true,"taints":[{"key":"gpu","effect":"NoExecute"}]}}`)
	w.serve()

	imported := w.file("imported.yml", w.ckecli("cluster", "import"))
	w.expect(0, "cluster set "+imported, "changes 0 Nodes", "takes out 0 nodes")

	w.expect(0, "cluster diff "+imported, "No difference")
	w.expect(0, "cluster set "+w.file("got.yml", w.ckecli("cluster", "get")), "nothing was changed")
	patchNode(w, "n1", `{"metadata":{"labels":{"version":null}}}`)
	awaitLabel(w, "n1", "version", "1.10")
	equal(w, "patches", patches(w, "cp1")+patches(w, "n1")+patches(w, "n2"), 1)
	equal(w, "entries", len(w.entries()), 0)

	w.setCluster(listing("cp1", "n2") + "- {hostname: n1, annotations: {owner: storage}, taints: [old-]}")
	w.expect(0, "cluster set "+w.file("again.yml", w.ckecli("cluster", "import")), "nothing was changed")
}

func TestAnEditDeepInALongSettingIsStored(t *testing.T) {
	w := newWorld(t, "n1")
	rules := "node_rules:\n" + strings.Repeat("- {selector: pool=batch, labels: {example.com/purpose: batch}}\n", 9) + "- {selector: gpu="
	w.setCluster(rules + "old, labels: {a: b}}")

	w.expect(0, "cluster set "+w.file("new.yml", rules+"new, labels: {a: b}}"), "node_rules[9].selector", "Stored")

	w.expect(0, "cluster get", "gpu=new")
}

func TestADroppedNodeWhoseEntryIsCancelledKeepsWhatWasDeclared(t *testing.T) {
	w := newBlockedWorld(t)
	w.setCluster(listing("n2", "n3") + `- {hostname: n1, labels: {disk: ssd}, taints: ["dedicated=db:NoSchedule"]}`)
	w.serve()
	awaitLabel(w, "n1", "disk", "ssd")
	before := w.looks("n1")
	w.setCluster(listing("n2", "n3"))
	w.awaitBlocker("n1", cked.ReasonPDB)

	w.ckecli("decommission", "cancel", "n1")

	awaitStatus(w, "n1", cked.Cancelled)
	awaitPhase(w, "completed")
	equal(w, "n1", w.looks("n1"), before)
}

func TestAClusterWrittenByCKEsClientIsActedOnAndKeepsOurSettings(t *testing.T) {
	w := newWorld(t)
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "n1", Addresses: []string{"192.0.2.1"}}, testcluster.Machine{Name: "n2"}, testcluster.Machine{Name: "n3"}))
	w.setCluster(listing("n1", "n2", "n3") + "decommission: {settle: 2s}")
	w.serve()
	awaitPhase(w, "completed")

	put(w, "constraints", `{"control-plane-count":3,"minimum-workers-rate":60}`)
	put(w, "cluster", `{"name":"lab","nodes":[
		{"address":"192.0.2.1","hostname":"","user":"ops","control_plane":true,"annotations":null,"labels":null,"taints":null},
		{"address":"192.0.2.2","hostname":"n2","user":"ops","control_plane":false,"labels":{"a":"b"},"taints":[{"key":"k","value":"v","effect":"NoSchedule"}]}],
		"taint_control_plane":true,"service_subnet":"10.0.0.0/24","dns_servers":null,"options":{"etcd":{"extra_args":null}}}`)

	awaitTaints(w, "n1", controlPlaneTaint)
	awaitTaints(w, "n2", "k=v:NoSchedule")
	w.awaitDone("n3", cked.Removed)
	w.expect(0, "cluster get", "settle: 2s", "10.0.0.0/24")
	w.expect(0, "constraints show", `"control-plane-count": 3`)
}
