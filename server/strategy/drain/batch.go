package drain

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// batch gathers the moves of one task.
type batch struct {
	work.Task
	// entry is the one that they are for, or nil.
	entry *round.Entry
	// open says that the task could start now.
	open bool
}

func (d *Drainer) newBatch(e *round.Entry, node string) *batch {
	lane := work.Lane{Node: node}
	return &batch{Task: work.Task{Lane: lane, Retry: true}, entry: e, open: !d.r.Ledger.Busy(lane)}
}

// offer adds a pod's next move to a batch if it can be made now, and books it in the ledger. The
// outcome has what the pod waits for, and the blocker that the last such move ran into.
func (d *Drainer) offer(b *batch, next *nextMove) round.Outcome {
	if next.Method == "" {
		return next.wait
	}
	subject := next.Subject()
	due, out := d.r.Ledger.Due(subject)
	if d.r.Now.Before(next.notBefore) {
		due, out.Wake = false, next.notBefore
	}
	if !due {
		// Its budget may close meanwhile, and then calls for another kind of request.
		out = out.Watching(round.WatchCluster)
	}
	if b.open && due {
		b.Moves, b.Retry = append(b.Moves, next.Move), b.Retry && d.r.Memory.Backoff(subject) != nil
		d.book(b.entry, next.Move)
	}
	switch {
	case len(out.Blockers) == 0:
	// The budget's own blocker says more than the refusal does.
	case next.Probe && out.Blockers[0].Reason == cked.ReasonPDB:
		out.Blockers = nil
	case out.Blockers[0].Reason == cked.ReasonSurge:
		out.Blockers[0].NeedsAction = true
	}
	return next.wait.And(out)
}

func (d *Drainer) book(e *round.Entry, move work.Move) {
	d.r.Ledger.Book(move)
	if len(d.replicas.health) > 0 {
		delete(d.replicas.health, d.Pods.cache.workloadOf(move.Pod))
	}
	if b := move.Baseline; b != nil && b.Stranded {
		d.stranding[entryAndWorkload{e, b.UID}] = true
	}
}

func (d *Drainer) launch(b *batch) round.Outcome {
	if len(b.Moves) == 0 {
		return round.Proceed()
	}
	if b.entry != nil && !b.entry.Unrecorded {
		b.Entry = b.entry.Entry
	}
	b.Operator = op.DrainNode(b.Entry, d.r.View.Node(b.Node), b.Moves, d.podsOnOrNear(b), d.r.Now)
	return d.r.Ledger.Start(b.Task)
}

// maxUnbound bounds the pods without a node that an entry keeps track of, for each task.
const maxUnbound = 100

// podsOnOrNear returns the pods on a batch's node, and the siblings of its moves that have no node yet.
// The scheduler may have chosen this one for them before the cordon, which does not make them pods that return.
func (d *Drainer) podsOnOrNear(b *batch) []*live.Pod {
	var unbound []*live.Pod
	seen := map[types.UID]bool{"": true}
	for _, move := range b.Moves {
		owner := move.Pod.Owner.UID
		if seen[owner] {
			continue
		}
		seen[owner] = true
		for _, pod := range d.r.View.UnreadyPodsOf(owner) {
			if pod.Node == "" && len(unbound) < maxUnbound {
				unbound = append(unbound, pod)
			}
		}
	}
	return slices.Concat(d.r.View.PodsOn(b.Node), unbound)
}

// Evacuate moves some pods off a node at their workloads' pace, for an Unrecorded entry.
func (d *Drainer) Evacuate(e *round.Entry, going []*live.Pod) (out round.Outcome) {
	b := d.newBatch(e, e.Node)
	for _, pod := range going {
		d.evacuating[pod.UID] = true
		out = out.And(d.offer(b, new(d.nextMove(e, pod))))
	}
	return out.And(d.launch(b))
}
