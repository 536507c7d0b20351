package strategy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	drain "github.com/cked/cked/internal/rules/pods"
)

// standstill is what a drain found when it could move no pod, whatever the other drains did. Of
// hundreds of drains nearly all are so at any instant, and must not delay the one that can go on.
// It never leads to a move: when anything that it rests on changes, the drain is worked out afresh.
type standstill struct {
	node      *corev1.Node
	selectors live.Digest
	closures  []*closure

	staying  []*live.Pod
	progress state.Progress
}

// closure is a budget with no room at all, as the Ready pods of one owner find it.
type closure struct {
	explanation
	// unready are the pods that its blocker names.
	unready []*live.Pod
	// checked is the last round in which it was found to hold.
	checked int
}

// standsStill repeats the last finding of an entry's drain, if that still holds.
func (d *decision) standsStill(e *entry) bool {
	s := d.judgement(e).standstill
	if s == nil || s.node != e.node || s.selectors != d.View.BudgetSelectors() || slices.ContainsFunc(s.closures, d.outdated) {
		return false
	}
	e.staying, e.progress, e.condensed = s.staying, s.progress, true
	return true
}

// outdated reports whether a closure no longer holds. If it does, its budget is waited on.
func (d *decision) outdated(c *closure) bool {
	if c.checked == d.Memo.round {
		return false
	}
	if d.View.Budgets.Get(c.budget.Key) != c.budget || !slices.Equal(d.View.UnreadyPodsOf(c.owner), c.unready) {
		return true
	}
	c.checked = d.Memo.round
	d.awaitRoom(c.budget)
	return false
}

// noteStandstill keeps what a drain has just found, if that is a standstill. first is the rank
// whose turn it is.
func (d *decision) noteStandstill(e *entry, first drain.Rank) {
	j := d.judgement(e)
	j.standstill = nil
	var closures []*closure
	for i := range j.fates {
		f := &j.fates[i]
		if !f.lasts || e.Queue != cked.Decommissions || f.pod.Surged() || returned(e, f) {
			return
		}
		if f.Action == drain.Evict && f.rank == first {
			c := d.closureOf(e, f.pod)
			if c == nil {
				return
			}
			closures = append(closures, c)
		}
	}
	progress := state.Progress{PodsLeft: e.progress.PodsLeft, Blockers: slices.Clip(condense(e.progress.Blockers))}
	j.standstill = &standstill{e.node, d.View.BudgetSelectors(), closures, e.staying, progress}
}

// closureOf returns what keeps a pod, or nil if that rests on more than a closure can tell.
func (d *decision) closureOf(e *entry, pod *live.Pod) *closure {
	if !pod.Ready || drain.Exempt(pod) || pod.Owner.UID == "" || d.rules(e).WantsSurge(pod) {
		return nil
	}
	budgets := d.budgetsOf(pod)
	if len(budgets) != 1 || budgets[0].Allowed > 0 || drain.NeverOpens(budgets[0]) {
		return nil
	}
	key := explanation{budgets[0], pod.Owner.UID}
	if c := d.Memo.closures[key]; c == nil || d.outdated(c) {
		d.Memo.closures[key] = &closure{key, slices.Clone(d.View.UnreadyPodsOf(key.owner)), d.Memo.round}
	}
	return d.Memo.closures[key]
}
