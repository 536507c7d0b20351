package strategy

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/round"
)

// A Node that is deleted as soon as its cordon has settled gets no conditions: each costs a request,
// and nobody would have time to read it. If it has to wait after all, it gets them then.

// brief reports whether nothing but settle is known to stand between an entry's admission and the
// delete, and its Node has not waited so far.
func brief(g *engine, e *entry) bool { return !marks.SaysPlanned(e.Live) && nothingToAwait(g, e) }

func nothingToAwait(g *engine, e *entry) bool {
	return !e.Policy.Returns && !e.KeepNode && g.Settings.Settle.Duration <= round.BriefSettle && len(e.Live.Finalizers) == 0 &&
		len(g.steps(e, cked.PreDrain))+len(g.steps(e, cked.PostDrain)) == 0 && g.drainer.Pods.Movable(e) == 0 && !g.IsControlPlane(e.Live)
}

// markIfBrief marks a brief node in full. It is for an entry that this round has found to wait.
func markIfBrief(g *engine, e *entry) outcome {
	underWay := (e.Status == cked.Draining || e.Status == cked.Removing) && !e.Imported && e.Bound()
	if !underWay || !brief(g, e) || !marks.Tied(e.Live, e.ID()) || g.OtherOwner(e.Live) != nil {
		return round.Proceed()
	}
	return markNode(g, e)
}
