package strategy

import (
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
)

// watchClock reports a drain that has outlasted its timeout. It keeps trying all the same.
func (d *decision) watchClock(e *entry) bool {
	timeout := d.settings.Drain.Timeout
	if e.Status != cked.Draining || e.Attempt.Stalled || d.before(e.AdmittedAt.Add(timeout.Duration)) {
		return false
	}
	d.update(e, func(next *cked.Entry) {
		next.Attempt.Stalled = true
		next.Note(d.event(cked.EventStalled, fmt.Sprintf("not drained within %s", timeout)))
	})
	return e.decided
}

// yields reports whether a stalled drain should give its slot away. Jobs, opt-outs, hooks and
// terminating pods end by themselves, and starting over would not bring that any nearer.
func (d *decision) yields(e *entry) bool {
	if d.settings.Drain.OnTimeout != cked.OnTimeoutRequeue || e.Status != cked.Draining || !e.Attempt.Stalled || e.decided {
		return false
	}
	patient := []cked.Reason{cked.ReasonJob, cked.ReasonDoNotDisrupt, cked.ReasonHook, cked.ReasonTerminating, cked.ReasonPaused}
	return slices.ContainsFunc(e.progress.Blockers, func(b cked.Blocker) bool { return !slices.Contains(patient, b.Reason) })
}

// requeue sends a drain to the back of the queue, where it is unwound.
func (d *decision) requeue(e *entry, why string) bool {
	const longestStep, longest = 5 * time.Minute, time.Hour
	return d.update(e, func(next *cked.Entry) {
		next.Status = cked.Queued
		next.Requeues++
		next.RetryAt = d.now.Add(min(min(d.timeout(e), longestStep)*time.Duration(next.Requeues), longest)).UTC()
		next.Note(d.event(cked.EventRequeued, why))
	})
}
