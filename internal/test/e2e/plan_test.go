package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestThePlanNeedsNoServerChangesNothingAndComesTrue(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.app("cache", 1, mounting(emptyDir("scratch"), "/cache"))
	daemonSet(w, "agent", 1)
	w.addNodes("n2", "n3")
	w.must(w.WaitReady(w.ctx, "agent", 3))

	w.expect(0, "plan n1 n2 --allow empty-dir", "Plan for 2 nodes: 1 pod to surge, 2 pods to evict, 2 pods left in place", "The pods fit", "Data that would be lost", "emptyDir scratch", "does not stop its machine")
	w.expect(2, "plan n1 --detail", "Pods on n1", "/agent-", "DaemonSet")

	var plan struct {
		Nodes []struct {
			Node string
			Wave int
		}
		Fits bool
	}
	w.must(json.Unmarshal([]byte(w.ckecli("plan", "n1", "n2", "--allow", "empty-dir", "-o", "json")), &plan))
	equal(w, "the plan", fmt.Sprint(plan), "{[{n1 1} {n2 2}] true}")
	stored, err := w.etcd.Client.Get(w.ctx, "any")
	w.must(err)
	equal(w, "etcd's revision", stored.Header.Revision, 1)
	w.serve()
	w.add("n1", "n2", "--allow", "empty-dir", "--wait")
	equal(w, "evictions", len(w.evicted()), 3)
}

func TestABudgetThatMayOpenIsToldFromOneThatNeverCan(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("frozen", 2, "0")
	w.addNodes("n2")
	w.protectedApp("crashy", 4, "1")
	for _, pod := range w.pods("crashy") {
		if pod.Spec.NodeName == "n1" {
			w.must(w.SetFate(w.ctx, pod.Name, testcluster.NeverReady))
			break
		}
	}
	w.must(w.WaitReady(w.ctx, "crashy", 3))
	w.addNodes("n3")

	w.expect(0, "plan n2", "Will wait", "3 of 4 pods healthy, 3 required", "will wait for crashy-")
	w.expect(2, "plan n1", "Will not clear by itself", "can never pass", "2 of 2 pods healthy, 2 required", "raise maxUnavailable")

	w.setCluster("decommission: {max_concurrent: 2}")
	w.serve()
	w.add("n2")
	equal(w, "crashy needs action", w.awaitBlocker("n2", cked.ReasonPDB, "crashy", "3 of 4 pods healthy, 3 required").NeedsAction, false)
	w.add("n1")
	equal(w, "frozen needs action", w.awaitBlocker("n1", cked.ReasonPDB, "frozen", "can never pass").NeedsAction, true)
	w.awaitDone("n2", cked.Removed)
	w.expect(0, "decommission show n1", "Waits on", "raise maxUnavailable", "--surge", "Pods on the node", "/frozen-", "Timeline", "admitted")
}

func TestASpreadThatWouldDeadlockIsNamedBeforeAnyEviction(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	spread := func(policy corev1.NodeInclusionPolicy) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) {
			c := &d.Spec.Template.Spec.TopologySpreadConstraints[0]
			c.WhenUnsatisfiable, c.NodeTaintsPolicy = corev1.DoNotSchedule, &policy
		}
	}
	w.protectedApp("web", 9, "1", spread(corev1.NodeInclusionPolicyIgnore))
	w.expect(2, "plan n1", "do NOT fit", "nodeTaintsPolicy: Honor")
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonCapacity, "nodeTaintsPolicy: Honor")
	w.never("create", "pods/eviction")
	equal(w, "cordoned", w.looks("n1").Cordoned, false)

	// Waived, the drain stops just where the gate said it would.
	w.ckecli("decommission", "approve", "n1", "--allow", "capacity")
	w.awaitBlocker("n1", cked.ReasonPDB, "which is Pending", "topology spread")
}

func cpus(n string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(n)}
	}
}

func TestANodeWaitsForRoomButNotForPodsThatWerePendingAlready(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("big", 2, cpus("20"))
	w.must(w.Deployment(w.ctx, "huge", 1, cpus("1000")))
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonCapacity, "big-", "cpu")
	w.addNodes("n3")
	w.awaitDone("n1", cked.Removed)
	w.must(w.WaitReady(w.ctx, "big", 2))
}

func TestRoomThatIsFreedOnAnotherNodeIsNoticed(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("big", 1, cpus("20"))
	w.addNodes("n2")
	// Nothing owns this pod, so its going changes nothing but itself.
	kubectl(w, "-n", w.Namespace, "run", "tenant", "--image=none",
		`--overrides={"spec":{"nodeName":"n2","containers":[{"name":"c","image":"none","resources":{"requests":{"cpu":"20"}}}]}}`)
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonCapacity, "big-", "cpu")
	awaitPhase(w, "waiting")

	kubectl(w, "-n", w.Namespace, "delete", "pod", "tenant")

	w.awaitDone("n1", cked.Removed)
}

func TestKeepNodeLeavesADrainedNodeCordoned(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	w.serve()

	w.add("n1", "--keep-node", "--wait")

	w.awaitDone("n1", cked.Drained)
	awaitPhase(w, "completed")
	w.must(contains(fmt.Sprintf("%+v", w.looks("n1")), "Cordoned:true", "Drained=True", "DrainInProgress=False"))
	equal(w, "evicted", w.evicted(), []string{"web", "web"})
	w.never("delete", "nodes")
}
