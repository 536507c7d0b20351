package strategy

import (
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// lastAttempt starts the message of a failure that only another attempt can disprove.
const lastAttempt = "in its last attempt: "

// InheritFailures gives a new leader's memory the failures that the last leader has stored, so that
// their blockers keep their cause and age. Those of an attempt that is over stay by lastingCauses.
func InheritFailures(s round.Snapshot, now time.Time) {
	for _, e := range s.State.Entries {
		for _, b := range s.State.Progress[e.ID()].Blockers {
			if !strings.HasPrefix(b.Message, lastAttempt) && b.Message != admission.MembersUnread {
				s.Memory.Inherit(e, b, s.View.PodsOn(e.Node), now)
			}
		}
	}
}

// completeProgress adds to what is shown of an entry. It runs after admission, so nothing in this
// round is decided by it.
func completeProgress(g *engine, e *entry) (out outcome) {
	if e.OutOfScope || e.Status != cked.Queued && e.Status != cked.Draining || !e.Bound() {
		return out
	}
	if wasRequeued(e) {
		out = lastingCauses(g, e)
	}
	// An entry that is stopped before its drain has not had its pods counted.
	if e.PodsLeft() == 0 && e.Blocked() && g.Drains(e) && !marks.SaysDrained(e.Live, true) {
		out.PodsLeft = g.drainer.Pods.Movable(e)
	}
	return out
}

func wasRequeued(e *entry) bool {
	return e.Requeues > 0 || !e.AdmittedAt.IsZero() && slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventRequeued })
}

// lastingCauses returns the blockers of an entry's last attempt whose causes are still there. They
// stay in its progress between its turns, and so keep their age.
func lastingCauses(g *engine, e *entry) (out outcome) {
	shown := func(b cked.Blocker) bool {
		return e.HasBlocker(b.SameCause) || slices.ContainsFunc(out.Blockers, b.SameCause)
	}
	if b := failedCommand(e); b != nil && !shown(*b) {
		out.Blockers = append(out.Blockers, *b)
	}
	var ofDrain []cked.Blocker
	for _, b := range g.State.Progress[e.ID()].Blockers {
		switch {
		case shown(b):
		case failureStands(g, e, b):
			b.Message = lastAttempt + strings.TrimPrefix(b.Message, lastAttempt)
			out.Blockers = append(out.Blockers, b)
		case slices.Contains(drainReasons, b.Reason):
			ofDrain = append(ofDrain, b)
		}
	}
	if len(ofDrain) > 0 {
		found := g.drainer.WouldWait(e)
		found.Blockers = slices.DeleteFunc(found.Blockers, func(b cked.Blocker) bool { return !slices.ContainsFunc(ofDrain, b.SameCause) })
		if len(found.Blockers) > 0 {
			out.Add(&found)
		}
	}
	if len(out.Blockers) > 0 {
		out = out.Watching(round.WatchCluster | round.WatchWorkloads)
	}
	return out
}

// drainReasons are those that a drain finds by looking, with no need to try.
var drainReasons = []cked.Reason{
	cked.ReasonPDB, cked.ReasonPDBOverlap, cked.ReasonDoNotDisrupt, cked.ReasonJob, cked.ReasonTerminating, cked.ReasonSurge,
	cked.ReasonRecovery, cked.ReasonVolume, cked.ReasonNodeUnreachable, cked.ReasonBarePod, cked.ReasonEmptyDir, cked.ReasonLocalVolume,
}

// failedCommand returns the blocker of a command whose failure has just ended an attempt, or nil.
func failedCommand(e *entry) *cked.Blocker {
	if e.Status != cked.Queued || e.Attempt == nil || e.Attempt.Run == nil || e.Attempt.Run.Command != cked.OutcomeFailed || e.Attempt.Run.Failure == "" {
		return nil
	}
	setting, _, _ := strings.Cut(e.Attempt.Run.Failure, ": ")
	return &cked.Blocker{Reason: cked.ReasonHook, Object: setting, Message: lastAttempt + e.Attempt.Run.Failure}
}

// failureStands reports whether a blocker is a failure of something that has not been tried with success since.
func failureStands(g *engine, e *entry, b cked.Blocker) bool {
	switch b.Reason {
	case cked.ReasonHook:
		name, _, _ := strings.Cut(b.Object, "/")
		if point := cked.HookPoint(name); point == cked.PreDrain || point == cked.PostDrain {
			return b.Message != stillRunning && (e.Status == cked.Queued && len(g.steps(e, point)) > 0 || g.nextStep(e, point) != nil)
		}
		return strings.HasPrefix(b.Message, lastAttempt)
	case cked.ReasonEvictionDenied, cked.ReasonAPIError:
		return g.drainer.AwaitsEviction(e, b.Object)
	case cked.ReasonPodReturns:
		return !e.Allows(b.Reason) && g.drainer.HasPodsOf(e, b.Object)
	default:
		return false
	}
}
