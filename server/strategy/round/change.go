package round

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
)

// The functions of this file word an Outcome. Each of them stops the entry.

// Run asks for an operator that changes an entry's Node.
func (r *Round) Run(e *Entry, operator cked.Operator) Outcome {
	return r.Ledger.Start(work.Task{Lane: e.Lane(), Operator: operator, Entry: e.Entry})
}

// RunInBackground asks for an operator that may take long. setting names it in blockers.
func (r *Round) RunInBackground(e *Entry, setting string, operator cked.Operator) Outcome {
	return r.Ledger.Start(work.Task{Lane: e.BackgroundLane(), Operator: operator, Entry: e.Entry, Info: setting})
}

// Update asks for a change to an entry that leaves its status as it is.
func Update(e *Entry, change func(next *cked.Entry)) Outcome {
	next := e.Clone()
	change(next)
	return Outcome{Stop: true, Save: next}
}

// Transition asks for a change of status. change makes the other changes that go with it.
func Transition(e *Entry, to cked.Status, change func(next *cked.Entry)) Outcome {
	next := e.Clone()
	if err := next.SetStatus(to); err != nil {
		return Stuck(cked.ReasonAPIError, e.Node, "%v; this is a bug in cked, so report it and cancel the entry", err)
	}
	change(next)
	return Outcome{Stop: true, Save: next}
}

// Event returns an event of this round.
func (r *Round) Event(kind cked.EventKind, message string) cked.Event {
	return cked.Event{At: r.Now, Kind: kind, Message: message}
}

// Finish asks for an entry to end.
func (r *Round) Finish(e *Entry, status cked.Status, result cked.Result) Outcome {
	return r.FinishWith(e, status, result, func(*cked.Entry) {})
}

// FinishWith is Finish with one more change.
func (r *Round) FinishWith(e *Entry, status cked.Status, result cked.Result, change func(next *cked.Entry)) Outcome {
	return Transition(e, status, func(next *cked.Entry) {
		change(next)
		// What it has taken goes on counting toward the pace, unless someone has given up on that.
		next.Baselines = slices.DeleteFunc(next.Baselines, func(b cked.Baseline) bool { return e.Allows(cked.ReasonRecovery) || b.Stranded && !e.Policy.Returns })
		next.NoteWaits(waitsAfter(r.State.Progress[e.ID()], nil, r.Now))
		next.Result, next.FinishedAt, next.Attempt, next.StepsDone = result, r.Now.UTC(), nil, nil
		next.Note(r.Event(cked.EventKind(status), string(result)))
	})
}

// Requeue sends an entry back to the queue, where its attempt is unwound.
func (r *Round) Requeue(e *Entry, why string) Outcome {
	return Transition(e, cked.Queued, func(next *cked.Entry) { next.Note(r.Event(cked.EventRequeued, why)) })
}

// RequeueWithBackoff is Requeue for an attempt that got nowhere. The next one has to wait.
func (r *Round) RequeueWithBackoff(e *Entry, why string) Outcome {
	const longestStep, longest = 5 * time.Minute, time.Hour
	return Transition(e, cked.Queued, func(next *cked.Entry) {
		next.Requeues++
		next.RetryAt = r.Now.Add(min(min(r.DrainTimeout(e), longestStep)*time.Duration(next.Requeues), longest)).UTC()
		next.Note(r.Event(cked.EventRequeued, why))
	})
}
