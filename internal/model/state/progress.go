package state

import (
	"fmt"
	"slices"

	"github.com/cked/cked"
)

// Progress is what the server last saw of an entry's node. It is stored apart from the entry, so
// that its frequent changes never get in the way of a cancel.
type Progress struct {
	// PodsLeft counts the pods that have yet to leave.
	PodsLeft int            `json:"pods_left"`
	Blockers []cked.Blocker `json:"blockers"`
	// Waits sums up the blockers that have cleared. They go into the timeline when the entry ends.
	Waits []cked.Event `json:"waits,omitempty"`
	// LastSeen is kept for the hooks that run once the Node is gone.
	LastSeen *cked.NodeMetadata `json:"last_seen,omitempty"`
}

// Shown returns an entry and its progress as people see them, with the waits so far in the timeline.
// A repair that has failed gets a blocker that says why, and what to do next.
func (s *State) Shown(e *cked.Entry) (*cked.Entry, Progress) {
	p := s.Progress[e.ID()]
	if len(p.Waits) > 0 && !e.Status.Finished() {
		e = e.Clone()
		e.NoteWaits(p.Waits)
	}
	blockers := s.Blockers(e)
	if failed(e) {
		blockers = append([]cked.Blocker{failure(e)}, blockers...)
	}
	return e, Progress{PodsLeft: p.PodsLeft, Blockers: blockers}
}

// Blockers returns the stored blockers of an entry, without those that a person has answered since.
func (s *State) Blockers(e *cked.Entry) []cked.Blocker {
	blockers := s.Progress[e.ID()].Blockers
	if e.Maintenance == nil {
		return blockers
	}
	return slices.DeleteFunc(slices.Clone(blockers), func(b cked.Blocker) bool {
		ofProcedure := b.Reason == cked.ReasonHook && b.NeedsAction && (b.Object == "procedure" || b.Object == "check")
		return b.Reason == cked.ReasonMaintenance && e.Maintenance.Ended || ofProcedure && !e.ProcedureFailed()
	})
}

func failed(e *cked.Entry) bool { return e.Status == cked.Done && e.Result == cked.Failed }

func failure(e *cked.Entry) cked.Blocker {
	command, effect := fmt.Sprintf("%s delete %d", e.Queue.Command(), e.Index), "takes it out of the queue"
	if e.KeepsCordon {
		effect = "uncordons the node"
	}
	return cked.Blocker{
		Reason: cked.ReasonFailed, Object: e.Node, Since: e.FinishedAt, NeedsAction: true, Command: command,
		Message: fmt.Sprintf("%s; once the machine is mended, `%s` %s", e.Failure(), command, effect),
	}
}

// NeedsAction reports whether an entry gets nowhere until someone acts: it has a blocker that waiting
// will not clear, or it is a repair that has failed. A pause and --hold do not count, because
// someone has asked for them. Every count of entries that need action goes by this.
func (s *State) NeedsAction(e *cked.Entry) bool {
	return failed(e) || slices.ContainsFunc(s.Blockers(e), func(b cked.Blocker) bool { return callsForAction(e, b) })
}

// NeedingAction returns the entries for which NeedsAction is true.
func (s *State) NeedingAction() []*cked.Entry {
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e *cked.Entry) bool { return !s.NeedsAction(e) })
}

// ActionBlockers returns the stored blockers that make an entry need action.
func (s *State) ActionBlockers(e *cked.Entry) (blockers []cked.Blocker) {
	for _, b := range s.Blockers(e) {
		if callsForAction(e, b) {
			blockers = append(blockers, b)
		}
	}
	return blockers
}

func callsForAction(e *cked.Entry, b cked.Blocker) bool {
	return b.NeedsAction && b.Reason != cked.ReasonPaused && (b.Reason != cked.ReasonHold || e.Status != cked.Held)
}
