package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked/internal/contact"
)

// cause is a kind of fault. Of several faults in a row with one cause, the first is the one shown.
type cause int

const (
	unreachable cause = iota
	unauthorized
	forbidden
	throttled
	// aborted is a watch that was opened, and then throttled.
	aborted
	silent
	contradicted
)

// fault says why a watch is not keeping its objects current.
type fault struct {
	cause cause
	err   error
}

func statusFault(code int) fault {
	err := fmt.Errorf("%d %s", code, http.StatusText(code))
	switch code {
	case http.StatusUnauthorized:
		return fault{unauthorized, fmt.Errorf("the credentials are rejected (%w); renew them in the kubeconfig, which cked then reads again", err)}
	case http.StatusForbidden:
		return fault{forbidden, fmt.Errorf("%w; %s", err, grantRights)}
	case http.StatusTooManyRequests:
		return fault{throttled, err}
	}
	return fault{unreachable, err}
}

func faultOf(err error) fault {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Code != 0 {
		return statusFault(int(status.Status().Code))
	}
	return fault{unreachable, err}
}

// watches knows the state of every watch of a Client.
type watches struct {
	// answeredAt is when the API server last sent an event, opened a watch or answered a ping.
	answeredAt timestamp

	mu  sync.Mutex
	all []*watchState
	log *slog.Logger
	// listeners are called when outage has changed.
	listeners []func()
	outage    error
}

type timestamp struct{ atomic.Int64 }

func (t *timestamp) set(now time.Time) { t.Store(now.UnixNano()) }
func (t *timestamp) get() time.Time    { return time.Unix(0, t.Load()) }

// watchState is what is known of one resource's watch. Its methods ignore a caller whose context has
// ended, since that speaks of a watch which has been given up.
type watchState struct {
	watches *watches
	source  source
	heardAt timestamp

	// The rest is guarded by watches.mu. status.Err is nil while the watch is current.
	status contact.Status
	cause  cause
	// mending says that the objects are arriving again, and mistrusted that opening a watch proves nothing.
	mending, mistrusted bool
	cancel              context.CancelFunc
}

func (w *watches) add(src source) *watchState {
	s := &watchState{watches: w, source: src, cancel: func() {}}
	s.heardAt.set(w.answeredAt.get())
	w.change(func() { w.all = append(w.all, s) })
	return s
}

func (w *watches) remove(s *watchState) {
	w.change(func() { w.all = slices.DeleteFunc(w.all, func(other *watchState) bool { return other == s }) })
}

func (w *watches) change(edit func()) {
	w.mu.Lock()
	edit()
	before, now := w.outage, w.oldestFault().Err
	w.outage = now
	log, listeners := w.log, w.listeners
	w.mu.Unlock()
	if errors.Is(now, before) {
		return
	}
	if before == nil {
		log.Warn("the view of the cluster may be out of date", "error", now)
	}
	for _, listen := range listeners {
		listen()
	}
}

func (w *watches) oldestFault() contact.Status {
	oldest := contact.Status{CurrentAt: w.answeredAt.get()}
	for _, s := range w.all {
		if s.status.Err != nil && (oldest.Err == nil || s.status.CurrentAt.Before(oldest.CurrentAt)) {
			oldest = s.status
		}
	}
	return oldest
}

// rereadAll has every resource listed again, and counts it as stale until then.
func (w *watches) rereadAll(why error) {
	w.change(func() {
		for _, s := range w.all {
			s.note(fault{contradicted, why})
			s.cancel()
		}
	})
}

// Status says whether every watch is current, and how old the view is if not. It sends nothing.
func (c *Client) Status() contact.Status {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	return c.watches.oldestFault()
}

// CheckWatches fails if a watch that drains depend on has failed, and shows no sign of mending.
func (c *Client) CheckWatches() error {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	for _, s := range c.watches.all {
		if s.status.Err != nil && !s.mending && !s.source.optional {
			return s.status.Err
		}
	}
	return nil
}

// begin returns the context of one list and of the watches that carry on from it.
func (s *watchState) begin(parent context.Context) (ctx context.Context) {
	s.watches.change(func() {
		s.cancel()
		ctx, s.cancel = context.WithCancel(parent)
	})
	return ctx
}

func (s *watchState) change(ctx context.Context, edit func()) {
	s.watches.change(func() {
		if ctx.Err() == nil {
			edit()
		}
	})
}

func (s *watchState) heard() {
	now := time.Now()
	s.heardAt.set(now)
	s.watches.answeredAt.set(now)
}

func (s *watchState) current(ctx context.Context) {
	s.change(ctx, func() {
		s.status, s.mistrusted = contact.Status{}, false
		if s.watches.outage != nil && s.watches.oldestFault().Err == nil {
			s.watches.log.Info("the view of the cluster is current again")
		}
		s.heard()
	})
}

func (s *watchState) rereading(ctx context.Context) { s.change(ctx, func() { s.mending = true }) }

func (s *watchState) fail(ctx context.Context, why fault) { s.change(ctx, func() { s.note(why) }) }

// restart is fail for a watch that must not be resumed.
func (s *watchState) restart(ctx context.Context, why fault) {
	s.change(ctx, func() {
		s.note(why)
		s.cancel()
	})
}

func (s *watchState) needsProof() bool {
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	return s.mistrusted
}

func (s *watchState) note(why fault) {
	first := s.status.Err == nil
	switch {
	case first && (why.cause == silent || why.cause == contradicted):
		s.status.CurrentAt = s.heardAt.get()
	case first:
		s.status.CurrentAt = s.watches.answeredAt.get()
	}
	if first || why.cause != s.cause {
		s.cause, s.status.Err = why.cause, why.err
		if why.cause != contradicted {
			s.status.Err = fmt.Errorf("cannot watch %s: %w", s.source.resource, why.err)
		}
	}
	s.mending, s.mistrusted = false, s.mistrusted || why.cause == silent || why.cause == aborted
}
