package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// awaitDecision returns once the server has decided on all that has happened to the Nodes so far.
// It sees them in order, so a Node that registers now and gets a blocker marks that point.
func awaitDecision(w *world) {
	w.t.Helper()
	name := fmt.Sprint("marker-", len(w.entries()))
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, Taints: []corev1.Taint{{Key: "marker", Effect: corev1.TaintEffectNoSchedule}}}))
	w.must(w.Pod(w.ctx, name, name))
	w.add(name)
	w.awaitBlocker(name, cked.ReasonBarePod)
	w.ckecli("decommission", "cancel", name)
	awaitStatus(w, name, cked.Cancelled)
}

// stayQueued fails if any of the nodes has ever been admitted.
func stayQueued(w *world, nodes ...string) {
	w.t.Helper()
	awaitDecision(w)
	for _, e := range w.entries() {
		if slices.Contains(nodes, e.Node) && (!e.AdmittedAt.IsZero() || w.node(e.Node) == nil || w.looks(e.Node).Cordoned) {
			w.t.Fatalf("%s has started, and is %s", e.Node, e.Status)
		}
	}
}

// notReadySince powers a machine off, and dates that back.
func notReadySince(w *world, node string, ago time.Duration) {
	w.t.Helper()
	powerOff(w, node)
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastTransitionTime":%q}]}}`, time.Now().Add(-ago).UTC().Format(time.RFC3339))
	_, err := w.Client.CoreV1().Nodes().Patch(w.ctx, node, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	w.must(err)
}

func TestQueuedNodesThatAreNotReadyForAMomentStayQueued(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("n4", "n5")
	fence := w.script("")
	w.setCluster(hooks(fence, "max_concurrent: 1\n  max_unhealthy: 100%", cked.Fence))
	w.serve()
	w.add("n1", "n2", "n3", "n4")
	w.awaitBlocker("n1", cked.ReasonPDB)

	powerOff(w, "n2", "n3", "n4")

	stayQueued(w, "n2", "n3", "n4")
	w.ckecli("decommission", "approve", "--all")
	stayQueued(w, "n2", "n3", "n4")
	equal(w, "fenced", fence.calls(), nil)

	w.ckecli("decommission", "approve", "n2")
	w.awaitDone("n2", cked.Removed)
	notReadySince(w, "n3", 5*time.Minute-2*time.Second)
	w.awaitDone("n3", cked.Removed)
	equal(w, "fenced", len(fence.calls()), 2)
	stayQueued(w, "n4")
}

func TestADrainingNodeThatIsNotReadyForAMomentIsNotFencedAndKeepsItsSlot(t *testing.T) {
	w := newBlockedWorld(t)
	fence := w.script("")
	w.setCluster(hooks(fence, "max_concurrent: 1", cked.Fence))
	w.serve()
	w.add("n1", "n2")
	w.awaitBlocker("n1", cked.ReasonPDB)

	powerOff(w, "n1")

	stayQueued(w, "n2")
	equal(w, "fenced", fence.calls(), nil)
	w.awaitBlocker("n1", cked.ReasonNodeUnreachable, "dead_after", "approve n1")
}

func TestDeadNodesAreFencedOneAtATimeAndInASickClusterOnlyIfNamed(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	fence := w.script(`mkdir "$0.lock" || touch "$0.overlap"; until [ -e "$0.open" ]; do sleep 0.05; done; rmdir "$0.lock"`)
	w.setCluster(hooks(fence, "max_unhealthy: 1", cked.Fence))
	for _, node := range []string{"n1", "n2", "n3"} {
		notReadySince(w, node, time.Hour)
	}
	w.serve()

	w.add("-l", "kubernetes.io/hostname=n3", "--yes")
	w.add("n1", "n2")

	stayQueued(w, "n3")
	w.awaitBlocker("n3", cked.ReasonUnhealthyCluster)
	w.eventually("one waits for the other", func() error { return contains(fmt.Sprint(w.entries()), "one at a time") })
	fence.open()
	w.awaitDone("n1", cked.Removed)
	w.awaitDone("n2", cked.Removed)
	w.awaitDone("n3", cked.Removed)
	equal(w, "two ran at once", fence.exists(".overlap"), false)
}

// requesting has each pod of a Deployment ask for this much CPU.
func requesting(cpu string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	}
}

func addSmallNode(w *world, name string) {
	w.t.Helper()
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}))
}

func TestANodeThatWaitsOnCapacityKeepsWaitingWhileItIsNotReady(t *testing.T) {
	w := newWorld(t, "big")
	w.app("web", 1, requesting("20"))
	addSmallNode(w, "small")
	w.serve()
	w.add("big")
	w.awaitBlocker("big", cked.ReasonCapacity)

	powerOff(w, "big")

	stayQueued(w, "big")
	w.never("create", "pods/eviction")
}

func TestANodeThatAnAdmittedDrainCountsOnWaitsOnCapacity(t *testing.T) {
	w := newWorld(t, "big0")
	w.app("web", 1, requesting("20"))
	w.addNodes("big1")
	addSmallNode(w, "small")
	hook := w.script(`until [ -e "$0.open" ]; do sleep 0.05; done`)
	w.setCluster(hooks(hook, "max_concurrent: 100%", cked.PreDrain))
	w.serve()
	w.add("big0")
	hook.awaitCalls("pre_drain")

	w.add("big1")

	stayQueued(w, "big1")
	w.awaitBlocker("big1", cked.ReasonCapacity, "big0")
	hook.open()
	w.awaitDone("big0", cked.Removed)
	w.must(w.WaitReady(w.ctx, "web", 1))
	w.awaitBlocker("big1", cked.ReasonCapacity, "web-")
	equal(w, "evicted", w.evicted(), []string{"web"})
}

func TestRoomThatIsLostDuringPreDrainStopsTheFirstEviction(t *testing.T) {
	w := newWorld(t, "big0")
	w.app("web", 1, requesting("20"))
	w.addNodes("big1")
	addSmallNode(w, "small")
	hook := w.script(`until [ -e "$0.open" ]; do sleep 0.05; done`)
	w.setCluster(hooks(hook, "", cked.PreDrain))
	w.serve()
	w.add("big0")
	hook.awaitCalls("pre_drain")

	patchNode(w, "big1", `{"spec":{"unschedulable":true}}`)
	awaitDecision(w)
	hook.open()

	w.await("big0", "is past its hook", func(e listed) bool {
		return e.Status.Finished() || len(e.Blockers) > 0 && e.Blockers[0].Reason == cked.ReasonCapacity
	})
	w.never("create", "pods/eviction")
	patchNode(w, "big1", `{"spec":{"unschedulable":false}}`)
	w.awaitDone("big0", cked.Removed)
}

func TestANodeThatOptsOutIsHeldUntilAPersonNamesIt(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	patchNode(w, "n1", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
	before := w.looks("n1")
	w.serve()

	w.add("-l", "kubernetes.io/hostname in (n1,n2)", "--yes")

	w.awaitDone("n2", cked.Removed)
	w.ckecli("decommission", "approve", "--all")
	stayQueued(w, "n1")
	w.awaitBlocker("n1", "node-opt-out", "karpenter.sh/do-not-disrupt")
	equal(w, "n1", w.looks("n1"), before)
	w.ckecli("decommission", "approve", "n1")
	w.awaitDone("n1", cked.Removed)
}
