package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

// maxRecords is how many records are kept.
const maxRecords = 10_000

// Records returns the newest records, newest first, or all for a limit of 0, and the revision at
// which they were read. Unreadable ones are left out.
func (s *Store) Records(ctx context.Context, limit int) ([]*cked.Record, int64, error) {
	resp, err := s.txn(ctx, nil, newestRecords(limit))
	if err != nil {
		return nil, 0, err
	}
	return decodeRecords(resp.Responses[0].GetResponseRange().Kvs...), resp.Header.Revision, nil
}

func newestRecords(limit int) clientv3.Op {
	return clientv3.OpGet(prefixRecords, clientv3.WithPrefix(), clientv3.WithLimit(int64(limit)),
		clientv3.WithSort(clientv3.SortByKey, clientv3.SortDescend))
}

func decodeRecords(kvs ...*mvccpb.KeyValue) []*cked.Record {
	var records []*cked.Record
	for _, kv := range kvs {
		if r := new(cked.Record); decode(kv.Value, r) == nil && numbered(prefixRecords, r.ID) == string(kv.Key) {
			redactRecord(r)
			records = append(records, r)
		}
	}
	return records
}

// FollowRecords passes each change to a record after a revision to see, until ctx ends or
// something fails.
func (s *Store) FollowRecords(ctx context.Context, after int64, see func(*cked.Record) error) error {
	for {
		err := s.follow(ctx, prefixRecords, after, func(events []*clientv3.Event) error {
			for _, event := range events {
				after = event.Kv.ModRevision
				// A deletion has no value, and so gives no record.
				for _, r := range decodeRecords(event.Kv) {
					if err := see(r); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if !errors.Is(err, errSilent) {
			return err
		}
	}
}

// History writes the records of one leader.
type History struct {
	store     *Store
	leaderKey string
	counter   recordCounter
}

// recordCounter hands out the IDs of records. The leader and administrators share it, so each
// write of it compares the revision at which it was read.
type recordCounter struct{ next, revision int64 }

func (s *Store) readCounter(ctx context.Context) (recordCounter, error) {
	resp, err := s.txn(ctx, nil, newestRecords(1), clientv3.OpGet(keyNextRecord))
	if err != nil {
		return recordCounter{}, err
	}
	return counterOf(resp), nil
}

// counterOf takes the reply to a read of some records, and then of the counter.
func counterOf(resp *clientv3.TxnResponse) recordCounter {
	c := recordCounter{next: 1}
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		id, _ := numberOf(string(kv.Key), prefixRecords)
		c.next = max(c.next, id+1)
	}
	for _, kv := range resp.Responses[1].GetResponseRange().Kvs {
		// The keys of the records tell as much, so an unreadable counter is no loss.
		next, _ := decodeCount(kv.Value)
		c.next, c.revision = max(c.next, next), kv.ModRevision
	}
	return c
}

// commitRecords commits the writes that build returns. build takes the IDs of new records from
// nextID, and is called again if someone else has taken those first.
func (s *Store) commitRecords(ctx context.Context, leaderKey string, c *recordCounter, guards []clientv3.Cmp, build func(nextID func() int64) ([]write, error)) error {
	for {
		next, taken := c.next, false
		writes, err := build(func() int64 { next++; return next - 1 })
		if err != nil {
			return err
		}
		counter := putRaw(keyNextRecord, encodeCount(next))
		if oldest := next - maxRecords; oldest > 1 {
			counter.ops = append(counter.ops, clientv3.OpDelete(prefixRecords, clientv3.WithRange(numbered(prefixRecords, oldest))))
		}
		counter.done = func(revision int64) { *c, taken = recordCounter{next, revision}, true }
		err = s.commit(ctx, leaderKey, append(slices.Clone(guards), unchanged(keyNextRecord, c.revision)), append([]write{counter}, writes...))
		if taken || !errors.Is(err, cked.ErrChanged) {
			return err
		}
		fresh, err := s.readCounter(ctx)
		if err != nil {
			return err
		}
		if fresh.revision == c.revision {
			return cked.ErrChanged
		}
		*c = fresh
	}
}

// settingChange is a write of a setting, and what the history says of it.
type settingChange struct {
	state.Author
	// info must hold no secret.
	operation, info string
	guards          []clientv3.Cmp
}

// recordRoom is what a settingChange adds to the size of its request, at most.
const recordRoom = 8 << 10

// commitSetting makes a write and its record in one transaction.
func (s *Store) commitSetting(ctx context.Context, leaderKey string, change settingChange, w write) error {
	counter, err := s.readCounter(ctx)
	if err != nil {
		return err
	}
	return s.commitRecords(ctx, leaderKey, &counter, change.guards, func(nextID func() int64) ([]write, error) {
		r := cked.Record{
			ID: nextID(), Status: cked.RecordCompleted, Operation: change.operation, Command: cked.Command{Name: "store", Target: w.key},
			Targets: []string{}, Info: phrase.Clip(change.info), By: change.By, StartAt: change.At.UTC(), EndAt: change.At.UTC(),
		}
		record, err := put(numbered(prefixRecords, r.ID), r)
		return []write{w, record}, err
	})
}

// OpenHistory marks the records that earlier leaders left open as cancelled.
func (s *Store) OpenHistory(ctx context.Context, leaderKey string, now time.Time) (*History, error) {
	resp, err := s.txn(ctx, nil, newestRecords(0), clientv3.OpGet(keyNextRecord))
	if err != nil {
		return nil, err
	}
	h := &History{store: s, leaderKey: leaderKey, counter: counterOf(resp)}
	var orphans []*cked.Record
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		for _, r := range decodeRecords(kv) {
			if r.Status == cked.RecordNew || r.Status == cked.RecordRunning {
				r.Status, r.Error, r.EndAt = cked.RecordCancelled, "its leader stopped", now.UTC()
				orphans = append(orphans, r)
			}
		}
	}
	return h, h.Update(ctx, orphans...)
}

// Start is an operation that is about to run.
type Start struct {
	// Records are its own, and those of the operations that it carries. Each gets the next ID, unless
	// it has one that is still kept.
	Records []*cked.Record
	// Entry, if set, is what the operation was decided from.
	Entry *cked.Entry
	// Recorded is set by Begin. An operation without it must not run.
	Recorded bool
}

// Begin records operations, except those whose entry, or whose settings, have changed since basis.
// It is not safe for concurrent use.
func (h *History) Begin(ctx context.Context, basis *state.State, starts []*Start) error {
	fresh := map[*cked.Record]bool{}
	for _, start := range starts {
		for _, r := range start.Records {
			fresh[r] = r.ID == 0 || r.ID < h.counter.next-maxRecords/2
		}
	}
	err := h.store.commitRecords(ctx, h.leaderKey, &h.counter, guardsOf(basis, settingKeys()...), func(nextID func() int64) (writes []write, _ error) {
		for _, start := range starts {
			var w write
			for _, r := range start.Records {
				if fresh[r] {
					r.ID = nextID()
				}
				one, err := put(numbered(prefixRecords, r.ID), r)
				if err != nil {
					return nil, err
				}
				w.size, w.ops = w.size+one.size, append(w.ops, one.ops...)
			}
			if start.Entry != nil {
				w.guards = entryUnchanged(start.Entry)
			}
			w.done = func(int64) { start.Recorded = true }
			writes = append(writes, w)
		}
		return writes, nil
	})
	if errors.Is(err, cked.ErrChanged) {
		return nil
	}
	return err
}

// Update stores records again.
func (h *History) Update(ctx context.Context, records ...*cked.Record) error {
	var writes []write
	for _, r := range records {
		w, err := put(numbered(prefixRecords, r.ID), r)
		if err != nil {
			return err
		}
		writes = append(writes, w)
	}
	return h.store.commit(ctx, h.leaderKey, nil, writes)
}
