package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// How long Kubernetes takes.
const (
	startTime = 2 * time.Second  // from a pod's binding until it is Ready
	stopTime  = time.Second      // from its delete until it is gone
	nodeGrace = 10 * time.Second // from a machine's silence until its Node is not Ready
	orphanAge = 5 * time.Second  // from a Node's delete until its pods are collected
	// disruptionAge is how long a budget pays for an eviction whose pod has not left.
	disruptionAge = 2 * time.Minute
)

// stir has the controllers look at the cluster soon. That of budgets lags by itself, because a
// stale status is what a drain has to cope with.
func (w *world) stir() {
	w.reconcileAt(w.now + 20*time.Millisecond)
	if w.recounting == nil {
		w.recounting = w.after(w.between(10*time.Millisecond, 300*time.Millisecond), func() {
			w.recounting = nil
			w.recount()
		})
	}
}

func (w *world) reconcileAt(at moment) {
	if w.reconciling != nil && w.reconciling.at <= at {
		return
	}
	w.unschedule(w.reconciling)
	w.reconciling = w.after(at-w.now, func() {
		w.reconciling = nil
		w.reconcile()
	})
}

// reached reports whether a moment has come, and if not has the controllers run then.
func (w *world) reached(at moment) bool {
	if at > w.now {
		w.reconcileAt(at)
	}
	return at <= w.now
}

func (w *world) reconcile() {
	for _, m := range w.machines {
		if m.power != up && m.node != nil && m.node.Status.Conditions[0].Status != corev1.ConditionUnknown && w.reached(m.switched+nodeGrace) {
			w.setNode(m, w.withReadiness(m.node, corev1.ConditionUnknown), nil)
		}
	}
	for _, a := range w.apps {
		w.control(a)
	}
	for _, p := range slices.Clone(w.pods) {
		if p.node == nil {
			w.schedule(p)
		} else {
			w.runPod(p)
		}
	}
}

// schedule chooses the emptiest node that will have a pod. The binding lands a moment later,
// whatever has become of that node.
func (w *world) schedule(p *pod) {
	if p.nominee == nil {
		best := 0
		for _, m := range w.machines {
			if score := w.score(m); score > best && !p.app.cramped && p.app.selects(m) {
				best, p.nominee, p.bound = score, m, w.now+w.between(10*time.Millisecond, 500*time.Millisecond)
			}
		}
	}
	switch {
	case p.nominee == nil && !p.unschedulable:
		p.unschedulable, p.since = true, w.now.Truncate(time.Second)
		w.savePod(p)
	case p.nominee != nil && w.reached(p.bound):
		p.node, p.unschedulable = p.nominee, false
		w.logf(everything, "pod %s is bound to %s", p.name, p.node.name)
		w.savePod(p)
	}
}

func (a *app) selects(m *machine) bool { return a.zone == "" || a.zone == m.zone }

// score returns how much the scheduler likes a node, or 0 if it takes no pod.
func (w *world) score(m *machine) int {
	if !m.ready() || m.node.Spec.Unschedulable || m.controlPlane || tainted(m.node, corev1.TaintEffectNoSchedule) || tainted(m.node, corev1.TaintEffectNoExecute) {
		return 0
	}
	free := maxPods
	for _, p := range w.pods {
		if (p.node == m || p.nominee == m) && p.phase != corev1.PodSucceeded {
			free--
		}
	}
	if free > 0 && !tainted(m.node, corev1.TaintEffectPreferNoSchedule) {
		return free + 1000
	}
	return max(free, 0)
}

func tainted(node *corev1.Node, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == effect })
}

func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

// runPod is the pod collector, the taint manager, the node controller and the kubelet.
func (w *world) runPod(p *pod) {
	switch m := p.node; {
	case m.node == nil:
		if w.reached(max(m.changed, p.bound) + orphanAge) {
			w.removePod(p)
		}
	case p.deleted == 0 && !p.tolerant() && tainted(m.node, corev1.TaintEffectNoExecute):
		w.terminate(p)
	case p.deleted != 0:
		if !m.ready() && outOfService(m.node) || m.power == up && w.reached(p.deleted+stopTime) {
			w.removePod(p)
		}
	case p.ready && !m.ready():
		p.ready = false
		w.savePod(p)
	case m.power != up || !m.ready() || p.phase == corev1.PodSucceeded:
	case p.app.kind == job && w.reached(p.bound+jobTime):
		p.phase, p.ready = corev1.PodSucceeded, false
		w.savePod(p)
	case (p.phase == corev1.PodPending || !p.ready && !p.app.broken) && w.reached(p.changed+startTime):
		p.phase, p.ready, p.since = corev1.PodRunning, !p.app.broken, w.now.Truncate(time.Second)
		w.logf(everything, "pod %s has started", p.name)
		w.savePod(p)
	}
}
