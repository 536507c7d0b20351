package cked

import (
	"slices"
	"time"
)

// BeginAttempt sets AdmittedAt, and remembers when the first attempt began.
func (e *Entry) BeginAttempt(now time.Time) {
	e.FirstAdmittedAt, e.AdmittedAt = e.StartedAt(), now.UTC()
}

// StartedAt returns when the entry was first admitted, or zero if it has not been.
func (e *Entry) StartedAt() time.Time {
	if !e.FirstAdmittedAt.IsZero() || e.AdmittedAt.IsZero() {
		return e.FirstAdmittedAt
	}
	// An entry of an earlier release has its first attempt only in its timeline.
	if i := slices.IndexFunc(e.Timeline, func(event Event) bool { return event.Kind == EventAdmitted }); i >= 0 {
		return e.Timeline[i].At
	}
	return e.AdmittedAt
}

// EndedAt returns when the entry's work ended, or zero. For a cleared repair that is before FinishedAt.
func (e *Entry) EndedAt() time.Time {
	if e.Cleared() {
		return e.Timeline[e.doneEvent()].At
	}
	return e.FinishedAt
}
