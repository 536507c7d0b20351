package strategy

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// respectOwner comes before all other stages, which take the marks on a Node for this state's own.
func respectOwner(g *engine, e *entry) outcome {
	other := g.OtherOwner(e.Live)
	switch {
	case marks.AdoptedFrom(e.Live, g.State.ID, e.ID()):
		return g.run(e, interruptSteps, yieldToAdopter)
	case marks.LeftUnstampedBy(e.Live, e.Entry):
		return g.Run(e, op.StampNode(e.Live, e.ID(), g.Stamp(e.Entry)))
	// An imported entry is held, and one whose machine has been replaced ends. Neither touches the Node.
	case other == nil || e.Imported || !e.Machine.Runs(e.Live):
		return round.Proceed()
	case e.Status == cked.Held:
		return hold(g, e)
	case other.State == e.Adopts:
		return g.Run(e, op.AdoptNode(e.Live, e.ID(), g.Stamp(e.Entry)))
	case e.Status == cked.Cancelling:
		return g.run(e, interruptSteps, finishCancelled)
	}
	return g.run(e, interruptSteps, awaitOwner)
}

// awaitOwner stops an entry whose Node another state has marked, unless it may adopt the marks.
func awaitOwner(g *engine, e *entry) outcome {
	other := g.OtherOwner(e.Live)
	if other == nil || other.State == e.Adopts {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonOtherOwner, e.Node, "the node was marked by %s, and this entry waits until those marks are gone; "+
		"asking for it again with --adopt takes them over", other)
}

// yieldToAdopter ends an entry whose marks another state has taken over. It drops the attempt
// first, as that is the adopter's to undo: OnCancel would put back in service what the adopter drains.
func yieldToAdopter(g *engine, e *entry) outcome {
	switch {
	case e.Status == cked.Removing:
		return g.Requeue(e, "another state has adopted the node")
	case e.Status == cked.Cancelling && e.Attempt == nil:
		return g.Run(e, op.AcknowledgeAdoption(e.Live, g.State.ID, e.ID()))
	}
	why := "another state has adopted the node, and has since taken its marks off"
	if other := g.OtherOwner(e.Live); other != nil {
		why = "adopted by " + other.String()
	}
	return round.Transition(e, cked.Cancelling, func(next *cked.Entry) {
		next.Attempt, next.StepsDone, next.Adopts, next.Imported = nil, nil, "", false
		next.Note(g.Event(cked.EventCancelling, why))
	})
}
