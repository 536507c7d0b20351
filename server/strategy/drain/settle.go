package drain

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/strategy/round"
)

// SettleSurges ends the surges that no drain wants any more, however that came about, and those
// whose Deployment has changed. Rollouts and scaling do not see a surged pod.
func (d *Drainer) SettleSurges() { d.SettleSurgesOf(d.OwnsSurge) }

// SettleSurgesOf is SettleSurges for the surged pods that a function picks.
func (d *Drainer) SettleSurgesOf(picked func(*live.Pod) bool) {
	r, batches := d.r, map[string]*batch{}
	var order []*batch
	for _, pod := range r.View.SurgedPods() {
		if !picked(pod) {
			continue
		}
		r.Apply(nil, round.Proceed().Watching(round.WatchWorkloads))
		e := r.Owner(pod.Node)
		if !r.Scope.Has(pod.Node) || d.surgeStands(e, pod) {
			continue
		}
		b := batches[pod.Node]
		if b == nil {
			b = d.newBatch(nil, pod.Node)
			batches[pod.Node], order = b, append(order, b)
		}
		next := d.settle(pod)
		if e != nil && e.Attempt != nil && e.Bound() && recordsSettlement(e, &next) {
			b.entry = e
		}
		out := d.offer(b, &next)
		if e == nil {
			out = out.AsNotices(pod.Node)
		}
		r.Apply(e, out)
	}
	for _, b := range order {
		r.Apply(nil, d.launch(b))
	}
}

// recordsSettlement reports whether an entry has to store something of a move: the baseline that
// comes with a migration, or that a pod which it surged has left after all.
func recordsSettlement(e *round.Entry, next *nextMove) bool {
	return next.Method == work.Migrate && e.Status == cked.Draining || next.Method == work.Evict && !e.Decided
}

func (d *Drainer) surgeStands(e *round.Entry, pod *live.Pod) bool {
	if deployment := d.r.View.DeploymentOf(pod); deployment == nil || pod.SurgeMark().Generation != deployment.Generation {
		return false
	}
	return d.evacuating[pod.UID] ||
		e != nil && !e.OutOfScope && e.Attempt != nil && e.Status != cked.Queued && e.Status != cked.Cancelling && !e.Back() && e.Bound() && !d.r.Paused(e.Queue).Stop
}

// settle ends a surge at the cost of no Ready replica. A ReplicaSet that gets a pod back deletes one,
// with no eviction. It picks one that is not Ready if it has any, and otherwise may pick any sibling.
func (d *Drainer) settle(pod *live.Pod) nextMove {
	if pod.SurgedInFormat1() {
		return d.migrate(pod)
	}
	deployment, rs := d.r.View.DeploymentOf(pod), d.r.View.ReplicaSetOf(pod)
	if deployment == nil {
		// The garbage collector deletes it with its Deployment.
		return nextMove{wait: round.Stop()}
	}
	h := d.replicas.healthOf(&deployment.Workload)
	others := h.ready - h.evicting
	if pod.Ready && d.r.Ledger.Moving(pod.UID) != work.Evict {
		others--
	}
	restore := func() nextMove {
		return nextMove{Move: work.Move{Pod: pod, Method: work.Restore, Controller: &rs.Workload}}
	}
	switch {
	case rs != nil && (!pod.Ready || deployment.Replicas == 0 || deployment.Recreate && rs.Replicas == 0):
		return restore()
	// A budget that expects no pods lets none go.
	case deployment.Replicas == 0 && d.PDBs.eviction(pod).wait.Stop:
		return nextMove{wait: d.PDBs.eviction(pod).wait.And(round.Stuck(cked.ReasonSurge, h.String(),
			"it is scaled to zero, and the surged pod %s has no ReplicaSet to go back to; run %s",
			pod.Name, round.Command("kubectl delete pod -n "+pod.Namespace+" "+pod.Name)))}
	case !pod.Ready || others >= d.replicas.surgeTarget(h):
		return d.PDBs.eviction(pod)
	case rs != nil && deployment.Observed && d.replicas.readyIn(rs) < rs.Replicas:
		return restore()
	}
	return nextMove{wait: round.Wait(cked.ReasonSurge, h.String(),
		"the surged pod %s can neither go back to its ReplicaSet nor be evicted without costing a Ready replica; waiting for %s, or for you to delete the pod",
		pod.Name, d.replicas.laggard(h)).And(h.watch)}
}

// readyIn counts the Ready pods of a ReplicaSet, and those that are on their way back to it.
func (c *replicas) readyIn(rs *live.ReplicaSet) (count int) {
	for _, pod := range c.r.View.PodsOf(rs.UID) {
		if pod.Ready && pod.Running() {
			count++
		}
	}
	for _, pod := range c.r.View.PodsOf(rs.Owner.UID) {
		if c.r.Ledger.Moving(pod.UID) == work.Restore && c.r.View.ReplicaSetOf(pod) == rs {
			count++
		}
	}
	return count
}

// migrate gives a pod that format 1 surged its label back. In the same patch it gets its Deployment
// as its controller, or its ReplicaSet would adopt it and delete a replica.
func (d *Drainer) migrate(pod *live.Pod) nextMove {
	move := work.Move{Pod: pod, Method: work.Migrate}
	labelled := labels.Merge(pod.Labels, labels.Set{live.HashLabel: pod.Annotations[live.SurgedAnnotation]})
	for rs := range d.r.View.ReplicaSets.All() {
		deployment := d.r.View.Deployments.Get(live.Key{Namespace: rs.Namespace, Name: rs.Owner.Name})
		if rs.Namespace == pod.Namespace && deployment != nil && deployment.UID == rs.Owner.UID && rs.Selector.Matches(labelled) {
			move.Controller, move.Mark = &deployment.Workload, &live.SurgeMark{ReplicaSet: rs.Name, Generation: deployment.Generation, State: d.r.State.ID}
		}
	}
	if move.Controller != nil {
		move.Baseline = d.migratedBaseline(pod, d.replicas.healthOf(move.Controller))
	}
	return nextMove{Move: move}
}

// migratedBaseline is what format 1 waited for: every replica but those that were unready beforehand.
func (d *Drainer) migratedBaseline(pod *live.Pod, h *health) *cked.Baseline {
	b, sick := &cked.Baseline{WorkloadRef: h.Ref(), Ready: h.Replicas}, strings.Fields(pod.Annotations[live.SurgedBesideAnnotation])
	for _, other := range h.unready {
		if slices.Contains(sick, other.Name) {
			b.Ready--
		}
	}
	return b
}
