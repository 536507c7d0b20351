package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// listedHarm is an item of the lists that `plan` and `audit` print as JSON.
type listedHarm struct {
	Kind, Workload, Reason string
	Nodes, Commands        []string
}

func (h listedHarm) app() string { return h.Workload[strings.LastIndex(h.Workload, "/")+1:] }

// planned runs `plan`, and returns its harms.
func (w *world) planned(status int, args string) []listedHarm {
	w.t.Helper()
	var plan struct{ Harms []listedHarm }
	w.must(json.Unmarshal([]byte(w.expect(status, "plan -o json "+args)), &plan))
	return plan.Harms
}

// expectHarms checks the harms of a plan, each given as an application and a kind.
func expectHarms(w *world, status int, args string, want ...string) {
	w.t.Helper()
	var got []string
	for _, h := range w.planned(status, args) {
		got = append(got, h.app()+" "+h.Kind)
	}
	equal(w, "the harms of plan "+args, got, want)
}

func recreated(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }

func TestThePlanAndTheTimelineNameWhatWillHaveNoReadyReplica(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("solo", 1)
	w.app("pair", 2, recreated)
	w.app("once", 1, recreated)
	w.protectedApp("lax", 1, "1")
	statefulSet(w, "db")
	w.addNodes("n2")

	expectHarms(w, 0, "n1", "lax outage", "once outage", "db outage")
	text := w.expect(0, "plan n1", "StatefulSet "+w.Namespace+"/db", "no Ready replica", "only a Deployment", "allows no extra pod", "lets all its Ready replicas go")
	if hurt := strings.Index(text, "What will hurt"); hurt < 0 || hurt > strings.Index(text, "Order") {
		t.Errorf("the plan does not lead with what will hurt:\n%s", text)
	}
	expectHarms(w, 0, "n1 --surge=false", "lax outage", "once outage", "solo outage", "db outage")
	expectHarms(w, 0, "n1 --allow recovery", "lax outage", "once outage", "pair outage", "solo outage", "db outage")
	expectHarms(w, 0, "n2")
	w.serve()

	w.add("n1")

	timeline := w.awaitDone("n1", cked.Removed).Timeline
	warned := slices.IndexFunc(timeline, func(e cked.Event) bool { return e.Kind == "outage" })
	if moved := slices.IndexFunc(timeline, func(e cked.Event) bool { return e.Kind == cked.EventMoved }); warned < 0 || warned > moved {
		t.Fatalf("no warning comes before the first move: %+v", timeline)
	}
	w.must(contains(timeline[warned].Message, "/db will have no Ready replica", "/lax", "/once"))
	equal(w, "the pods of the warning", len(timeline[warned].Pods), 3)
}

func TestAnOutageOnSeveralNodesIsNamedOnlyIfTheyGoTogether(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.protectedApp("lax", 2, "100%", apartBy(corev1.LabelHostname))
	w.app("paced", 2, apartBy(corev1.LabelHostname))
	w.addNodes("n3", "n4")

	expectHarms(w, 0, "n1 n2")
	w.setCluster("decommission: {max_concurrent: 2}")
	expectHarms(w, 0, "n1 n2", "lax outage")
}

func TestThePlanSaysThatASurgeWaitsForARollout(t *testing.T) {
	w := newSoloWorld(t, func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(2))}
	})
	w.RemoveImage("solo")
	patchDeployment(w, "solo", `{"spec":{"progressDeadlineSeconds":1,"template":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"n2"}}}}}`)
	w.eventually("the rollout is stuck", func() error {
		return contains(kubectl(w, "-n", w.Namespace, "get", "deployment", "solo", "-o", "json"), "ProgressDeadlineExceeded")
	})

	w.expect(2, "plan n1 --surge", "Will not clear by itself", "its rollout is stuck", "--surge=false")
	expectHarms(w, 2, "n1 --surge")
	expectHarms(w, 0, "n1 --surge=false", "solo outage")
}

func TestThePlanNamesASurgeThatCannotBeDone(t *testing.T) {
	w := newWorld(t)
	addZonedNode(w, "n1", "east")
	// A ReplicaSet is what an Argo Rollout runs its pods with.
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "rollout"}}
	set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "rollout", UID: "rollout", Controller: new(true)}}
	set.Spec = appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Selector: testcluster.Selector("rollout"), Template: testcluster.PodTemplate("rollout")}
	_, err := w.Client.AppsV1().ReplicaSets(w.Namespace).Create(w.ctx, set, metav1.CreateOptions{})
	w.must(err)
	w.must(w.WaitReady(w.ctx, "rollout", 2))
	w.app("solo", 1)
	addZonedNode(w, "n2", "west")
	w.protectedApp("web", 2, "1", apartBy(corev1.LabelTopologyZone))
	addZonedNode(w, "n3", "east")

	w.expect(0, "plan n1 --surge", "no surge", "it does not belong to a Deployment", "anti-affinity leaves no place for a second copy")
	expectHarms(w, 0, "n1 --surge", "web no-surge", "rollout no-surge")
	expectHarms(w, 0, "n1")
}

func TestThePlanOfARebootSaysWhatWaitsForTheNode(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.protectedApp("web", 2, "1", apartBy(corev1.LabelHostname))
	w.app("pinned", 2, pinnedTo("n1"))
	w.app("big", 1, cpus("20"))
	w.expect(2, "plan n1 --action reboot", "no reboot.reboot_command", "down until the node is back")
	rebootsBy(w, "decommission: {drain: {surge: true}}")

	// The nodes go one after the other, so each has room for the other's big pod.
	expectHarms(w, 0, "n1 n2 --action reboot", "pinned outage", "pinned pending", "web pending", "pinned no-surge", "web no-surge")
	if text := w.expect(0, "plan n1 --action reboot"); strings.Contains(text, "does not stop its machine") {
		t.Errorf("the plan of a reboot speaks of a deleted Node:\n%s", text)
	}
	w.must(w.PDB(w.ctx, "pinned", testcluster.MaxUnavailable("1")))
	w.must(w.WaitReady(w.ctx, "pinned", 2))
	w.expect(2, "plan n1 --action reboot", "it lets 1 of 2 pods be out", "will stay Pending", "only when its eviction is requested")
	w.expect(1, "plan n1 --action rebot", "did you mean reboot?")
	w.expect(1, "plan n1 --action reboot --keep-node", "for a decommission")
}

func TestThePlanSaysWhatStaysPendingAndHowToFreeIt(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	w.claim("data-db-0", "n1")
	w.claim("data-db-1", "n2")
	w.must(w.PDB(w.ctx, "db", testcluster.MaxUnavailable("1")))
	statefulSet(w, "db", replicas(2), func(s *appsv1.StatefulSet) {
		claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		s.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claim}
	})
	free := "kubectl -n " + w.Namespace + " delete pvc data-db-0"
	w.expect(2, "plan n1", "do NOT fit")
	w.expect(0, "plan n1 --allow local-volume", "do NOT fit", "stays Pending", free)
	w.expect(2, "plan n1 n2 --allow local-volume", "db-0 will stay Pending")
	w.serve()
	w.add("n1", "--allow", "local-volume")
	w.awaitDone("n1", cked.Removed)
	awaitPods(w, "db", 2)
	w.must(w.WaitReady(w.ctx, "db", 1))

	w.expect(2, "plan n2 --allow local-volume", "db-0 is Pending already", free, "Will not clear by itself")

	harms := w.planned(2, "n2 --allow local-volume")
	for _, command := range harms[slices.IndexFunc(harms, func(h listedHarm) bool { return h.Kind == "pending" })].Commands {
		kubectl(w, strings.Fields(command)[1:]...)
	}
	kubectl(w, "create", "-f", w.file("spare.yml", `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: spare},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: spare}}}`))
	w.must(w.WaitReady(w.ctx, "db", 2))
}

func TestThePlanNamesAWebhookAndAnAPIThatLoseTheirLastEndpoint(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("policy", 1, recreated)
	w.app("surged", 1)
	statefulSet(w, "metrics")
	w.addNodes("n2")
	manifest := fmt.Sprintf(`apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com}
spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: %s, name: metrics}}
`, w.Namespace)
	for _, app := range []string{"policy", "surged", "metrics"} {
		manifest += fmt.Sprintf(`---
{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %[2]s}, spec: {selector: {app: %[2]s}, ports: [{port: 443}]}}
`, w.Namespace, app)
	}
	for _, app := range []string{"policy", "surged"} {
		manifest += fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[2]s}
webhooks: [{name: check.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: %[1]s, name: %[2]s}}}]
`, w.Namespace, app)
	}
	file := w.file("extensions.yml", manifest)
	kubectl(w, "create", "-f", file)
	// An API that is not served would keep the cluster from being reset.
	defer kubectl(w, "delete", "-f", file)

	expectHarms(w, 0, "n1", "policy webhook", "metrics aggregated-api", "policy outage", "metrics outage")
	w.expect(0, "plan n1 --kubeconfig "+w.kubeconfig, "ValidatingWebhookConfiguration policy", "will refuse the requests", "APIService v1.metrics.example.com")
	w.expect(0, "audit", "webhook down, no Ready replica", "API down")
}
