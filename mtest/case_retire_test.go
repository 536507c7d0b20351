//go:build mtest

package mtest

import (
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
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

func rackRetiredWithoutPDBs(w *world) {
	w.ckecli("cluster", "set", "--yes", filepath.Join("testdata", "cluster-defaults.yml"))
	defer w.ckecli("cluster", "set", "--yes", filepath.Join("testdata", w.clusterFile))
	rack := w.node(w.workers[0]).Labels[rackLabel]
	inRack := slices.DeleteFunc(slices.Clone(w.workers), func(h *lab.Host) bool { return w.node(h).Labels[rackLabel] != rack })
	replicas, calls := map[string]int{"four": 4, "one": 1}, map[string]*traffic{}
	for app, n := range replicas {
		w.deployWithoutPDB(app, n, testcluster.Preferring(rackLabel, rack))
		for _, pod := range w.pods(app) {
			if !slices.Contains(inRack, named(w.workers, pod.Spec.NodeName)) {
				w.t.Fatalf("%s is on %s, outside the rack that is to be retired", pod.Name, pod.Spec.NodeName)
			}
		}
		calls[app] = w.call(app)
	}

	w.ckecli("decommission", "add", "-l", rackLabel+"="+rack, "--yes", "--wait")

	for _, h := range inRack {
		w.awaitRemoved(h)
	}
	for app, n := range replicas {
		w.awaitReady(app, n)
		calls[app].check(w.t, max(n-1, 1))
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
