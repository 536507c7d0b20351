package storage

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/cked/cked/internal/delay"
)

const (
	// checkWatchEvery is how often a watch is compared with etcd's revision.
	checkWatchEvery = 2 * time.Second
	// longestWatchLag is how long it may take to reach that revision.
	longestWatchLag = 3 * time.Second
)

var (
	errSilent  = errors.New("a watch has stopped sending changes, as it does when a proxy keeps it open and forwards nothing")
	errRewound = errors.New("its revision has gone back, as it does after a restore")
)

// follow passes the changes under a prefix after a revision to see, until ctx ends or something fails.
// It fails with errSilent if etcd answers reads and the watch leaves changes out.
func (s *Store) follow(ctx context.Context, prefix string, after int64, see func([]*clientv3.Event) error) error {
	// The watches of one watcher share a stream, so the next watch would be as silent as the last.
	stream := clientv3.NewWatcher(s.client)
	defer func() { _ = stream.Close() }()
	w := &guardedWatch{store: s, stream: stream, prefix: prefix}
	w.reached.Store(after)

	var guarding sync.WaitGroup
	defer guarding.Wait()
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	guarding.Go(func() { stop(w.guard(watching)) })

	for resp := range namespace.NewWatcher(stream, s.config.Prefix).Watch(watching, prefix, clientv3.WithPrefix(), clientv3.WithRev(after+1)) {
		if err := resp.Err(); err != nil && watching.Err() == nil {
			return s.explain(ctx, err)
		}
		if resp.IsProgressNotify() {
			w.reached.Store(resp.Header.Revision)
		}
		if n := len(resp.Events); n > 0 {
			w.reached.Store(resp.Events[n-1].Kv.ModRevision)
			if err := see(resp.Events); err != nil {
				return err
			}
		}
	}
	if ctx.Err() != nil || watching.Err() == nil {
		return ctx.Err()
	}
	return s.explain(ctx, context.Cause(watching))
}

// guardedWatch is what tells a watch that is silent from one that has nothing to say.
type guardedWatch struct {
	store  *Store
	stream clientv3.Watcher
	prefix string
	// reached is the revision up to which the watch has sent everything.
	reached atomic.Int64
}

// guard returns when the watch is found wanting, or ctx ends. An etcd that does not answer says nothing of it.
func (w *guardedWatch) guard(ctx context.Context) error {
	var verified int64
	for delay.For(ctx, checkWatchEvery) == nil {
		reached := max(verified, w.reached.Load())
		resp, err := w.store.txn(ctx, nil, clientv3.OpGet(keyFormat))
		if err != nil || resp.Header.Revision == reached {
			continue
		}
		due := resp.Header.Revision
		if due < reached {
			return errRewound
		}
		// Other keys move the revision too. A request that fails is one that gets no answer.
		_ = w.stream.RequestProgress(ctx)
		if delay.For(ctx, longestWatchLag) != nil || w.reached.Load() > reached {
			continue
		}
		// etcd's gRPC proxy never reports progress, so only the keys can tell.
		switch changed, err := w.changedSince(ctx, reached); {
		case changed:
			return errSilent
		case err == nil:
			verified = due
		}
	}
	return nil
}

// changedSince reports whether a watched key may have been written or deleted after a revision.
func (w *guardedWatch) changedSince(ctx context.Context, revision int64) (bool, error) {
	unwritten := clientv3.Compare(clientv3.ModRevision(w.prefix), "<", revision+1).WithPrefix()
	resp, err := w.store.txn(ctx, []clientv3.Cmp{unwritten},
		clientv3.OpGet(w.prefix, clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithRev(revision)),
		clientv3.OpGet(w.prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err != nil {
		return errors.Is(err, rpctypes.ErrCompacted), err
	}
	return !resp.Succeeded || resp.Responses[0].GetResponseRange().Count != resp.Responses[1].GetResponseRange().Count, nil
}
