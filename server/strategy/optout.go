package strategy

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
)

// holdOptedOut unmarks and holds a queued entry whose Node has opted out.
func (d *decision) holdOptedOut(e *entry) bool {
	why := roster.OptOut(e.Entry, e.node)
	if why == "" {
		return false
	}
	return d.release(e) || d.update(e, func(next *cked.Entry) { next.Hold(cked.ReasonNodeOptOut, cked.Event{At: d.now, Message: why}) })
}

// honourOptOut sends a drain back to the queue if its Node has opted out since it was admitted.
func (d *decision) honourOptOut(e *entry) bool {
	why := roster.OptOut(e.Entry, e.node)
	return why != "" && e.Status == cked.Draining && d.update(e, func(next *cked.Entry) {
		next.Status = cked.Queued
		next.Note(d.event(cked.EventRequeued, why))
	})
}
