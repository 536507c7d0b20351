package server

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/server/strategy"
)

const (
	// patience is how long a change outside a decision's focus may wait for the next decision. In a
	// large cluster it is longer, so that such changes never cost more than one part in thrift of a core.
	patience = time.Second
	thrift   = 200
	// grace is how long a leader that stops waits for its tasks to close their records.
	grace = 400 * time.Millisecond
)

// term is one spell as the leader. Only its loop changes its fields.
type term struct {
	*Server
	lease   *storage.Lease
	cache   *kube.Cache
	mirror  *storage.Mirror
	history *storage.History
	inf     cked.Infrastructure

	memory      *work.Memory
	memo        strategy.Memo
	executor    executor
	outside     outside
	inventories inventories
	events      *announcer
	// background are all the goroutines that the term has started.
	background sync.WaitGroup
	// idle says that the last decision found nothing to do, in a view that is kept current.
	idle atomic.Bool
	// inbox carries their results to the loop.
	inbox chan func()

	// took is how long the last decision had the cache, and rested when the watches have had their turn.
	took     time.Duration
	rested   time.Time
	status   state.Status
	problems []state.Problem
	failure  complaint
}

// lead observes, decides and executes until the lease ends.
func (s *Server) lead(lease *storage.Lease, cache *kube.Cache) (err error) {
	ctx, stop := context.WithCancel(lease.Context())
	t := &term{
		Server: s, lease: lease, cache: cache, inf: infrastructure{s, lease},
		memory: work.NewMemory(), executor: newExecutor(), inbox: make(chan func(), 1024),
	}
	defer t.await(stop)
	go t.giveWay()
	if err := s.store.Bind(ctx, lease.Key, s.kube.UID); err != nil {
		return err
	}
	if t.history, err = s.store.OpenHistory(ctx, lease.Key, time.Now()); err != nil {
		return err
	}
	if t.mirror, err = s.store.Watch(ctx, s.interval); err != nil {
		return err
	}
	t.events = t.startAnnouncer(ctx)
	s.log.Info("leading")
	for {
		next, err := t.round(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, storage.ErrNotLeader), errors.Is(err, storage.ErrRefused):
			return err
		case err != nil:
			t.failure.log(s.log, "cannot go on for now", err)
			next = &strategy.Decision{Wake: time.Now().Add(retryAfter)}
		}
		t.sleep(ctx, next)
		// In a storm of changes, decisions back to back would keep the cache from taking them in.
		time.Sleep(time.Until(t.rested))
	}
}

func (t *term) await(stop context.CancelFunc) {
	stop()
	done := make(chan struct{})
	go func() {
		t.background.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(grace):
	}
}

// round makes one decision and sets it going.
func (t *term) round(ctx context.Context) (*strategy.Decision, error) {
	// Results come first, so that the state read next includes all that their tasks wrote.
	for len(t.inbox) > 0 {
		(<-t.inbox)()
	}
	st, err := t.mirror.State(ctx)
	if err != nil {
		return nil, err
	}
	t.metrics.Lead(st)
	// This comes first, as it voids the readings of a question that has changed.
	nextPoll := t.pollInventories(ctx, st)
	var d *strategy.Decision
	var current bool
	t.cache.Read(func(view *live.View) live.Focus {
		now := time.Now()
		refresh := t.memory.Refresh(view, now)
		snapshot := strategy.Snapshot{
			State: st, View: view, Memory: t.memory, Memo: &t.memo, Steps: t.steps,
			StateNode: t.config.StateNode, StateHost: t.stateHost,
		}
		t.addReadings(&snapshot)
		d = strategy.DecideOps(snapshot, now)
		d.Wake = earliest(d.Wake, earliest(refresh, nextPoll))
		t.took, current = time.Since(now), view.Outage == nil
		t.rested = time.Now().Add(t.took / 4)
		return d.Focus
	})

	if err := t.execute(ctx, st, d); err != nil {
		return nil, err
	}
	// Whatever got in first is on its way to the mirror, and so to another round.
	if err := t.store.Commit(ctx, t.lease.Key, st, d.Change); err != nil && !errors.Is(err, cked.ErrChanged) {
		return nil, err
	}
	t.refreshReadings(ctx, st, d)
	t.events.observe(st)
	t.idle.Store(d.Phase == state.Completed && current)
	return d, t.report(ctx, st, d.Phase)
}

// sleep returns when there may be something new to decide.
func (t *term) sleep(ctx context.Context, d *strategy.Decision) {
	wake := earliest(d.Wake, time.Now().Add(t.interval))
	alarm := time.NewTimer(time.Until(wake))
	defer alarm.Stop()
	var other <-chan struct{}
	if d.Patient {
		other = t.cache.Other
	}
	// Were progress answered at once, each decision amid pod churn would set off the next.
	progress := t.mirror.Changed()
	inDueCourse := func() {
		other, progress = nil, nil
		alarm.Reset(min(time.Until(wake), max(patience, thrift*t.took)))
	}
	for {
		select {
		case <-other:
			inDueCourse()
			continue
		case <-progress:
			inDueCourse()
			continue
		case deliver := <-t.inbox:
			deliver()
		case <-t.mirror.Urgent():
		case <-t.cache.Urgent:
		case <-alarm.C:
		case <-ctx.Done():
		}
		return
	}
}

// spawn runs job beside the loop, and has the loop run the function that it returns.
func (t *term) spawn(ctx context.Context, job func() (deliver func())) {
	t.background.Go(func() {
		deliver := job()
		select {
		case t.inbox <- deliver:
		case <-ctx.Done():
		}
	})
}

// report keeps the status key current, and logs each unreadable value once.
func (t *term) report(ctx context.Context, st *state.State, phase state.Phase) error {
	for _, problem := range st.Problems {
		if !slices.Contains(t.problems, problem) {
			t.log.Error("unreadable value in etcd", "key", problem.Key, "error", problem.Message, "halts", problem.Halts)
		}
	}
	t.problems = st.Problems
	if phase == t.status.Phase && time.Since(t.status.Timestamp) < t.interval {
		return nil
	}
	status := state.Status{Phase: phase, Timestamp: time.Now().UTC()}
	err := t.lease.SetStatus(ctx, status)
	if err == nil {
		t.status = status
	}
	return err
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
