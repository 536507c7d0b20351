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

// yields reports whether a drain should give its slot to an entry that waits for it.
func (d *decision) yields(e, to *entry) bool {
	if e.Status != cked.Draining || e.decided {
		return false
	}
	// It cannot go on until that dead control-plane node is mended or retired.
	if d.down(to) && d.controlPlane(to) && slices.ContainsFunc(e.progress.Blockers, func(b cked.Blocker) bool {
		return b.Reason == cked.ReasonQuorum || b.Reason == cked.ReasonControlPlane
	}) {
		return true
	}
	return d.settings.Drain.OnTimeout == cked.OnTimeoutRequeue && e.Attempt.Stalled && d.gettingNowhere(e)
}

// gettingNowhere reports whether a drain has lately moved no pod, and waited on more than Jobs,
// opt-outs, hooks and terminating pods. Those end by themselves, and starting over would not bring
// that any nearer; nor must the first short wait after hours of them undo it all.
func (d *decision) gettingNowhere(e *entry) bool {
	lately := min(d.timeout(e)/2, 5*time.Minute)
	if slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventMoved && d.before(event.At.Add(lately)) }) {
		return false
	}
	patient := []cked.Reason{cked.ReasonJob, cked.ReasonDoNotDisrupt, cked.ReasonHook, cked.ReasonTerminating, cked.ReasonPaused}
	return slices.ContainsFunc(d.blockersOf(e), func(b cked.Blocker) bool {
		return !slices.Contains(patient, b.Reason) && !d.before(b.Since.Add(lately))
	})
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
