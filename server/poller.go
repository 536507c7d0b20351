package server

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/loop"
)

// maxSkipped bounds what a poll lists of the parts of a reply that it could not use.
const maxSkipped = 10

// question is all that a poll depends on. When it changes, the inventory is asked again at once.
// The zero value is none: the inventory is not to be asked.
type question struct {
	inventory state.Inventory
	interval  time.Duration
	search    int64
	// What follows is set only for the inventory that it bears on.
	template    *cked.Cluster
	command     cked.CommandLine
	constraints cked.Constraints
}

// asker puts a question. It returns what to store, and what only this leader's decisions may go
// by. last is the latter from the poll before, unless that failed.
type asker[T any] func(ctx context.Context, st *state.State, last T) (state.Finding, T, error)

// poller asks one inventory at intervals, beside the loop. Only the loop touches its fields.
type poller[T any] struct {
	question question
	// Reading is the last answer to that question. A failure voids it.
	reading.Of[T]
	due time.Time
	// abandon is set while a poll is under way.
	abandon context.CancelFunc
}

// poll starts a poll if one is due, and returns when to call it again, or zero.
func (p *poller[T]) poll(ctx context.Context, t *term, st *state.State, q question, ask asker[T]) time.Time {
	if !reflect.DeepEqual(q, p.question) {
		if p.abandon != nil {
			p.abandon()
		}
		p.question, p.Of, p.due = q, reading.Of[T]{}, time.Time{}
	}
	if p.abandon != nil || q.inventory == "" {
		return time.Time{}
	}
	if time.Now().Before(p.due) {
		return p.due
	}
	pollCtx, abandon := context.WithCancel(ctx)
	p.abandon = abandon
	last := p.Value
	t.spawn(ctx, func() func() {
		sent := time.Now()
		finding, answer, err := ask(pollCtx, st, last)
		reading, pause := reading.Of[T]{At: time.Now(), Err: err}, q.interval
		if err == nil {
			reading.Value = answer
		}
		if err := t.publish(pollCtx, st, q, sent, finding, err); err != nil {
			pause = min(pause, loop.RetryAfter)
		}
		return func() {
			if pollCtx.Err() == nil {
				p.Of, p.due = reading, time.Now().Add(pause)
			}
			abandon()
			p.abandon = nil
		}
	})
	return time.Time{}
}

// publish stores and logs a finding, or the failure to get one. It fails only if it could store neither.
func (t *term) publish(ctx context.Context, st *state.State, q question, sent time.Time, f state.Finding, failure error) error {
	last := st.Polls[q.inventory]
	if failure == nil {
		skipped := f.Poll.Skipped
		if n := len(skipped); n > maxSkipped {
			skipped = append(skipped[:maxSkipped], fmt.Sprintf("and %d more", n-maxSkipped))
		}
		f.Inventory, f.Poll = q.inventory, last
		f.Poll.LastSuccess, f.Poll.Search, f.Poll.Skipped = sent.UTC(), q.search, skipped
		if failure = t.store.Publish(ctx, t.lease.Key, st, f); failure == nil && len(skipped) > 0 && !slices.Equal(skipped, last.Skipped) {
			t.log.Warn("part of a reply is skipped", "inventory", q.inventory, "skipped", skipped)
		}
	}
	if failure == nil || ctx.Err() != nil || errors.Is(failure, cked.ErrChanged) {
		return failure
	}
	poll := last
	poll.LastFailure, poll.LastError = time.Now().UTC(), phrase.Clip(failure.Error())
	if !last.Failing() || last.LastError != poll.LastError {
		t.log.Warn("no good reply; the last one stands", "inventory", q.inventory, "error", poll.LastError)
	}
	return t.store.Publish(ctx, t.lease.Key, st, state.Finding{Inventory: q.inventory, Poll: poll})
}
