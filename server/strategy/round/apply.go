package round

import (
	"cmp"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/op"
)

// maxNotices keeps the notices within one etcd request.
const maxNotices = 5000

// CanSave reports whether a Save of an entry would take effect in this round.
func (r *Round) CanSave(e *Entry) bool { return !e.Decided && !r.Ledger.Busy(e.Lane()) }

// Apply takes an outcome into the decision. e is nil for work that serves no entry.
func (r *Round) Apply(e *Entry, out Outcome) {
	if next := out.SaveAfterRead; next != nil {
		out = out.And(r.Ledger.Start(work.Task{
			Lane: e.Lane(), Operator: op.UpdateEntry(next, e.Live), Entry: e.Entry, Info: cmp.Or(string(next.Result), string(next.Status)),
		}))
	}
	r.decision.add(&out, r.Now)
	r.notices = append(r.notices, out.Notices[:min(len(out.Notices), maxNotices-len(r.notices))]...)
	if e == nil {
		return
	}
	if e.Status.Finished() && !e.Blocked() && len(out.Blockers) > 0 {
		r.blockedAfterEnd = append(r.blockedAfterEnd, e)
	}
	e.podsLeft = cmp.Or(out.PodsLeft, e.podsLeft)
	e.blockers, e.condensed = join(e.blockers, out.Blockers), join(e.condensed, out.Condensed)
	if out.Interrupt {
		r.decision.Interrupt = append(r.decision.Interrupt, e.BackgroundLane())
	}
	if out.Admit {
		r.Candidates = append(r.Candidates, e)
	}
	if out.Save != nil && r.CanSave(e) {
		r.Replace(e, out.Save)
	}
}

func (d *Decision) add(out *Outcome, now time.Time) {
	d.Tasks = append(d.Tasks, out.Tasks...)
	for i := range out.Tasks {
		d.Focus.Nodes[out.Tasks[i].Node] = true
	}
	for _, id := range out.Budgets {
		d.Focus.Budgets[id] = true
	}
	for _, owner := range out.Owners {
		d.Focus.Owners[owner] = true
	}
	if now.Before(out.Wake) {
		d.Wake = earliest(d.Wake, out.Wake)
	}
	d.Patient = d.Patient || out.Watch&WatchCluster != 0
	d.Focus.Draining = d.Focus.Draining || out.Watch&WatchWorkloads != 0
	d.WantsAlerts = d.WantsAlerts || out.Watch&WatchAlerts != 0
	d.WantsMembers = d.WantsMembers || out.Watch&WatchMembers != 0
}

// WatchNode has every change of a node, or of its pods, call for a decision at once.
func (r *Round) WatchNode(node string) {
	r.decision.Focus.Nodes[node], r.decision.Focus.Draining = true, true
}

// Replace stores an open entry even if a task is running for it. That task's next write then fails.
func (r *Round) Replace(e *Entry, next *cked.Entry) {
	e.blockers, e.condensed = nil, nil
	if next.Status == e.Status {
		// Its blockers have not been looked at, and must keep their age.
		stored := r.State.Progress[e.ID()]
		e.podsLeft, e.condensed = stored.PodsLeft, slices.Clip(stored.Blockers)
	}
	e.Entry, e.Decided = next, true
	r.Store(next)
}

// Create stores a new entry.
func (r *Round) Create(stored *cked.Entry) {
	e := r.EntryOf(stored)
	e.Decided = true
	add(r, e)
	r.Store(stored)
}

// Store stores an entry that is not open.
func (r *Round) Store(next *cked.Entry) { r.decision.Entries = append(r.decision.Entries, next) }

// WriteRequest asks for a write to a NodeRequest.
func (r *Round) WriteRequest(write live.RequestWrite) {
	r.decision.RequestWrites = append(r.decision.RequestWrites, write)
}

// Change returns what the round has been asked to write so far.
func (r *Round) Change() *state.Change { return &r.decision.Change }

// Changing reports whether this round stores an entry already.
func (r *Round) Changing(e *cked.Entry) bool {
	return slices.ContainsFunc(r.decision.Entries, func(next *cked.Entry) bool { return next.ID() == e.ID() })
}

// Notices returns those that the round has raised so far.
func (r *Round) Notices() []state.Notice { return r.notices }
