package sources

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/rollout"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// rolloutSources returns a source for each rollout.
func rolloutSources(r *round.Round) (all []source) {
	for _, ro := range r.State.Rollouts {
		if ro.Status != cked.RolloutDone {
			all = append(all, func(r *round.Round) wants { return feed(r, ro) })
		}
	}
	return all
}

// feed wants entries for the nodes of a rollout whose turn it is, and takes back those that must not start.
func feed(r *round.Round, stored *cked.Rollout) (w wants) {
	if stored.Status == cked.RolloutAborted && !slices.ContainsFunc(r.Open, func(e *round.Entry) bool { return e.Rollout != nil && e.Rollout.Name == stored.Name }) {
		return w
	}
	ro, progress := stored.Clone(), rollout.Assess(stored, r.State, r.View, r.Now)
	w.ask(r.WakeAt(progress.Wake))
	if failed := progress.Names(rollout.Failed); ro.Status == cked.RolloutRunning && len(failed) > ro.MaxFailures {
		ro.SetStatus(cked.RolloutFailed, r.Event("", fmt.Sprintf("%s failed, and --max-failures is %d", phrase.List(failed), ro.MaxFailures)))
	}
	for _, e := range r.Open {
		if ref := e.Rollout; ref != nil && ref.Name == ro.Name && ref.Position < len(ro.Nodes) && progress.Nodes[ref.Position].Entry == e.Entry {
			w.tend(ro, e, progress.Nodes[ref.Position].Standing)
		}
	}
	if ro.Status == cked.RolloutRunning && !r.Paused(ro.Template.Queue).Stop {
		w.release(r, ro, &progress)
		w.ask(advanceWave(r, ro, &progress))
	}
	if len(ro.Timeline) != len(stored.Timeline) || ro.Status != stored.Status || ro.Wave != stored.Wave || len(ro.Skipped) != len(stored.Skipped) ||
		!slices.Equal(ro.WaveEnds, stored.WaveEnds) || ro.SoakingSince != stored.SoakingSince || ro.SoakWaitsOn != stored.SoakWaitsOn {
		w.rollout = ro
	}
	return w
}

// tend sees to an open entry of a rollout. A node whose procedure has failed is never uncordoned for
// the rollout's sake: it is parked, so that the others can have its slot.
func (w *wants) tend(ro *cked.Rollout, e *round.Entry, standing rollout.Standing) {
	_, skipped := ro.Skipped[e.Node]
	stopped := ro.Status == cked.RolloutFailed && standing != rollout.Failed || ro.Status == cked.RolloutAborted
	started := e.Status != cked.Held && e.Status != cked.Queued
	switch {
	case e.HandedOver():
		if !e.Parked() && (skipped || e.ProcedureFailed() && ro.Status == cked.RolloutRunning) {
			w.apply = append(w.apply, application{e, round.Update(e, func(next *cked.Entry) { next.Maintenance.Parked = true })})
		}
	case skipped && e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Overdue && !e.Attempt.Run.Abandoned, skipped && e.Status.Cancellable():
		w.withdraw = append(w.withdraw, withdrawal{e, "rollout " + ro.Name + " skips this node"})
	case !e.Status.Cancellable():
	// A drain under way would go on to the very command that is in doubt.
	case !started && ro.Status == cked.RolloutPaused, stopped && (!started || e.Status == cked.Draining):
		w.withdraw = append(w.withdraw, withdrawal{e, fmt.Sprintf("rollout %s is %s", ro.Name, ro.Status)})
	}
}

// release wants an entry for each node that has none, as far as the current wave. Nodes that leave for
// good all get theirs at the start, so that their marks keep a pod from being moved twice.
func (w *wants) release(r *round.Round, ro *cked.Rollout, progress *rollout.Progress) {
	returns, end := r.EntryOf(ro.Template).Policy.Returns, len(ro.Nodes)
	if returns {
		end = ro.WaveEnds[ro.Wave]
	}
	for i, n := range progress.Nodes[:end] {
		if n.Standing != rollout.Waiting || n.Entry != nil && !n.Entry.Status.Finished() {
			continue
		}
		node := r.View.Node(n.Name)
		e := entryFrom(ro, i, node, r.Now)
		switch {
		case r.Retirement(node) != nil || !returns && openRetirement(r, n.Name) != nil:
			ro.Skip(n.Name, r.Event("", "another entry retires it"))
		case admission.EndangersState(r, r.EntryOf(e)):
			ro.Skip(n.Name, r.Event("", "it holds cked's only state"))
		default:
			w.create = append(w.create, e)
		}
	}
}

func entryFrom(ro *cked.Rollout, position int, node *corev1.Node, now time.Time) *cked.Entry {
	e := ro.Template.Clone()
	e.Node, e.Machine, e.Status, e.Source = node.Name, cked.MachineOf(node), cked.Queued, cked.FromRollout
	e.Rollout, e.Timeline = &cked.RolloutRef{Name: ro.Name, Position: position}, nil
	// The clock of whoever started the rollout may be ahead.
	if now.After(e.RequestedAt) {
		e.RequestedAt = now.UTC()
	}
	if e.Queue.SharedWithCKE() {
		e.Address = append(slices.Clone(e.Machine.Addresses), node.Name)[0]
	}
	e.Note(cked.Event{At: now, Kind: cked.EventRequested, Message: fmt.Sprintf("wave %d of rollout %s", ro.WaveOf(position)+1, ro.Name)})
	return e
}
