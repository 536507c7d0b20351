package dashboard

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// entry is an Entry with what the leader last saw of it. The blockers that need action come first.
type entry struct {
	*cked.Entry
	state.Progress
	Look look
}

func entryOf(e *cked.Entry, st *state.State, object *corev1.Node) *entry {
	l := past
	switch {
	case st.NeedsAction(e):
		l = attention
	case e.Status == cked.Held:
		l = held
	case e.Status == cked.Queued:
		l = queued
	case e.Status == cked.Rebooting, e.Status == cked.Repairing, e.HandedOver():
		l = maintenance
	case !e.Status.Finished():
		l = draining
	case e.Retired() && object != nil && e.Machine.Runs(object):
		l = retired
	}
	shown, progress := st.Shown(e)
	if l == attention {
		urgent := func(b cked.Blocker) bool { return b.NeedsAction && b.Reason != cked.ReasonPaused }
		progress.Blockers = append(where(progress.Blockers, urgent), where(progress.Blockers, func(b cked.Blocker) bool { return !urgent(b) })...)
	}
	return &entry{shown, progress, l}
}

func (e *entry) NeedsAction() bool { return e.Look == attention }

// Chief is the blocker that a person should hear of first.
func (e *entry) Chief() cked.Blocker {
	if len(e.Blockers) == 0 {
		return cked.Blocker{}
	}
	return e.Blockers[0]
}

// Lesser are the other blockers.
func (e *entry) Lesser() []cked.Blocker { return e.Blockers[1:] }

// Word is the status, or the outcome once there is one.
func (e *entry) Word() string {
	if e.StaysParked() {
		return "parked"
	}
	return cmp.Or(string(e.Outcome()), string(e.Status))
}

// Trouble qualifies Word, if something has gone wrong.
func (e *entry) Trouble() string {
	switch {
	case e.ProcedureFailed():
		return "procedure failed"
	case slices.ContainsFunc(e.Blockers, hookFailed):
		return "hook failed"
	case e.Overdue() && e.Requeues > 0:
		return "requeued"
	case e.Overdue():
		return "stalled"
	}
	return ""
}

// StatusLook colours the Word of an open entry.
func (e *entry) StatusLook() look {
	switch {
	case e.ProcedureFailed(), slices.ContainsFunc(e.Blockers, hookFailed):
		return failed
	case e.Overdue() && !e.NeedsAction():
		return held
	}
	return e.Look
}

func hookFailed(b cked.Blocker) bool { return b.Failing }

// OutcomeLook colours the Word of a finished entry.
func (e *entry) OutcomeLook() look {
	switch e.Outcome() {
	case cked.Failed, cked.GivenBack:
		return failed
	case "":
		return past
	default:
		return done
	}
}

// Since is when an open entry first started, or else when it was requested.
func (e *entry) Since() time.Time { return cmp.Or(e.StartedAt(), e.RequestedAt) }

// Attempts counts how often it has been admitted.
func (e *entry) Attempts() int {
	return len(where(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventAdmitted }))
}

// Moved counts the pods that have left its node, in all its attempts.
func (e *entry) Moved() int {
	pods, unnamed := e.MovedPods()
	return len(pods) + unnamed
}

// Pods counts those that have been moved and those that are left.
func (e *entry) Pods() int { return e.Moved() + e.PodsLeft }
