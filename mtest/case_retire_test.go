//go:build mtest

package mtest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/mtest/lab"
)

func rackRetired(w *world) {
	rack := w.node(w.busiest()).Labels[rackLabel]
	inRack := map[*lab.Host]bool{}
	for _, h := range w.workers {
		inRack[h] = w.node(h).Labels[rackLabel] == rack
	}

	w.ckecli("decommission", "add", "-l", rackLabel+"="+rack, "--yes", "--wait")

	for _, h := range w.workers {
		if inRack[h] {
			w.awaitRemoved(h)
		} else {
			w.awaitNode(h, "to take pods", takesPods)
		}
	}
}

func singleReplicaSurged(w *world) {
	const solo = "solo"
	// Its budget would let the one pod go, so only the surge keeps it answering.
	w.deploy(solo, 1, 0)
	h := named(w.workers, w.pods(solo)[0].Spec.NodeName)
	traffic := w.call(solo)

	w.ckecli("decommission", "add", h.Name, "--surge", "--wait")

	w.awaitRemoved(h)
	w.awaitReady(solo, 1)
	traffic.check(w.t, 1)
}

func kubeletRestarted(w *world) {
	h := w.busiest()
	w.ckecli("decommission", "add", h.Name, "--wait")
	w.awaitRemoved(h)

	w.restartKubelet(h)

	w.awaitBlocker(h, cked.ReasonReturned)
	w.awaitNode(h, "to be cordoned and tainted", func(node *corev1.Node) bool {
		return node.Spec.Unschedulable && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == "cked/retiring" && taint.Effect == corev1.TaintEffectNoSchedule
		})
	})
	w.ckecli("decommission", "forget", h.Name)
	w.awaitNode(h, "to take pods", takesPods)
}
