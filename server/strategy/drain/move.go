package drain

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// nextMove is what is to be done now about a pod that the rules let go. It has no Method if the pod
// has to wait. The drain acts on it and the plan words it, so that the two cannot disagree.
type nextMove struct {
	work.Move
	wait round.Outcome
}

// nextMove changes nothing.
func (d *Drainer) nextMove(e *round.Entry, pod *live.Pod) nextMove {
	switch {
	case d.surging(e, pod):
		return d.surgeMove(e, pod)
	case d.unprotected(e, pod):
		return nextMove{Move: work.Move{Pod: pod, Method: work.Delete}}
	}
	return d.eviction(pod)
}

// eviction evicts a pod if its PodDisruptionBudget allows that.
func (d *Drainer) eviction(pod *live.Pod) nextMove {
	budget, wait := d.allowance(pod)
	if wait.Stop {
		return nextMove{wait: wait}
	}
	return nextMove{Move: work.Move{Pod: pod, Method: work.Evict, Budget: budget}}
}

// unprotected reports whether a pod's eviction is refused, in a namespace that the settings of a
// reboot or repair leave unprotected.
func (d *Drainer) unprotected(e *round.Entry, pod *live.Pod) bool {
	if e.Policy.Eviction == nil {
		return false
	}
	protected := e.Policy.Eviction(d.r.State.Cluster).ProtectedNamespaces
	if namespace := d.r.View.Namespaces.Get(live.Key{Name: pod.Namespace}); namespace == nil || protects(protected, namespace.Labels) {
		return false
	}
	_, wait := d.allowance(pod)
	backoff := d.r.Memory.Backoff(work.Subject{Node: e.Node, Pod: pod.UID})
	return wait.Stop || backoff != nil && (backoff.Reason == cked.ReasonPDB || backoff.Reason == cked.ReasonEvictionDenied)
}

// batch gathers the moves of one task.
type batch struct {
	work.Task
	// open says that the task could start now.
	open bool
}

func (d *Drainer) newBatch(node string) *batch {
	lane := work.Lane{Node: node}
	return &batch{Task: work.Task{Lane: lane, Retry: true}, open: !d.r.Ledger.Busy(lane)}
}

// offer adds a move to a batch if it can be made now, and books it in the ledger. The outcome has
// the blocker that the last such move ran into.
func (d *Drainer) offer(b *batch, move work.Move) round.Outcome {
	subject := b.Subject(move.Pod.UID)
	due, out := d.r.Ledger.Due(subject)
	if b.open && due {
		b.Moves, b.Retry = append(b.Moves, move), b.Retry && d.r.Memory.Backoff(subject) != nil
		d.r.Ledger.Spend(move.Budget)
		d.bookSurge(move)
	}
	return out
}

func (d *Drainer) launch(b *batch, e *cked.Entry) round.Outcome {
	if len(b.Moves) == 0 {
		return round.Proceed()
	}
	b.Entry, b.Operator = e, op.DrainNode(e, d.r.View.Node(b.Node), b.Moves, d.r.View.PodsOn(b.Node), d.r.Now)
	return d.r.Ledger.Start(b.Task)
}
