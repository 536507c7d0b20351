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

// controllers are those of Kubernetes, with its scheduler and kubelets.
type controllers struct {
	*world
	// reconciling and recounting are their next runs.
	reconciling, recounting *event
}

// stir has the controllers look at the cluster soon. That of budgets lags by itself, because a
// stale status is what a drain has to cope with.
func (ctl *controllers) stir() {
	ctl.reconcileAt(ctl.now + 20*time.Millisecond)
	if ctl.recounting == nil {
		ctl.recounting = ctl.after(ctl.between(10*time.Millisecond, 300*time.Millisecond), func() {
			ctl.recounting = nil
			ctl.recount()
		})
	}
}

func (ctl *controllers) reconcileAt(at moment) {
	if ctl.reconciling != nil && ctl.reconciling.at <= at {
		return
	}
	ctl.unschedule(ctl.reconciling)
	ctl.reconciling = ctl.after(at-ctl.now, func() {
		ctl.reconciling = nil
		ctl.reconcile()
	})
}

// reached reports whether a moment has come, and if not has the controllers run then.
func (ctl *controllers) reached(at moment) bool {
	if at > ctl.now {
		ctl.reconcileAt(at)
	}
	return at <= ctl.now
}

func (ctl *controllers) reconcile() {
	for _, m := range ctl.machines {
		if m.power != up && m.node != nil && m.node.Status.Conditions[0].Status != corev1.ConditionUnknown && ctl.reached(m.switched+nodeGrace) {
			ctl.setNode(m, ctl.hardware.withReadiness(m.node, corev1.ConditionUnknown), nil)
		}
	}
	for _, a := range ctl.apps {
		ctl.control(a)
	}
	for _, p := range slices.Clone(ctl.pods) {
		if p.node == nil {
			ctl.schedule(p)
		} else {
			ctl.runPod(p)
		}
	}
}

// schedule chooses the emptiest node that will have a pod. The binding lands a moment later,
// whatever has become of that node.
func (ctl *controllers) schedule(p *pod) {
	if p.nominee == nil {
		best := 0
		for _, m := range ctl.machines {
			if score := ctl.score(m); score > best && !p.app.cramped && p.app.selects(m) {
				best, p.nominee, p.bound = score, m, ctl.now+ctl.between(10*time.Millisecond, 500*time.Millisecond)
			}
		}
	}
	switch {
	case p.nominee == nil && !p.unschedulable:
		p.unschedulable, p.since = true, ctl.now.Truncate(time.Second)
		ctl.savePod(p)
	case p.nominee != nil && ctl.reached(p.bound):
		p.node, p.unschedulable = p.nominee, false
		ctl.logf(everything, "pod %s is bound to %s", p.name, p.node.name)
		ctl.savePod(p)
	}
}

func (a *app) selects(m *machine) bool { return a.zone == "" || a.zone == m.zone }

// score returns how much the scheduler likes a node, or 0 if it takes no pod.
func (ctl *controllers) score(m *machine) int {
	if !m.ready() || m.node.Spec.Unschedulable || m.controlPlane || tainted(m.node, corev1.TaintEffectNoSchedule) || tainted(m.node, corev1.TaintEffectNoExecute) {
		return 0
	}
	free := maxPods
	for _, p := range ctl.pods {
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
func (ctl *controllers) runPod(p *pod) {
	switch m := p.node; {
	case m.node == nil:
		if ctl.reached(max(m.changed, p.bound) + orphanAge) {
			ctl.removePod(p)
		}
	case p.deleted == 0 && !p.tolerant() && tainted(m.node, corev1.TaintEffectNoExecute):
		ctl.terminate(p)
	case p.deleted != 0:
		if !m.ready() && outOfService(m.node) || m.power == up && ctl.reached(p.deleted+stopTime) {
			ctl.removePod(p)
		}
	case p.ready && !m.ready():
		p.ready = false
		ctl.savePod(p)
	case m.power != up || !m.ready() || p.phase == corev1.PodSucceeded:
	case p.app.kind == job && ctl.reached(p.bound+jobTime):
		p.phase, p.ready = corev1.PodSucceeded, false
		ctl.savePod(p)
	case (p.phase == corev1.PodPending || !p.ready && !p.app.broken) && ctl.reached(p.changed+startTime):
		p.phase, p.ready, p.since = corev1.PodRunning, !p.app.broken, ctl.now.Truncate(time.Second)
		ctl.logf(everything, "pod %s has started", p.name)
		ctl.savePod(p)
	}
}
