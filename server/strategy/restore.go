package strategy

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

// guardRestored keeps an entry from a backup from acting on a request that has ended since. It
// reports whether the entry has to stop here.
func (d *decision) guardRestored(e *entry) bool {
	switch {
	case e.Imported:
		d.checkImported(e)
	case e.Status != cked.Held || e.HeldFor != cked.ReasonRestored:
		return false
	// A decommission follows its Node like any held one. But with no Node it would end as retired,
	// and leave nobody the choice of running PostRemove.
	case e.Queue == cked.Decommissions && e.node != nil:
		return false
	case e.node != nil && marks.BelongTo(e.node, e.ID()):
		// Another machine has inherited the Node, and must not inherit the cordon.
		d.release(e)
	default:
		d.hold(e)
	}
	return true
}

// checkImported lets an entry carry on if its Node still bears its marks, which every end of an
// entry but a retirement or a failed repair takes away.
func (d *decision) checkImported(e *entry) {
	// sabakan is told nothing meanwhile, as RETIRING cannot be taken back.
	d.taken[writeBackLane(e.Entry)] = true
	doubt := importDoubt(e)
	d.confirm(e, func(next *cked.Entry) {
		next.Imported = false
		switch {
		case doubt == "":
		case e.Status != cked.Cancelling:
			next.HoldRestored(cked.Event{At: d.now, Message: fmt.Sprintf("it was %s in the backup, but %s, so it may have ended since", e.Status, doubt)})
		// OnCancel puts a machine back in service, which a later entry may have taken it out of.
		case e.Attempt != nil && (e.node == nil || e.node.Annotations[marks.EntryAnnotation] != ""):
			next.Attempt.Prepared = false
		}
	})
}

// importDoubt returns why an imported entry cannot be taken to be still open, or nothing.
func importDoubt(e *entry) string {
	switch {
	case e.Machine.UID == "":
		return "it has no Node to check that against"
	case e.node == nil:
		return "its Node is gone"
	case !e.Machine.Runs(e.node):
		return "its Node is another machine now"
	case !marks.BelongTo(e.node, e.ID()):
		return "its Node does not bear its marks"
	}
	return ""
}
