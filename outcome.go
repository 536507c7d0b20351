package cked

import "slices"

// Outcome returns how the entry's work ended, or nothing if it has not. A repair keeps its outcome
// when it is deleted from its queue, although its Status then becomes Cancelled.
func (e *Entry) Outcome() Result {
	if e.Status == Done {
		return e.Result
	}
	if i := e.doneEvent(); i >= 0 && e.Cleared() {
		return Result(e.Timeline[i].Message)
	}
	return ""
}

// Cleared reports whether the entry had ended before it was deleted from its queue.
func (e *Entry) Cleared() bool {
	return (e.Status == Cancelling || e.Status == Cancelled) && e.doneEvent() >= 0
}

// Failure returns why the entry has failed, or nothing if it has not.
func (e *Entry) Failure() string {
	if e.Outcome() != Failed {
		return ""
	}
	for _, event := range slices.Backward(e.Timeline[:max(e.doneEvent(), 0)]) {
		if event.Kind == EventStep {
			return event.Message
		}
	}
	return "no cause was recorded"
}

func (e *Entry) doneEvent() int {
	return slices.IndexFunc(e.Timeline, func(event Event) bool { return event.Kind == EventDone })
}
