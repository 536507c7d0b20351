package e2e

import (
	"fmt"
	"io"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

func hostPath(name, path string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}
}

func mount(spec *corev1.PodSpec, volume corev1.Volume, path string) {
	spec.Volumes = append(spec.Volumes, volume)
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: path})
}

func mounting(volume corev1.Volume, path string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { mount(&d.Spec.Template.Spec, volume, path) }
}

// database runs a StatefulSet that keeps its data in an emptyDir. It is bound to its node directly,
// so it lands on a cordoned one too.
func database(w *world, name, node string) {
	w.t.Helper()
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	set.Spec.Selector, set.Spec.Template = testcluster.Selector(name), testcluster.PodTemplate(name)
	set.Spec.Template.Spec.NodeName = node
	mount(&set.Spec.Template.Spec, emptyDir("data"), "/var/lib/db")
	_, err := w.Client.AppsV1().StatefulSets(w.Namespace).Create(w.ctx, set, metav1.CreateOptions{})
	w.must(err)
	w.must(w.WaitReady(w.ctx, name, 1))
}

// hostPathClaim returns a claim whose volume is a hostPath with no node affinity.
func hostPathClaim(w *world, name string) corev1.Volume {
	w.t.Helper()
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pv.Spec.Capacity, pv.Spec.AccessModes = size, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pv.Spec.HostPath = &corev1.HostPathVolumeSource{Path: "/srv/" + name}
	return bind(w, pv)
}

// awaitGuard waits for a blocker, and fails as soon as the entry has finished instead.
func awaitGuard(w *world, node string, reason cked.Reason, words ...string) {
	w.t.Helper()
	e := w.await(node, fmt.Sprintf("waits on %s %q", reason, words), func(e listed) bool {
		return e.Status.Finished() || slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool {
			return b.Reason == reason && contains(b.Object+" "+b.Message, words...) == nil
		})
	})
	if e.Status.Finished() {
		w.t.Fatalf("%s is %s, and never waited on %s %q", node, e.Status, reason, words)
	}
}

func TestDataKeepsADroppedNodeButScratchSpaceDoesNot(t *testing.T) {
	w := newWorld(t, "scratch")
	w.app("web", 1, mounting(emptyDir("tmp"), "/tmp"), mounting(emptyDir("cache-1"), "/cache"), mounting(hostPath("logs", "/var/log"), "/logs"))
	patchNode(w, "scratch", `{"spec":{"unschedulable":true}}`)
	w.addNodes("data")
	database(w, "db", "")
	w.app("files", 1, mounting(hostPath("files", "/srv/files"), "/files"))
	w.app("wiki", 1, mounting(hostPathClaim(w, "pages"), "/pages"))
	w.addNodes("n3")
	const settings = "\ndecommission: {approve_above: 100%, drain: {scratch_volumes: ['cache-*']}}"
	w.expect(1, "cluster set "+w.file("c.yml", "decommission: {drain: {scratch_volumes: [/cache]}}"), "scratch_volumes[0]", "not the mount path")
	w.setCluster(listing("scratch", "data", "n3") + settings)
	w.serve()
	awaitPhase(w, "completed")

	w.ckecli("cluster", "set", "--yes", w.file("c.yml", listing("n3")+settings))

	awaitGuard(w, "data", cked.ReasonEmptyDir, "/db-0", "emptyDir data at /var/lib/db", "ckecli decommission approve data --allow empty-dir")
	awaitGuard(w, "data", cked.ReasonLocalVolume, "/files-", "hostPath /srv/files at /files")
	awaitGuard(w, "data", cked.ReasonLocalVolume, "/wiki-", "/pages at /pages")
	w.awaitDone("scratch", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"web"})
	equal(w, "cordoned", w.looks("data").Cordoned, false)
	w.ckecli("decommission", "approve", "data", "--allow", "empty-dir,local-volume")
	w.awaitDone("data", cked.Removed)
}

func TestAYesAtThePromptCoversTheListedDataAndNoMore(t *testing.T) {
	w := newWorld(t, "n1")
	database(w, "db", "")
	w.addNodes("n2")
	w.expect(2, "plan n1", "StatefulSet "+w.Namespace+"/db", "Neither --yes nor storing a cluster.yml is consent")
	gate := w.script(`[ -e "$0.open" ] || exit 75`)
	w.setCluster(fmt.Sprintf("decommission: {hooks: {pre_drain: {command: [%s]}}}", gate))
	w.serve()
	agree := func(command, listed string) {
		t.Helper()
		p, keyboard, screen := onTerminal(w, command)
		w.awaitOutput(screen, listed, "Retire 1 node, and lose the data listed above? [y/N]")
		_, err := io.WriteString(keyboard, "y\n")
		w.must(err)
		w.awaitExit(p, 0)
	}

	w.add("n1", "--yes")
	awaitGuard(w, "n1", cked.ReasonEmptyDir, "/db-0")
	agree("decommission add n1", "emptyDir data at /var/lib/db")
	w.awaitBlocker("n1", cked.ReasonHook)
	database(w, "late", "n1")
	gate.open()

	awaitGuard(w, "n1", cked.ReasonEmptyDir, "/late-0")
	w.eventually("the listed pod is evicted", func() error { return contains(fmt.Sprint(w.evicted()), "db") })
	equal(w, "evicted", w.evicted(), []string{"db"})
	// The pod would come back to the node that it names, with new data.
	kubectl(w, "-n", w.Namespace, "patch", "statefulset", "late", "--type=merge",
		`--patch={"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null},"template":{"spec":{"nodeName":"n2"}}}}`)
	agree("decommission approve n1", w.Namespace+"/late")
	w.awaitDone("n1", cked.Removed)
}

func TestALocalVolumeThatIsBoundMidDrainStopsIt(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1)
	w.addNodes("n2")
	gate := w.script(`[ -e "$0.open" ] || exit 75`)
	w.setCluster(fmt.Sprintf("decommission: {hooks: {pre_drain: {command: [%s]}}}", gate))
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonHook)

	w.claim("late", "n1")
	gate.open()

	awaitGuard(w, "n1", cked.ReasonLocalVolume, "/late")
	w.never("create", "pods/eviction")
	w.never("delete", "nodes")
}

func TestANodeThatDiesMidDrainIsNotFencedOverItsData(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	gate, bmc := w.script(`[ -e "$0.open" ] || exit 75`), w.script("")
	w.setCluster(fmt.Sprintf("decommission: {hooks: {pre_drain: {command: [%s]}, fence: {command: [%s]}}}", gate, bmc))
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonHook)
	database(w, "db", "n1")
	powerOff(w, "n1")
	w.ckecli("decommission", "approve", "n1")

	gate.open()

	awaitGuard(w, "n1", cked.ReasonEmptyDir, "/db-0")
	equal(w, "calls of the fence hook", len(bmc.calls()), 0)
	w.ckecli("decommission", "approve", "n1", "--powered-off")
	// A second node's whole way out shows that the server has seen that, and has had time to act.
	w.add("n3", "--wait")
	awaitGuard(w, "n1", cked.ReasonEmptyDir, "/db-0")
	equal(w, "out of service", slices.Contains(w.looks("n1").Taints, outOfService), false)
}

func TestAnInstanceThatDoesNotExistHasNoDataToLose(t *testing.T) {
	example := func(w *world) string { return "exec " + w.example("provider") + ` "$0.inventory"` }
	w, provider := newProviderWorld(t, example, "gone")
	database(w, "db", "")
	w.claim("disk", "gone")
	w.addNodes("n2", "n3", "n4")
	powerOff(w, "gone")
	provider.write(".inventory", "test://gone: {shutdown: true}")
	w.serve()
	w.add("gone")
	awaitGuard(w, "gone", cked.ReasonEmptyDir, "/db-0")

	provider.write(".inventory", "test://gone: {exists: false}")

	w.awaitDone("gone", cked.Removed)
}

func TestRebootsAndRepairsLoseAnEmptyDirOnlyWithConsent(t *testing.T) {
	w := newWorld(t, "n1")
	database(w, "db", "")
	w.app("files", 1, mounting(hostPath("files", "/srv/files"), "/files"))
	w.addNodes("n2")
	w.expect(2, "plan n1", "empty-dir")
	reboot, health := w.script(""), w.script("echo true")
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s]}\n", reboot) + repairs(health, "{repair_command: ['true'], need_drain: true}"))
	stop := w.serve()

	w.reboot("n1")
	awaitItems(w, cked.Reboots, "queued|empty-dir|ckecli reboot-queue approve n1 --allow empty-dir")
	w.never("create", "pods/eviction")
	w.expect(1, "reboot-queue approve n11", "no reboot entry", "did you mean n1")
	stop()
	w.ckecli("reboot-queue", "approve", w.address("n1"), "--allow", "empty-dir")
	w.serve()
	reboot.awaitCalls(w.address("n1"))
	w.must(w.Reboot(w.ctx, "n1"))
	awaitItems(w, cked.Reboots)
	w.must(w.WaitReady(w.ctx, "db", 1))

	w.ckecli("repair-queue", "add", "reset", "bmc", "n2")
	awaitItems(w, cked.Repairs, "queued|ckecli repair-queue approve n2 --allow empty-dir")
	w.ckecli("repair-queue", "approve", "0", "--allow", "empty-dir")
	awaitItems(w, cked.Repairs, "succeeded")
	w.must(w.WaitReady(w.ctx, "db", 1))

	w.ckecli("repair-queue", "add", "reset", "bmc", "n1", "--allow", "empty-dir")
	awaitItems(w, cked.Repairs, "succeeded", "succeeded")
	w.must(w.WaitReady(w.ctx, "db", 1))
	w.ckecli("reboot-queue", "add", w.file("nodes.txt", "n2"), "--allow", "empty-dir")
	reboot.awaitCalls(w.address("n1"), w.address("n2"))
}

func TestAPodThatIsSafeToEvictOnCompletionIsWaitedFor(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("batch", 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "on-completion"
	})
	w.addNodes("n2")
	w.serve()

	w.add("n1")

	awaitGuard(w, "n1", cked.ReasonDoNotDisrupt, "on-completion")
	w.never("create", "pods/eviction")
}

func TestAFencedNodeDoesNotWaitForAPodThatKubernetesLeaves(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("stubborn", 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{
			{Operator: corev1.TolerationOpExists},
			{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(1))},
		}
	})
	w.addNodes("n2", "n3")
	powerOff(w, "n1")
	w.serve()

	w.add("n1", "--powered-off")

	e := w.await("n1", "is done, or waits for the pod", func(e listed) bool {
		return e.Status.Finished() || slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonTerminating })
	})
	equal(w, "the result", e.Result, cked.Removed)
}

func TestPostRemoveDoesNotRunForANodeThatWasDeletedWhileItsDataBlocked(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	database(w, "db", "n1")
	hook := w.script("")
	w.setCluster(hooks(hook, "", cked.PostRemove))
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonEmptyDir)

	w.must(deleteNode(w, "n1"))

	w.awaitDone("n1", cked.AlreadyGone)
	equal(w, "calls of the hook", len(hook.calls()), 0)
}
