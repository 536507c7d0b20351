package strategy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// followSources lets the node list and the inventories make and withdraw their entries.
func (d *decision) followSources() {
	d.followList()
	d.followSabakan()
	d.followProvider()
	d.autoRepair()
}

// settledBefore reports whether a Node's machine has been retired, or had a decommission cancelled
// that stands against a new one.
func (d *decision) settledBefore(node *corev1.Node, stands func(cancelled *cked.Entry) bool) bool {
	return slices.ContainsFunc(d.finished[node.Name], func(past *cked.Entry) bool {
		return past.Queue == cked.Decommissions && !past.Forgotten && past.Machine.Runs(node) &&
			(past.Retired() || past.Status == cked.Cancelled && stands(past))
	})
}

// forget ends the bearing of a finished entry on its machine.
func (d *decision) forget(e *cked.Entry, why string) {
	if d.changing(e) {
		return
	}
	next := e.Clone()
	next.Forgotten = true
	next.Note(d.event(cked.EventForgotten, why))
	d.Entries = append(d.Entries, next)
}

// changing reports whether this decision stores an entry already.
func (d *decision) changing(e *cked.Entry) bool {
	return slices.ContainsFunc(d.Entries, func(next *cked.Entry) bool { return next.ID() == e.ID() })
}
