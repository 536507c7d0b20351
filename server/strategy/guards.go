package strategy

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

func paused(g *engine, e *entry) outcome { return g.Paused(e.Queue) }
func halted(g *engine, _ *entry) outcome { return g.Halted() }
func drains(g *engine, e *entry) bool    { return g.Drains(e) }

func guardData(g *engine, e *entry) outcome { return g.drainer.Pods.GuardData(e) }

// wakeWhenDown asks for a decision when a node that is not Ready will come to count as down.
func wakeWhenDown(g *engine, e *entry) outcome {
	if e.Live == nil || e.Ready() {
		return round.Proceed()
	}
	at, _ := cked.DeadAt(e.Live, g.Settings.DeadAfter.Duration)
	return g.WakeAt(at)
}

// keepSlot has a drain give up its slot when its node is down, and wait for one when that is back.
func keepSlot(g *engine, e *entry) outcome {
	switch {
	case g.Revived(e):
		return outcome{Stop: true, Admit: true}
	case e.Status == cked.Draining && e.Attempt.Slot && g.Down(e) && !e.TakenDown():
		return round.Update(e, func(next *cked.Entry) { next.Attempt.Slot = false })
	}
	return round.Proceed()
}

// secure keeps an admitted node marked, cordoned and tainted, whoever undoes that.
func secure(g *engine, e *entry) outcome {
	switch edits := dueEdits(g, e); {
	case !e.Live.Spec.Unschedulable && !e.Attempt.CordonedAt.IsZero():
		return round.Update(e, func(next *cked.Entry) { next.Attempt.CordonedAt = time.Time{} })
	case len(edits) > 0:
		return requeueIfRefused(g, e, g.Run(e, op.Together(edits...)))
	case e.Attempt.CordonedAt.IsZero():
		return round.Update(e, func(next *cked.Entry) {
			next.Attempt.CordonedAt, next.Attempt.Prepared = g.Now.UTC(), e.Attempt.Prepared || !e.Policy.Returns || len(g.steps(e, cked.OnCancel)) > 0
		})
	}
	return round.Proceed()
}

// dueEdits returns what an admitted node lacks of its mark, cordon and taint.
func dueEdits(g *engine, e *entry) (edits []*op.NodeEdit) {
	switch {
	case marks.Marked(e.Live, e.ID()):
	case !brief(g, e):
		edits = append(edits, op.MarkNode(e.Live, e.ID(), g.Stamp(e.Entry), g.Now))
	case !marks.Tied(e.Live, e.ID()):
		edits = append(edits, op.TieNode(e.Live, e.ID(), g.Stamp(e.Entry)))
	}
	if !e.Live.Spec.Unschedulable {
		edits = append(edits, op.CordonNode(e.Live))
	}
	if !marks.Tainted(e.Live) || !marks.Shielded(e.Live, e.Policy.Returns) || !marks.Excluded(e.Live) && !g.drainer.Pods.NeedsTraffic(e) {
		isolation := op.Isolation{HasPods: g.drainer.Pods.Movable(e) > 0, Returns: e.Policy.Returns, KeepsTraffic: g.drainer.Pods.NeedsTraffic(e)}
		edits = append(edits, op.TaintNode(e.Live, isolation, g.Now))
	}
	return edits
}

// honourOptOut sends a drain back to the queue if its Node has opted out since it was admitted. A
// command that has run already is not tried again meanwhile.
func honourOptOut(g *engine, e *entry) outcome {
	switch why := roster.OptOut(e.Entry, e.Live); {
	case why == "" || e.Status == cked.Removing:
		return round.Proceed()
	case e.Attempt.Run == nil:
		return g.Requeue(e, why)
	default:
		return round.Stuck(cked.ReasonNodeOptOut, e.Node, "%s; %s does that", why, e.Approve())
	}
}
