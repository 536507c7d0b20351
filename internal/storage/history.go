package storage

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp := range s.client.Watch(ctx, prefixRecords, clientv3.WithPrefix(), clientv3.WithRev(after+1), clientv3.WithFilterDelete()) {
		if err := resp.Err(); err != nil {
			return s.explain(ctx, err)
		}
		for _, event := range resp.Events {
			for _, r := range decodeRecords(event.Kv) {
				if err := see(r); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

// History writes the records of one leader.
type History struct {
	store     *Store
	leaderKey string
	next      int64
}

// OpenHistory marks the records that earlier leaders left open as cancelled.
func (s *Store) OpenHistory(ctx context.Context, leaderKey string, now time.Time) (*History, error) {
	resp, err := s.txn(ctx, nil, newestRecords(0), clientv3.OpGet(keyNextRecord))
	if err != nil {
		return nil, err
	}
	h := &History{store: s, leaderKey: leaderKey, next: 1}
	for _, kv := range resp.Responses[1].GetResponseRange().Kvs {
		// The keys of the records tell as much, so an unreadable counter is no loss.
		next, _ := decodeCount(kv.Value)
		h.next = max(h.next, next)
	}
	var orphans []*cked.Record
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		id, _ := numberOf(string(kv.Key), prefixRecords)
		h.next = max(h.next, id+1)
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
	// Record gets the next ID, unless it has one that is still kept.
	Record *cked.Record
	// Entry, if set, is what the operation was decided from.
	Entry *cked.Entry
	// Recorded is set by Begin. An operation without it must not run.
	Recorded bool
}

// Begin records operations, except those whose entry, or whose settings, have changed since basis.
// It is not safe for concurrent use.
func (h *History) Begin(ctx context.Context, basis *state.State, starts []*Start) error {
	var writes []write
	for _, start := range starts {
		if start.Record.ID == 0 || start.Record.ID < h.next-maxRecords/2 {
			start.Record.ID = h.next
			h.next++
		}
		w, err := put(numbered(prefixRecords, start.Record.ID), start.Record)
		if err != nil {
			return err
		}
		if start.Entry != nil {
			w.guards = entryUnchanged(start.Entry)
		}
		w.done = func(int64) { start.Recorded = true }
		writes = append(writes, w)
	}
	counter := putRaw(keyNextRecord, encodeCount(h.next))
	if oldest := h.next - maxRecords; oldest > 1 {
		counter.ops = append(counter.ops, clientv3.OpDelete(prefixRecords, clientv3.WithRange(numbered(prefixRecords, oldest))))
	}
	err := h.store.commit(ctx, h.leaderKey, guardsOf(basis, settingKeys()...), append(writes, counter))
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
