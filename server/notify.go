package server

import (
	"context"
	"errors"
	"time"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/external/notify"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/server/loop"
)

// flushTimeout is how long a one-command run that has finished waits for its notifications to go out.
const flushTimeout = 5 * time.Second

// newest hands states from the loop to work beside it. The loop never waits: a state that has not
// been taken gives way to the next.
type newest chan *state.State

func (n newest) offer(st *state.State) {
	select {
	case <-n:
	default:
	}
	n <- st
}

// notifier is the loop's side of a notify.Dispatcher.
type notifier struct {
	// dispatcher and states are nil until the first state is offered.
	dispatcher *notify.Dispatcher
	states     newest
	// active says that the last state offered had receivers.
	active bool
}

// notify hands a state to the dispatcher. The first starts it, and with no receivers that one only
// clears away an outbox that an earlier leader has left.
func (t *term) notify(ctx context.Context, st *state.State) {
	n, active := &t.notifier, len(st.Cluster.Notify) > 0
	switch {
	// Unreadable settings look like ones with no receivers.
	case st.ClusterUnreadable():
		return
	case n.states == nil:
		n.states = make(newest, 1)
		n.dispatcher = t.startDispatcher(ctx, st, n.states)
	case active || n.active:
		n.states.offer(st)
	}
	n.active = active
}

func (t *term) startDispatcher(ctx context.Context, first *state.State, states newest) *notify.Dispatcher {
	loggers := map[string]*dedupLogger{}
	d := &notify.Dispatcher{
		Save:  func(ctx context.Context, o *state.Outbox) error { return t.store.SetOutbox(ctx, t.lease.Key, o) },
		Guard: t.lease.Check, Metrics: t.metrics.Notifications,
		Warn: func(message string, err error) {
			if loggers[message] == nil {
				loggers[message] = &dedupLogger{}
			}
			loggers[message].log(t.log, message, err)
		},
	}
	t.background.Go(func() {
		for ctx.Err() == nil {
			stored, err := t.store.Outbox(ctx)
			if err != nil && ctx.Err() == nil {
				d.Warn("cannot read the notifications that were waiting", err)
			}
			if err == nil || errors.Is(err, storage.ErrBadOutbox) {
				d.Run(ctx, stored, first, states)
			}
			_ = delay.For(ctx, loop.RetryAfter)
		}
	})
	return d
}

// awaitDelivery waits for the news of all that this term has written. What is left stays for the
// next leader. No task may be running.
func (t *term) awaitDelivery(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	// Others can see a write before the loop has its answer, so the mirror is sure to wait for it only between rounds.
	between := make(chan *notify.Dispatcher, 1)
	select {
	case t.inbox <- func() { between <- t.notifier.dispatcher }:
	case <-ctx.Done():
	}
	select {
	case d := <-between:
		st, err := t.mirror.State(ctx)
		for err == nil && d != nil && len(st.Cluster.Notify) > 0 && !d.Delivered(st.Revision) {
			err = delay.For(ctx, 20*time.Millisecond)
		}
	case <-ctx.Done():
	}
}
