package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/state"
)

// Lease is one server's candidacy, and then its term as the leader.
type Lease struct {
	// Key is the leader key that fences this server's writes.
	Key string

	store *Store
	id    clientv3.LeaseID
	ttl   time.Duration
	// renewed is when the last renewal that succeeded was sent. etcd cannot have started to count
	// the TTL any earlier.
	renewed atomic.Pointer[time.Time]
	ctx     context.Context
	lose    context.CancelCauseFunc
}

// Campaign returns once this server leads, or its lease is lost, or ctx ends.
func (s *Store) Campaign(ctx context.Context, name string, ttl time.Duration) (*Lease, error) {
	sent := time.Now()
	bounded, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	grant, err := s.client.Grant(bounded, int64(math.Ceil(ttl.Seconds())))
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	l := &Lease{store: s, id: grant.ID, ttl: time.Duration(grant.TTL) * time.Second}
	l.renewed.Store(&sent)
	l.ctx, l.lose = context.WithCancelCause(ctx)
	go l.renew()

	// A cancelled campaign tries to resign with no deadline, so it is not waited for.
	won := make(chan error, 1)
	go func() { won <- l.campaign(name) }()
	select {
	case err = <-won:
	case <-l.ctx.Done():
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		err = s.explain(ctx, err)
	}
	// Whatever else went wrong followed from the end of the lease, if it has ended.
	if err = cmp.Or(context.Cause(l.ctx), err); err != nil {
		l.Resign()
		return nil, err
	}
	go l.watchKey()
	return l, nil
}

func (l *Lease) campaign(name string) error {
	session, err := concurrency.NewSession(l.store.client, concurrency.WithLease(l.id), concurrency.WithContext(l.ctx))
	if err != nil {
		return err
	}
	election := concurrency.NewElection(session, prefixLeader)
	if err := election.Campaign(l.ctx, name); err != nil {
		return err
	}
	l.Key = election.Key()
	// The election waits for the older keys to go, and does not notice if its own has gone too.
	_, err = l.store.fenced(l.ctx, l.Key, nil)
	return err
}

// renew repeats what the session does, because the session does not tell when it last succeeded.
func (l *Lease) renew() {
	for l.Check() == nil {
		sent := time.Now()
		ctx, cancel := context.WithTimeout(l.ctx, min(l.ttl/3, l.left()))
		_, err := l.store.client.KeepAliveOnce(ctx, l.id)
		cancel()
		switch {
		case err == nil:
			l.renewed.Store(&sent)
			_ = delay.For(l.ctx, l.ttl/4)
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			l.lose(fmt.Errorf("%w: its lease has ended", ErrNotLeader))
		default:
			_ = delay.For(l.ctx, min(retryPause, l.left()))
		}
	}
}

// watchKey ends the term as soon as the key goes, as it does when someone revokes the lease.
func (l *Lease) watchKey() {
	for ; l.ctx.Err() == nil; _ = delay.For(l.ctx, retryPause) {
		resp, err := l.store.fenced(l.ctx, l.Key, nil)
		if errors.Is(err, ErrNotLeader) {
			l.lose(fmt.Errorf("%w: its key is gone", ErrNotLeader))
		}
		if err != nil {
			continue
		}
		ctx, cancel := context.WithCancel(l.ctx)
		event := <-l.store.client.Watch(ctx, l.Key, clientv3.WithRev(resp.Header.Revision+1), clientv3.WithFilterPut())
		cancel()
		if len(event.Events) > 0 {
			l.lose(fmt.Errorf("%w: its key was deleted", ErrNotLeader))
		}
	}
}

// left returns how long the lease is sure to last. A tenth is kept back for clocks that run at
// different rates, and the wall clock is asked too, as the monotonic one stops while the host sleeps.
func (l *Lease) left() time.Duration {
	renewed := *l.renewed.Load()
	return l.ttl*9/10 - max(time.Since(renewed), time.Since(renewed.Round(0)))
}

// Check returns an error unless the lease cannot have run out.
func (l *Lease) Check() error {
	if l.left() <= 0 {
		l.lose(fmt.Errorf("%w: its lease was not renewed in time", ErrNotLeader))
	}
	return context.Cause(l.ctx)
}

// Context ends when the term does.
func (l *Lease) Context() context.Context { return l.ctx }

// End ends the term, for a reason that Check then gives. The key stays until Resign.
func (l *Lease) End(reason error) { l.lose(reason) }

// Resign ends the term and lets the next server lead at once. If etcd cannot be reached, the lease
// runs out by itself.
func (l *Lease) Resign() {
	l.lose(fmt.Errorf("%w: it has resigned", ErrNotLeader))
	l.store.revoke(l.id)
}

// SetStatus stores the leader's summary, for as long as it leads.
func (l *Lease) SetStatus(ctx context.Context, status state.Status) error {
	w, err := put(keyStatus, status, clientv3.WithLease(l.id))
	if err != nil {
		return err
	}
	return l.store.commit(ctx, l.Key, nil, []write{w})
}

// Candidates counts the servers that stand for election, the leader among them.
func (s *Store) Candidates(ctx context.Context) (int64, error) {
	resp, err := s.txn(ctx, nil, clientv3.OpGet(prefixLeader, clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err != nil {
		return 0, err
	}
	return resp.Responses[0].GetResponseRange().Count, nil
}

// CheckLeader returns an error unless a server leads and is renewing its lease. That tells of one that
// has died long before its lease runs out.
func (s *Store) CheckLeader(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Second, errors.New("it does not answer"))
	defer cancel()
	resp, err := s.txn(ctx, nil, clientv3.OpGet(prefixLeader, clientv3.WithFirstCreate()...))
	if err != nil {
		return err
	}
	leaders := resp.Responses[0].GetResponseRange().Kvs
	if len(leaders) == 0 {
		return errors.New("no server leads")
	}
	lease, err := s.client.TimeToLive(ctx, clientv3.LeaseID(leaders[0].Lease))
	if err != nil {
		return s.explain(ctx, err)
	}
	// It renews four times in a TTL, and what is left is rounded down to whole seconds.
	if silence := lease.GrantedTTL - lease.TTL; silence > lease.GrantedTTL/4+2 {
		return &SilentLeaderError{string(leaders[0].Value), time.Now().Add(-time.Duration(silence) * time.Second)}
	}
	return nil
}

// SilentLeaderError says that the leader has stopped, and that its lease has yet to run out.
type SilentLeaderError struct {
	Server    string
	RenewedAt time.Time
}

func (e *SilentLeaderError) Error() string {
	return fmt.Sprintf("the server on %s has stopped renewing its lease", e.Server)
}
