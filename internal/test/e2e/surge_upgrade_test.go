package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// leaveMidSurge writes the entry, the Node and the pod as 425188f left them while it waited for a
// replacement. That release surged a pod by taking away its hash label, and with that its owner.
func leaveMidSurge(w *world, pod corev1.Pod) {
	w.t.Helper()
	node, now := w.node("n1"), time.Now().UTC().Format(time.RFC3339)
	var found []string
	for _, replica := range w.pods("solo") {
		found = append(found, strconv.Quote(string(replica.UID)))
	}
	put(w, "format-version", "1")
	put(w, "decommissions/write-index", "1")
	put(w, "decommissions/data/0000000000000000", fmt.Sprintf(`{"queue":"decommission","index":"0","node":"n1",
		"machine":{"uid":%[1]q,"system_uuid":%[2]q,"addresses":[%[3]q]},"status":"draining","source":"request",
		"requested_by":"ana@ops1","requested_at":%[4]q,"request":"0","approved":true,"surge":true,"admitted_at":%[4]q,
		"attempt":{"cordoned_at":%[4]q,"slot":true,"owners":{%[5]q:{"found":[%[6]s]}}},
		"timeline":[{"at":%[4]q,"kind":"requested","by":"ana@ops1"},{"at":%[4]q,"kind":"admitted"}]}`,
		node.UID, node.Status.NodeInfo.SystemUUID, w.address("n1"), now, pod.OwnerReferences[0].UID, strings.Join(found, ",")))
	patchNode(w, "n1", `{"metadata":{"labels":{"node.kubernetes.io/exclude-from-external-load-balancers":"cked"},
		"annotations":{"cked/decommission":"0",
			"cked/added":"cked/retiring:NoSchedule,cked/retiring:PreferNoSchedule,cordon,node.kubernetes.io/exclude-from-external-load-balancers"}},
		"spec":{"unschedulable":true,"taints":[{"key":"cked/retiring","effect":"PreferNoSchedule"},{"key":"cked/retiring","effect":"NoSchedule"}]}}`)
	w.must(patchPod(w, pod.Name, fmt.Sprintf(`{"metadata":{"labels":{"pod-template-hash":null},"annotations":{"cked/surged":%q}}}`,
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])))
	// The ReplicaSet lets go of the pod before it makes another.
	awaitPods(w, "solo", len(found)+1)
}

func TestADrainThatTheLastReleaseLeftInMidSurgeLosesNoReplica(t *testing.T) {
	newUpgradedWorld := func(t *testing.T) (w *world, release func(), report func() testcluster.ReadyReport) {
		w = newSoloWorld(t)
		release, report = w.RemoveImage("solo"), watchReady(w)
		leaveMidSurge(w, replicaOn(w, "solo", "n1"))
		return w, release, report
	}
	t.Run("the replacement is starting", func(t *testing.T) {
		w, release, report := newUpgradedWorld(t)
		w.serve()
		w.eventually("the pod is surged anew", func() error { return contains(controllerKind(replicaOn(w, "solo", "n1")), "Deployment") })
		release()
		w.awaitDone("n1", cked.Removed)
		awaitOwned(w, 1)
		equal(w, "fewest Ready", report().Fewest["solo"], 1)
	})
	t.Run("the replacement is Ready", func(t *testing.T) {
		w, release, report := newUpgradedWorld(t)
		release()
		w.must(w.WaitReady(w.ctx, "solo", 2))
		w.serve()
		w.awaitDone("n1", cked.Removed)
		awaitOwned(w, 1)
		equal(w, "fewest Ready", report().Fewest["solo"], 1)
	})
	t.Run("a sibling was unready beforehand", func(t *testing.T) {
		w := newWorld(t, "n1")
		w.app("solo", 5)
		w.addNodes("n2")
		pods := w.pods("solo")
		w.must(w.SetFate(w.ctx, pods[0].Name, testcluster.NeverReady))
		w.must(w.WaitReady(w.ctx, "solo", 4))
		w.must(patchPod(w, pods[0].Name, `{"metadata":{"annotations":{"cked/drain-order":"1"}}}`))
		w.must(patchPod(w, pods[1].Name, fmt.Sprintf(`{"metadata":{"annotations":{"cked/surged-beside":%q}}}`, pods[0].Name)))
		release, report := w.RemoveImage("solo"), watchReady(w)
		leaveMidSurge(w, pods[1])
		w.serve()
		awaitPods(w, "solo", 7) // a second pod is surged beside the first
		release()
		w.awaitDone("n1", cked.Removed)
		equal(w, "fewest Ready", report().Fewest["solo"], 4)
	})
	t.Run("it is cancelled", func(t *testing.T) {
		w, _, report := newUpgradedWorld(t)
		w.ckecli("decommission", "cancel", "n1")
		w.serve()
		awaitStatus(w, "n1", cked.Cancelled)
		awaitOwned(w, 1)
		equal(w, "Ready", readyOn(w, "solo"), []string{"n1"})
		equal(w, "fewest Ready", report().Fewest["solo"], 1)
	})
}
