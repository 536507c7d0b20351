package strategy

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// queueStages ready an entry for the gates: marked, and with nothing left of an earlier attempt.
var queueStages = []stage{unwind, holdOptedOut, able, awaitNode, markAndAsk}

// hold says what a held entry waits for. Its Node is not touched.
func hold(_ *engine, e *entry) outcome {
	why := "it is held"
	for _, event := range e.Timeline {
		if event.Kind == cked.EventHeld && event.Message != "" {
			why = event.Message
		}
	}
	return round.Stuck(e.HeldFor, e.Node, "%s; %s lets the %s go ahead", why, e.Approve(), e.Queue)
}

// holdOptedOut unmarks and holds a queued entry whose Node has opted out.
func holdOptedOut(g *engine, e *entry) outcome {
	why := roster.OptOut(e.Entry, e.Live)
	if why == "" {
		return round.Proceed()
	}
	if out := release(g, e); out.Stop {
		return out
	}
	return round.Update(e, func(next *cked.Entry) { next.Hold(cked.ReasonNodeOptOut, cked.Event{At: g.Now, Message: why}) })
}

// able stops an entry for which cluster.yml has no command.
func able(g *engine, e *entry) outcome { return g.Unable(e) }

// awaitNode waits while another entry has the node.
func awaitNode(g *engine, e *entry) outcome {
	owner := g.Owner(e.Node)
	if owner == e {
		return round.Proceed()
	}
	if out := paused(g, e); out.Stop {
		return out
	}
	if owner.Status == cked.Queued && owner.Attempt == nil {
		// It may go first if that entry turns out to be blocked.
		return outcome{Stop: true, Admit: true}
	}
	return admission.Busy(owner)
}

func markAndAsk(g *engine, e *entry) outcome {
	if !g.Drains(e) || marks.Marked(e.Live, e.ID()) || marksWithCordon(g, e) {
		return outcome{Stop: true, Admit: true}
	}
	// It keeps its place meanwhile, or a younger entry whose mark landed first would take its slot.
	return outcome{Admit: g.Preparing(e)}.And(markNode(g, e))
}
