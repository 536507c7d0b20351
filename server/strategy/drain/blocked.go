package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// blockedDrain is what a drain found when it could move no pod, whatever the other drains did. Of
// hundreds of drains nearly all are so at any instant, and must not delay the one that can go on.
// It never leads to a move: when anything that it rests on changes, the drain is worked out afresh.
type blockedDrain struct {
	node      *corev1.Node
	selectors live.Digest
	turns     turns
	budgets   []*exhaustedPDB
	// busyWith is the task that kept it from sending the requests that are due, or nil.
	busyWith *work.Run

	staying []*live.Pod
	outcome round.Outcome
}

// stillBlocked returns the last finding of an entry's drain, if that still holds.
func (d *Drainer) stillBlocked(e *round.Entry) *blockedDrain {
	b := d.Pods.judgement(e).blocked
	if b == nil || !b.outcome.Wake.IsZero() && !d.r.Now.Before(b.outcome.Wake) || b.node != e.Live ||
		b.turns != d.PDBs.turns || b.selectors != d.r.View.BudgetSelectors() || b.busyWith != nil && b.busyWith.Ended() ||
		slices.ContainsFunc(b.budgets, d.Pods.cache.outdated) {
		return nil
	}
	return b
}

// noteIfBlocked keeps what a drain has just found, if nothing but exhausted budgets and lasting
// verdicts hold it up. first is the rank whose turn it is.
func (d *Drainer) noteIfBlocked(e *round.Entry, first pods.Rank, b *batch, out round.Outcome) {
	j := d.Pods.judgement(e)
	// CKE's settings can turn a refusal into a delete, and a request that is due may not have been sent.
	run := d.r.Memory.Running(b.Lane)
	if e.Policy.Eviction != nil || !b.open && (run == nil || run.Ended()) || len(b.Moves) > 0 {
		return
	}
	var budgets []*exhaustedPDB
	for i := range j.verdicts {
		v := &j.verdicts[i]
		if !v.lasts || v.pod.Surged() || keepsReturning(e, v) {
			return
		}
		if v.Action == pods.Evict && v.rank == first {
			x := d.exhaustedFor(e, v.pod)
			if x == nil {
				return
			}
			budgets = append(budgets, x)
		}
	}
	out.Blockers, out.Condensed = nil, round.Condense(out.Blockers)
	j.blocked = &blockedDrain{e.Live, d.r.View.BudgetSelectors(), d.PDBs.turns, budgets, run, d.staying[e], out}
}

// exhaustedFor returns what keeps a pod, or nil if that rests on more than an exhaustedPDB can tell.
func (d *Drainer) exhaustedFor(e *round.Entry, pod *live.Pod) *exhaustedPDB {
	if !pod.Ready || pods.Exempt(pod) || pod.Owner.UID == "" || d.Pods.Rules(e).AsksForSurge(pod) {
		return nil
	}
	budgets := d.PDBs.BudgetsOf(pod)
	if len(budgets) != 1 || budgets[0].Allowed > 0 || pods.NeverOpens(budgets[0]) {
		return nil
	}
	return d.Pods.cache.explain(pod, budgets[0])
}
