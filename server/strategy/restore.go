package strategy

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/round"
	"github.com/cked/cked/server/strategy/sources"
)

// guardRestored keeps an entry from a backup from acting on a request that has ended since.
func guardRestored(g *engine, e *entry) outcome {
	switch {
	case e.Imported:
		return checkImported(g, e)
	case e.Status != cked.Held || e.HeldFor != cked.ReasonRestored:
		return round.Proceed()
	// A decommission follows its Node like any held one. But with no Node it would end as retired,
	// and leave nobody the choice of running PostRemove.
	case !e.Policy.Returns && e.Live != nil:
		return round.Proceed()
	case e.Live != nil && marks.BelongTo(e.Live, e.ID()) && g.OtherOwner(e.Live) == nil:
		// Another machine has inherited the Node, and must not inherit the cordon.
		return release(g, e)
	}
	return hold(g, e)
}

// checkImported lets an entry carry on if its Node still bears its marks, which every end of an
// entry but a retirement or a failed repair takes away.
func checkImported(g *engine, e *entry) outcome {
	// sabakan is told nothing meanwhile, as RETIRING cannot be taken back.
	g.Ledger.Reserve(sources.WriteBackLane(e.Entry))
	doubt := importDoubt(g, e)
	return round.Update(e, func(next *cked.Entry) {
		next.Imported = false
		switch {
		case doubt == "":
		case e.Status != cked.Cancelling:
			next.HoldRestored(cked.Event{At: g.Now, Message: fmt.Sprintf("it was %s in the backup, but %s, so it may have ended since", e.Status, doubt)})
		// OnCancel puts a machine back in service, which a later entry may have taken it out of.
		case e.Attempt != nil && (e.Live == nil || e.Live.Annotations[marks.EntryAnnotation] != ""):
			next.Attempt.Prepared = false
		}
	}).AfterRead()
}

// importDoubt returns why an imported entry cannot be taken to be still open, or nothing.
func importDoubt(g *engine, e *entry) string {
	switch {
	case e.Machine.UID == "":
		return "it has no Node to check that against"
	case e.Live == nil:
		return "its Node is gone"
	case !e.Machine.Runs(e.Live):
		return "its Node is another machine now"
	case !marks.BelongTo(e.Live, e.ID()) || g.OtherOwner(e.Live) != nil:
		return "its Node does not bear its marks"
	}
	return ""
}
