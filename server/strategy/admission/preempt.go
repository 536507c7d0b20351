package admission

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/round"
)

// preemptStalled requeues a stalled drain whose slot is all that e waits for.
func (c *Controller) preemptStalled(e *round.Entry) {
	candidates := c.slots.faltering
	if c.Down(e) && c.OfControlPlane(e) {
		candidates = c.slots.holders
	}
	if len(candidates) == 0 || !c.lacksSlot(e) {
		return
	}
	var leaving, stalled []*round.Entry
	for _, holder := range candidates {
		switch {
		case holder.OutOfScope, !unwinding(holder) && !c.yields(holder, e), c.slots.promised[holder]:
		case unwinding(holder):
			leaving = append(leaving, holder)
		default:
			stalled = append(stalled, holder)
		}
	}
	// A slot that is already being given up will do.
	holders := slices.Concat(leaving, stalled)
	if len(holders) == 0 || !c.passesWithout(e, holders...) {
		return
	}
	var noRoom round.Outcome
	for _, holder := range holders {
		if !c.passesWithout(e, holder) {
			continue
		}
		if !unwinding(holder) {
			if noRoom = c.capacityWithout(e, holder); noRoom.Stop {
				continue
			}
			c.Apply(holder, c.RequeueWithBackoff(holder, "it has stalled, and "+e.Node+" waits for its slot"))
		}
		c.slots.promised[holder] = true
		return
	}
	// The slot is to be had, so this is what the entry really waits for.
	c.Apply(e, noRoom)
}

// yields reports whether a drain should give its slot to an entry that waits for it.
func (c *Controller) yields(holder, to *round.Entry) bool {
	// A step of a repair may need no drain, and is in the same place until its command has run.
	if holder.Decided || holder.Status != cked.Draining && (holder.Status != cked.Repairing || holder.Attempt.Run != nil) {
		return false
	}
	// It cannot go on until that dead control-plane node is mended or retired.
	if c.Down(to) && c.OfControlPlane(to) && holder.HasBlocker(func(b cked.Blocker) bool {
		return b.Reason == cked.ReasonQuorum || b.Reason == cked.ReasonControlPlane
	}) {
		return true
	}
	if c.Settings.Drain.OnTimeout != cked.OnTimeoutRequeue || !holder.Attempt.Stalled {
		return false
	}
	at := c.gettingNowhereFrom(holder)
	c.Apply(nil, c.WakeAt(at))
	return !at.IsZero() && !c.Now.Before(at)
}

// gettingNowhereFrom returns when a drain will for some time have moved no pod, and waited on more
// than Jobs, opt-outs, hooks and terminating pods. It returns zero if it waits on nothing else.
// Those end by themselves, and starting over would not bring that any nearer; nor must the first
// short wait after hours of them undo it all.
func (c *Controller) gettingNowhereFrom(e *round.Entry) (from time.Time) {
	patient := []cked.Reason{cked.ReasonJob, cked.ReasonDoNotDisrupt, cked.ReasonHook, cked.ReasonTerminating, cked.ReasonPaused}
	for _, b := range c.Blockers(e) {
		if !slices.Contains(patient, b.Reason) && (from.IsZero() || b.Since.Before(from)) {
			from = b.Since
		}
	}
	if from.IsZero() {
		return from
	}
	for _, event := range e.Timeline {
		if event.Kind == cked.EventMoved && event.At.After(from) {
			from = event.At
		}
	}
	return from.Add(min(c.DrainTimeout(e)/2, 5*time.Minute))
}
