package round

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
)

// pacing is what the ledger knows of the replicas that cked is taking.
type pacing struct {
	// moving holds the pods whose moves may have been sent, and baselines the highest of each workload.
	moving    map[types.UID]work.Method
	baselines map[types.UID]int
	// wake is when the baselines of a finished entry stop counting.
	wake time.Time
}

// paced reads the entries and the running tasks the first time that a stage needs them.
func (l *Ledger) paced() *pacing {
	if l.pacing != nil {
		return l.pacing
	}
	p := &pacing{moving: map[types.UID]work.Method{}, baselines: map[types.UID]int{}}
	for _, e := range l.state.Entries {
		if len(e.Baselines) == 0 {
			continue
		}
		// What an entry took before it was cancelled is still out for a while.
		if e.Status.Finished() {
			until := e.FinishedAt.Add(l.state.Cluster.Decommission.Drain.RecoveryTimeout.Duration)
			if !l.now.Before(until) {
				continue
			}
			p.wake = earliest(p.wake, until)
		}
		for i := range e.Baselines {
			p.raise(&e.Baselines[i])
		}
		if e.Attempt != nil {
			for _, pod := range e.Attempt.Evicting {
				p.moving[pod] = work.Evict
			}
		}
	}
	for _, node := range l.view.AllNodes() {
		for _, b := range l.Evacuated(node) {
			p.raise(&b)
		}
	}
	for run := range l.memory.Runs() {
		for _, move := range run.Moves {
			p.book(move)
		}
	}
	for _, move := range l.booked {
		p.book(move)
	}
	l.pacing, l.booked = p, nil
	return p
}

func (p *pacing) raise(b *cked.Baseline) { p.baselines[b.UID] = max(p.baselines[b.UID], b.Ready) }

func (p *pacing) book(move work.Move) {
	switch {
	case move.Probe:
		return
	case move.Method == work.Delete:
		p.moving[move.Pod.UID] = work.Evict
	default:
		p.moving[move.Pod.UID] = move.Method
	}
	if move.Baseline != nil {
		p.raise(move.Baseline)
	}
}

// Book takes a move that this round has decided on from its PodDisruptionBudget and its workload's pace.
func (l *Ledger) Book(move work.Move) {
	l.Spend(move.Budget)
	if l.pacing == nil {
		l.booked = append(l.booked, move)
	} else {
		l.pacing.book(move)
	}
}

// Moving returns the move of a pod that may have been sent although the view does not show it, if any.
func (l *Ledger) Moving(pod types.UID) work.Method { return l.paced().moving[pod] }

// Baseline returns the most Ready replicas that any entry waits for a workload to be back at.
func (l *Ledger) Baseline(workload types.UID) (ready int, known bool) {
	ready, known = l.paced().baselines[workload]
	return ready, known
}

// Evacuated returns the baselines of what was moved off a Node ahead of a taint, for as long as they count.
func (l *Ledger) Evacuated(node *corev1.Node) []cked.Baseline {
	return marks.EvacuatedFrom(node, l.now.Add(-l.state.Cluster.Decommission.Drain.RecoveryTimeout.Duration))
}

// Fork returns a ledger in which moves can be booked with no effect on this one.
func (l *Ledger) Fork() Ledger {
	p := l.paced()
	fork := *l
	fork.spent, fork.pacing = maps.Clone(l.spent), &pacing{moving: maps.Clone(p.moving), baselines: maps.Clone(p.baselines)}
	return fork
}
