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
	"github.com/cked/cked/server/loop"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

// grace is how long a leader that stops waits for its tasks to end and to close their records.
const grace = kube.EvictionGrace + 100*time.Millisecond

// term is one spell as the leader, and the loop.Host of it. Only its loop changes its fields.
type term struct {
	*Server
	lease   *storage.Lease
	cache   *kube.Cache
	mirror  *storage.Mirror
	history *storage.History
	inf     cked.Infrastructure

	loop *loop.Loop
	// refused holds the records of each operation that failed last time, for its retries to share.
	refused     map[work.Subject][]*cked.Record
	alerts      alertSource
	inventories inventories
	events      *announcer
	notifier    notifier
	publicist   newest
	requests    *requestFollower
	file        followedFile
	runSettings runSettings
	// background are all the goroutines that the term has started.
	background sync.WaitGroup
	// idle says that the last decision found nothing to do, in a view that is kept current.
	idle atomic.Bool
	// inbox carries their results to the loop.
	inbox chan func()

	// current says that the view of the last decision was being kept current.
	current  bool
	status   state.Status
	problems []state.Problem
	failure  dedupLogger
}

// lead observes, decides and executes until the lease ends.
func (s *Server) lead(lease *storage.Lease, cache *kube.Cache) (err error) {
	ctx, stop := context.WithCancel(lease.Context())
	t := &term{
		Server: s, lease: lease, cache: cache, inf: infrastructure{s, lease},
		refused: map[work.Subject][]*cked.Record{}, inbox: make(chan func(), 1024),
	}
	t.loop = loop.New(loop.Config{
		Host: t, Decide: t.decide, Scope: s.scope, Interval: s.interval, RereadAfter: rereadAfter, HasMembers: t.inf.Members() != nil,
	})
	defer t.await(stop)
	go t.resignWhenCutOff()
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
	if err := t.claimCluster(ctx); err != nil {
		return err
	}
	t.publicist = t.startPublicist(ctx)
	t.watchClusterFile(ctx)
	t.requests = t.followRequests(ctx)
	s.flush.Store(new(func() { t.awaitDelivery(ctx) }))
	s.log.Info("leading")
	for {
		err := t.loop.Round(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, storage.ErrNotLeader), errors.Is(err, storage.ErrRefused):
			return err
		case err != nil:
			t.failure.log(s.log, "cannot go on for now", err)
		}
		t.loop.Sleep(ctx)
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

func (t *term) Now() time.Time { return time.Now() }

func (t *term) Deliver() {
	for len(t.inbox) > 0 {
		(<-t.inbox)()
	}
}

func (t *term) State(ctx context.Context) (*state.State, error) {
	st, err := t.mirror.State(ctx)
	if err == nil {
		st, err = t.followClusterFile(ctx, st)
	}
	if err == nil {
		st = t.runSettings.over(st, t.settings)
		t.metrics.Lead(st)
		t.alerts.follow(st.Cluster.Decommission.Alerts)
	}
	return st, err
}

func (t *term) Observe(decide func(round.Snapshot) live.Focus) {
	t.cache.Read(func(view *live.View) live.Focus {
		t.current = view.Outage == nil
		return decide(round.Snapshot{
			View: view, Steps: t.steps, StateNode: t.config.StateNode, StateHost: t.stateHost,
			Verdicts: t.inventories.provider.Of, Ailing: t.inventories.autoRepair.Of,
		})
	})
}

func (t *term) decide(s round.Snapshot, cache *strategy.Cache, now time.Time) *round.Decision {
	s.Requests = t.requests.all()
	d := strategy.DecideOps(s, cache, now)
	t.requests.want(d.RequestWrites)
	return d
}

func (t *term) Commit(ctx context.Context, basis *state.State, change state.Change) error {
	return t.store.Commit(ctx, t.lease.Key, basis, change)
}

func (t *term) Wait(ctx context.Context, deadline time.Time, sources loop.Sources) live.Urgency {
	var cluster, stored <-chan struct{}
	if sources.Cluster {
		cluster = t.cache.Other
	}
	if sources.State {
		stored = t.mirror.Changed()
	}
	select {
	case <-cluster:
		return live.Debounced
	case <-stored:
		return live.Debounced
	case deliver := <-t.inbox:
		deliver()
	case <-t.mirror.Urgent():
	case <-t.cache.Urgent:
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	return live.Urgent
}

func (t *term) Pause(earliest, latest time.Time) {
	time.Sleep(time.Until(earliest))
	select {
	case <-t.cache.Immediate:
	case <-time.After(time.Until(latest)):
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

// Report publishes Events and notifications, keeps the status key current, and logs each unreadable value once.
func (t *term) Report(ctx context.Context, st *state.State, phase state.Phase) error {
	t.events.observe(st)
	// A leader that stands by for want of the claim has no publicist, and tells nobody anything.
	if t.publicist != nil {
		t.publicist.offer(st)
		t.notify(ctx, st)
	}
	t.idle.Store(phase == state.Completed && t.current)
	for _, problem := range st.Problems {
		if !slices.Contains(t.problems, problem) {
			t.log.Error("unreadable value in etcd", "key", problem.Key, "error", problem.Message, "halts", problem.Halts)
		}
	}
	t.problems = st.Problems
	if phase == t.status.Phase && time.Since(t.status.Timestamp) < t.interval {
		return nil
	}
	status := state.Status{Phase: phase, Timestamp: time.Now().UTC(), OneCommand: t.isOneCommand()}
	err := t.lease.SetStatus(ctx, status)
	if err == nil {
		t.status = status
	}
	return err
}
