package strategy

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// cancel undoes what an entry did, and then ends it.
var cancel = sequence(interruptSteps, release, undoSteps, finishCancelled)

func finishCancelled(g *engine, e *entry) outcome { return g.Finish(e, cked.Cancelled, "").AfterRead() }

// release takes an entry's marks from its Node. A Node that an older entry keeps cordoned is handed
// back to that one.
func release(g *engine, e *entry) outcome {
	if e.Live == nil || g.OtherOwner(e.Live) != nil || marks.Undone(e.Live, e.ID()) {
		return round.Proceed()
	}
	if older := g.KeptCordonedBy(e.Live); older != nil {
		return g.Run(e, op.KeepOut(e.Live, older.ID(), g.Stamp(older)))
	}
	return g.Run(e, op.UndoNode(e.Live, e.ID(), g.KeepDeclaredCordon(e.Live)))
}

// unwind undoes the attempt of an entry that is queued again, and then frees its slot.
func unwind(g *engine, e *entry) outcome {
	if e.Attempt == nil {
		return round.Proceed()
	}
	return g.run(e, interruptSteps, uncordon, undoSteps, func(_ *engine, e *entry) outcome {
		return round.Update(e, func(next *cked.Entry) {
			next.Attempt, next.StepsDone = nil, nil
			// The node is in service again, so the next attempt keeps to the pace and judges this afresh.
			for i := range next.Baselines {
				next.Baselines[i].Stranded = false
			}
		}).AfterRead()
	})
}

func uncordon(g *engine, e *entry) outcome {
	if e.Live == nil || !marks.BelongTo(e.Live, e.ID()) || marks.Unwound(e.Live) || g.KeptCordonedBy(e.Live) != nil {
		return round.Proceed()
	}
	return g.Run(e, op.UnwindNode(e.Live, g.KeepDeclaredCordon(e.Live)))
}

// undoSteps waits for surges to be settled, and runs OnCancel if that is due.
func undoSteps(g *engine, e *entry) outcome {
	switch {
	case e.Attempt == nil:
	case slices.ContainsFunc(g.View.PodsOn(e.Node), func(p *live.Pod) bool {
		return p.Surged() && p.Running() && g.View.DeploymentOf(p) != nil && g.drainer.OwnsSurge(p)
	}):
		return round.Stop()
	// A step knows the machine by its name, which must not lead it to a stranger.
	case e.Attempt.Prepared && (e.Live == nil || e.Machine.Runs(e.Live)):
		return runSteps(cked.OnCancel)(g, e)
	}
	return round.Proceed()
}
