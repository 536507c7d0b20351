package strategy

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/server/strategy/round"
)

// followAddress keeps the addresses of an entry as its Node reports them.
func followAddress(g *engine, e *entry) outcome {
	if len(e.Live.Status.Addresses) == 0 {
		return round.Proceed()
	}
	now := cked.AddressesOf(e.Live)
	moved := e.Address != "" && !roster.Reports(e.Live, e.Address)
	if !moved && slices.Equal(now, e.Machine.Addresses) {
		return round.Proceed()
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Machine.Addresses = now
		if moved {
			next.Address = now[0]
			next.Note(g.Event(cked.EventStep, "the Node has moved from "+e.Address+" to "+next.Address))
		}
	})
}

// handleNodeChanged deals with an entry whose Node is gone, is a new object, or has another machine behind it.
func handleNodeChanged(g *engine, e *entry) outcome {
	if e.Bound() {
		return round.Proceed()
	}
	owesMemberRemoval := func(_ *engine, e *entry) bool {
		return e.Attempt != nil && e.Attempt.Irreversible && (e.Live == nil || e.Machine.Runs(e.Live))
	}
	return g.run(e, interruptSteps, when(owesMemberRemoval, removeMember), followMachine)
}

func followMachine(g *engine, e *entry) outcome {
	switch {
	case e.Live == nil && (e.Status == cked.Held || !e.Approved && e.AdmittedAt.IsZero() || e.KeepNode || e.Policy.Returns):
		// Neither a person nor the gates have let cked remove it, so PostRemove must not run.
		return g.Finish(e, cked.Done, cked.AlreadyGone).AfterRead()
	case e.Live == nil && waitedOnData(g, e):
		// PostRemove may wipe the machine, and nobody has agreed to that. The blockers stay until this is stored.
		return g.Finish(e, cked.Done, cked.AlreadyGone).AfterRead().And(outcome{Condensed: g.State.Progress[e.ID()].Blockers})
	case e.Live == nil:
		return round.Transition(e, cked.Removing, func(next *cked.Entry) {
			next.Result, next.Attempt = cked.Removed, nil
			if e.Status != cked.Removing {
				next.Result = cked.AlreadyGone
			}
			next.Note(g.Event(cked.EventRemoving, "the Node is gone"))
		}).AfterRead()
	case e.Machine.Runs(e.Live):
		return restart(g, e)
	}
	// A newcomer that has inherited the old Node object must not inherit the cordon.
	if out := release(g, e); out.Stop {
		return out
	}
	return g.Finish(e, cked.Done, cked.Replaced).AfterRead()
}

func waitedOnData(g *engine, e *entry) bool {
	return e.Status != cked.Removing && slices.ContainsFunc(g.State.Progress[e.ID()].Blockers, func(b cked.Blocker) bool {
		return (b.Reason == cked.ReasonLocalVolume || b.Reason == cked.ReasonEmptyDir) && !e.Allows(b.Reason)
	})
}

// restart binds an entry to the new Node object of the same machine.
func restart(g *engine, e *entry) outcome {
	status := cked.Queued
	if e.Status == cked.Held {
		status = cked.Held
	}
	return round.Transition(e, status, func(next *cked.Entry) {
		next.Machine, next.Result, next.PoweredOff, next.StepsDone = cked.MachineOf(e.Live), "", nil, nil
		next.Note(g.Event(cked.EventRestarted, "the machine has registered again"))
	}).AfterRead()
}
