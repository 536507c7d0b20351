package strategy

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// emptyNode proceeds once the pods have left, with their volumes, their workloads have recovered, and
// the Node says so.
var emptyNode = sequence(drainPods, awaitDetach, awaitRecovery, awaitLoadBalancers, reportDrained)

func drainPods(g *engine, e *entry) outcome   { return g.drainer.Drain(e) }
func awaitDetach(g *engine, e *entry) outcome { return g.drainer.AwaitDetach(e) }

func awaitRecovery(g *engine, e *entry) outcome      { return g.drainer.AwaitRecovery(e, false) }
func awaitLoadBalancers(g *engine, e *entry) outcome { return g.drainer.AwaitLoadBalancers(e) }

func reportDrained(g *engine, e *entry) outcome {
	if marks.SaysDrained(e.Live, true) || brief(g, e) {
		return round.Proceed()
	}
	out := g.Run(e, op.ReportDrained(e.Live, true, g.Now))
	if len(out.Blockers) == 0 && len(e.Attempt.Owners) == 0 && nothingToAwait(g, e) {
		// The report may be one that was put off until a later stage stopped, whose blockers must keep their age.
		out.Condensed = g.State.Progress[e.ID()].Blockers
	}
	return out
}

// settle gives bindings that were under way at the cordon time to land.
func settle(g *engine, e *entry) outcome {
	settled := e.Attempt.CordonedAt.Add(g.Settings.Settle.Duration)
	return outcome{Stop: g.Now.Before(settled)}.And(g.WakeAt(settled))
}

// reportStall reports a drain that has outlasted its timeout. It keeps trying all the same.
func reportStall(g *engine, e *entry) outcome {
	timeout := g.Settings.Drain.Timeout
	if stallsAt := e.AdmittedAt.Add(timeout.Duration); e.Attempt.Stalled || g.Now.Before(stallsAt) || !g.CanSave(e) {
		return g.WakeAt(stallsAt)
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Attempt.Stalled = true
		next.Note(g.Event(cked.EventStalled, fmt.Sprintf("not drained within %s", timeout)))
	})
}
