package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/state"
)

// runTTL is for how many seconds the others go on with the nodes of a run that was killed.
const runTTL = 10

func (im *image) applyRun(key string, value []byte) {
	id, ok := strings.CutPrefix(key, prefixRuns)
	if !ok {
		return
	}
	var run *state.Run
	im.report(key, decodeValid(value, &run, nil))
	// Earlier snapshots share the map.
	runs := map[string]state.Run{}
	maps.Copy(runs, im.Runs)
	if delete(runs, id); run != nil {
		runs[id] = *run
	}
	im.Runs = runs
}

// Registration keeps a one-command run in the state. It is not safe for concurrent use.
type Registration struct {
	store *Store
	run   state.Run
	lease clientv3.LeaseID
	// stored says that the run, as it is now, has been stored under that lease.
	stored bool
}

// Register returns the registration of a run. Nothing is stored until Keep or Stop.
func (s *Store) Register(run state.Run) *Registration { return &Registration{store: s, run: run} }

// Keep stores the run, and stores it again whenever its lease is lost, until ctx ends.
func (r *Registration) Keep(ctx context.Context) {
	for ctx.Err() == nil {
		// Whoever waits for the entries reports an etcd that fails.
		_ = r.renew(ctx)
		_ = delay.For(ctx, retryPause)
	}
}

// Stop has the leader stop the run's work, and returns once it has.
func (r *Registration) Stop(ctx context.Context) error {
	r.run.Stopping, r.stored = true, false
	for {
		resp, err := r.store.txn(ctx, nil, clientv3.OpGet(r.key()))
		deleted := r.stored && err == nil && len(resp.Responses[0].GetResponseRange().Kvs) == 0
		// The key also goes with its lease. If that still lives, it was the leader who deleted it.
		if err := r.renew(ctx); err == nil && deleted {
			return nil
		}
		if delay.For(ctx, retryPause/4) != nil {
			return context.Cause(ctx)
		}
	}
}

// Close removes the run. If etcd cannot be reached, the lease runs out by itself.
func (r *Registration) Close() {
	if r.lease != 0 {
		r.store.revoke(r.lease)
	}
}

func (r *Registration) key() string { return fmt.Sprintf("%s%x", prefixRuns, r.lease) }

func (r *Registration) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.store.config.Timeout)
	defer cancel()
	if r.lease == 0 {
		grant, err := r.store.client.Grant(ctx, runTTL)
		if err != nil {
			return r.store.explain(ctx, err)
		}
		r.lease = grant.ID
	} else if _, err := r.store.client.KeepAliveOnce(ctx, r.lease); err != nil {
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			r.lease, r.stored = 0, false
		}
		return err
	}
	if r.stored {
		return nil
	}
	w, err := put(r.key(), r.run, clientv3.WithLease(r.lease))
	if err == nil {
		_, err = r.store.txn(ctx, nil, w.ops...)
	}
	r.stored = err == nil
	return err
}

func (s *Store) revoke(lease clientv3.LeaseID) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = s.client.Revoke(ctx, lease)
}
