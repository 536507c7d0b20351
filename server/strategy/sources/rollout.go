package sources

import (
	"fmt"
	"reflect"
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
		if !ro.Status.Finished() || slices.ContainsFunc(r.Open, func(e *round.Entry) bool { return ro.Made(e.Entry) }) {
			all = append(all, func(r *round.Round) wants { return feed(r, ro) })
		}
	}
	return all
}

// feed wants entries for the nodes of a rollout whose turn it is, and takes back those that must not start.
func feed(r *round.Round, stored *cked.Rollout) (w wants) {
	ro, progress := stored.Clone(), rollout.Assess(stored, r.State, r.View, r.Now)
	w.ask(r.WakeAt(progress.Wake))
	takeStock(r, ro, &progress)
	for _, e := range r.Open {
		if ro.Made(e.Entry) && progress.Nodes[e.Rollout.Position].Entry == e.Entry {
			w.tend(r, ro, e, progress.Nodes[e.Rollout.Position].Standing)
		}
	}
	if ro.Status == cked.RolloutRunning && !r.Paused(ro.Template.Queue).Stop {
		w.release(r, ro, &progress)
		w.ask(advanceWave(r, ro, &progress))
	} else {
		// Nobody watches the alerts meanwhile.
		ro.SoakingSince = time.Time{}
	}
	if !reflect.DeepEqual(ro, stored) {
		w.rollout = ro
	}
	return w
}

// takeStock stops a rollout that has too many failures, and records the nodes that it goes on without.
func takeStock(r *round.Round, ro *cked.Rollout, progress *rollout.Progress) {
	if failed := progress.Names(rollout.Failed); (ro.Status == cked.RolloutRunning || ro.Status == cked.RolloutPaused) && len(failed) > ro.MaxFailures {
		ro.SetStatus(cked.RolloutFailed, r.Event("", fmt.Sprintf("%s failed, and --max-failures is %d", phrase.List(failed), ro.MaxFailures)))
	}
	for _, n := range progress.Nodes {
		switch _, skipped := ro.Skipped[n.Name]; {
		case skipped || n.Entry == nil || ro.Status.Finished():
		// Once forgotten, the entry would look like one that the rollout took back and may make again.
		case n.Entry.Status == cked.Cancelled && !n.Entry.Forgotten:
			if n.Standing != rollout.Failed {
				ro.Skip(n.Name, r.Event("", n.Why))
			} else if ro.GivenUp[n.Name] == "" {
				ro.GiveUp(n.Name, r.Event("", n.Why))
			}
		case n.Standing == rollout.Failed && ro.Status == cked.RolloutRunning && n.Entry.Status.Cancellable() && !n.Entry.HandedOver() && !n.Entry.RetriedByHand():
			ro.GiveUp(n.Name, r.Event("", n.Why))
		}
	}
}

// tend sees to an open entry of a rollout. A node whose procedure has failed is never uncordoned for
// the rollout's sake: it is parked, so that the others can have its slot.
func (w *wants) tend(r *round.Round, ro *cked.Rollout, e *round.Entry, standing rollout.Standing) {
	_, skipped := ro.Skipped[e.Node]
	leftOut := skipped || standing == rollout.Failed && ro.Status == cked.RolloutRunning
	stopped := ro.Status == cked.RolloutFailed && standing != rollout.Failed || ro.Status.Finished()
	started := e.Status != cked.Held && e.Status != cked.Queued
	overdue := e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Overdue && !e.Attempt.Run.Abandoned
	switch {
	case e.HandedOver():
		// One that is skipped while its procedure runs keeps its slot until that has ended badly.
		if e.Parkable() && !e.Parked() && leftOut && (e.ProcedureFailed() || overdue || r.State.NeedsAction(e.Entry)) {
			w.apply = append(w.apply, application{e, round.Update(e, func(next *cked.Entry) { next.Maintenance.Parked = true })})
		}
	case e.RetriedByHand():
	case leftOut && (overdue || e.Status.Cancellable()):
		w.withdraw = append(w.withdraw, withdrawal{e, "rollout " + ro.Name + " goes on without this node"})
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
		keepWaivers(e, n.Entry)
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
	e.MayLose = slices.Clone(ro.Nodes[position].MayLose)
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

// keepWaivers carries over what people have granted to an entry that the rollout took back, if there is one.
func keepWaivers(e, withdrawn *cked.Entry) {
	if withdrawn == nil {
		return
	}
	e.Allow, e.MayLose = slices.Clone(withdrawn.Allow), slices.Clone(withdrawn.MayLose)
	e.Named, e.Surge, e.NoSurge = withdrawn.Named, withdrawn.Surge, withdrawn.NoSurge
}
