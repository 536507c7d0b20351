package dashboard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
)

const (
	// linger is how long etcd is followed after the last look.
	linger      = 30 * time.Second
	rereadEvery = 5 * time.Minute
	keptRecords = 2000
)

// feed follows etcd for as long as someone looks. read is for one goroutine at a time.
type feed struct {
	ctx   context.Context
	store *storage.Store
	watch *watch
	// idle ends the watch and drops the last reading.
	idle *time.Timer
	last atomic.Pointer[stored]
}

// stored is what etcd held at some time.
type stored struct {
	state   *state.State
	records []*cked.Record
	at      time.Time
}

// watch is one spell of following.
type watch struct {
	ctx    context.Context
	mirror *storage.Mirror

	mu sync.Mutex
	// records are the latest, newest first.
	records []*cked.Record
}

// read returns what etcd holds. If outage says that it does not answer, that is what it last held.
func (f *feed) read(outage error) (*stored, error) {
	if f.idle != nil {
		f.idle.Reset(linger)
	}
	if last := f.last.Load(); outage != nil && last != nil {
		return last, nil
	} else if outage != nil {
		return nil, errors.New("etcd has to answer before there is anything to show")
	}
	if f.watch == nil || f.watch.ctx.Err() != nil {
		if err := f.follow(); err != nil {
			return nil, err
		}
	}
	w := f.watch
	// The mirror waits for the server's own writes, which never arrive if etcd has just stopped.
	ctx, cancel := context.WithTimeoutCause(w.ctx, contact.Timeout, errors.New("etcd has stopped sending its changes"))
	defer cancel()
	st, err := w.mirror.State(ctx)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	fresh := &stored{st, slices.Clone(w.records), time.Now()}
	f.last.Store(fresh)
	return fresh, nil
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
	if f.idle != nil {
		f.idle.Stop()
	}
	f.idle = time.AfterFunc(linger, func() {
		stop()
		f.last.Store(nil)
	})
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
