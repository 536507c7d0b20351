package op

import (
	"context"
	"slices"
	"time"

	"github.com/cked/cked"
)

// RunStep runs the operator of a step, and then notes on the entry that the step is done.
func RunStep(e *cked.Entry, key string, operator cked.Operator, now time.Time) cked.Operator {
	finish := func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		return amend(ctx, inf, leaderKey, e, func(e *cked.Entry) { noteStep(e, key, key+" succeeded", now) })
	}
	return &step{operator, command{cked.Command{Name: "finish-step", Target: key}, finish}}
}

type step struct {
	cked.Operator
	// finish is nil once it has been handed out.
	finish cked.Commander
}

func (s *step) NextCommand() cked.Commander {
	if s.finish == nil {
		return nil
	}
	next := s.Operator.NextCommand()
	if next == nil {
		next, s.finish = s.finish, nil
	}
	return next
}

func noteStep(e *cked.Entry, key, outcome string, now time.Time) {
	if !slices.Contains(e.StepsDone, key) {
		e.StepsDone = append(e.StepsDone, key)
		e.Note(cked.Event{At: now, Kind: cked.EventStep, Message: outcome})
	}
}
