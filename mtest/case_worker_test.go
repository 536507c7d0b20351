//go:build mtest

package mtest

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// To Kubernetes, this worker and the next look the same. Only the fence hook tells them apart.
func workerPartitioned(w *world) {
	h, start := w.busiest(), w.auditEnd()
	pods := w.podsOn(h)
	w.traffic.lost = h

	w.must(w.lab.Cut(h, w.control))
	w.awaitNode(h, "to be down", isDown)
	w.ckecli("decommission", "add", h.Name)

	w.awaitBlocker(h, cked.ReasonNodeUnreachable)
	if e := w.awaitBlocker(h, cked.ReasonHook); e.Status != cked.Draining || w.node(h) == nil {
		w.t.Fatalf("%s, and its Node is %v", e, w.node(h))
	}
	for _, pod := range pods {
		w.must(get(w.ctx, pod.Status.PodIP))
	}

	w.must(w.lab.Heal())
	w.awaitRemoved(h)
	if wasFenced(w, start) {
		w.t.Error("a machine that was running was put out of service")
	}
}

func workerPoweredOff(w *world) {
	h, start := w.halfDrain(), w.auditEnd()
	w.traffic.lost = h

	w.must(h.PowerOff())

	if e := w.awaitRemoved(h); e.PoweredOff == nil || !wasFenced(w, start) {
		w.t.Errorf("%s went without proof of power-off, or without being put out of service: %+v", h.Name, e.Timeline)
	}
}

// wasFenced reports whether a server has put a Node out of service since a mark.
func wasFenced(w *world, since int64) bool {
	return slices.ContainsFunc(w.writes(since), func(e testcluster.AuditEvent) bool {
		return bytes.Contains(e.Body, []byte(corev1.TaintNodeOutOfService))
	})
}
