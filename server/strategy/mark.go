package strategy

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
)

func markNode(g *engine, e *entry) outcome {
	return g.Run(e, op.MarkNode(e.Live, e.ID(), g.Stamp(e.Entry), g.Now))
}

// requeueIfRefused keeps an entry from holding a slot while its Node cannot even be marked. marking
// is the outcome of trying to.
func requeueIfRefused(g *engine, e *entry, marking outcome) outcome {
	untouched := e.Status == cked.Draining && e.Attempt.CordonedAt.IsZero() && !marks.BelongTo(e.Live, e.ID()) && marks.Unwound(e.Live)
	if untouched && len(marking.Blockers) > 0 && len(marking.Tasks) == 0 && !e.Policy.Returns {
		// A view that lags may miss a cordon, and the slot must not be given away under one.
		return marking.And(g.Requeue(e, "the Node could not be marked").AfterRead())
	}
	return marking
}

// marksWithCordon reports whether a queued entry may be admitted unmarked, so that one patch marks
// and cordons its Node. It gets one such try.
func marksWithCordon(g *engine, e *entry) bool {
	return !e.Policy.Returns && e.Status == cked.Queued && e.AdmittedAt.IsZero() && g.Preparing(e)
}

// markWaiting follows admission. It makes up for the marks that were put off, if their entry has to wait.
func markWaiting(g *engine) {
	for _, e := range g.Candidates {
		if !e.Decided && marksWithCordon(g, e) {
			g.Apply(e, markNode(g, e))
		}
	}
	for _, e := range g.Open {
		if !e.Decided && e.Blocked() {
			g.Apply(e, markIfBrief(g, e))
		}
	}
}
