package dashboard

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
)

const (
	// linger is how long etcd is followed after the last look.
	linger      = 30 * time.Second
	rereadEvery = 5 * time.Minute
	keptRecords = 2000
)

// feed follows etcd for as long as someone looks. It is for one goroutine at a time.
type feed struct {
	ctx   context.Context
	store *storage.Store
	watch *watch
}

// watch is one spell of following.
type watch struct {
	ctx    context.Context
	idle   *time.Timer
	mirror *storage.Mirror

	mu sync.Mutex
	// records are the latest, newest first.
	records []*cked.Record
}

func (f *feed) read(ctx context.Context) (*state.State, []*cked.Record, error) {
	// A watch waits in silence for an etcd that is down, and the page would pass for live.
	if err := f.store.Ping(ctx); err != nil {
		return nil, nil, err
	}
	if f.watch == nil || f.watch.ctx.Err() != nil {
		if err := f.follow(); err != nil {
			return nil, nil, err
		}
	}
	w := f.watch
	w.idle.Reset(linger)
	// Not the viewer's context: the mirror of a watch that has ended would never catch up.
	st, err := w.mirror.State(w.ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	return st, slices.Clone(w.records), err
}

func (f *feed) follow() error {
	ctx, stop := context.WithCancel(f.ctx)
	records, revision, err := f.store.Records(ctx, keptRecords)
	w := &watch{ctx: ctx, records: records}
	if err == nil {
		w.mirror, err = f.store.Watch(ctx, rereadEvery)
	}
	if err != nil {
		stop()
		return err
	}
	w.idle = time.AfterFunc(linger, stop)
	go func() {
		// Whatever ends it, the next look starts afresh.
		defer stop()
		_ = f.store.FollowRecords(ctx, revision, w.keep)
	}()
	f.watch = w
	return nil
}

func (w *watch) keep(r *cked.Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	i, known := slices.BinarySearchFunc(w.records, r.ID, func(r *cked.Record, id int64) int { return cmp.Compare(id, r.ID) })
	if known {
		w.records[i] = r
	} else {
		w.records = slices.Insert(w.records, i, r)
		w.records = w.records[:min(len(w.records), keptRecords)]
	}
	return nil
}
