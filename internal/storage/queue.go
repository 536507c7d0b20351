package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// applyQueue takes in a key if it is in the queue's folder.
func (im *image) applyQueue(queue cked.Queue, key string, value []byte, kv *mvccpb.KeyValue) {
	index, ok := numberOf(key, queueKey(queue, partEntries))
	if !ok && isShared(queue) {
		index, ok = numberOf(key, queueKey(queue, partWhole))
	}
	if ok {
		// An index is spent even if its entry is unreadable.
		im.NextIndex[queue] = max(im.NextIndex[queue], index+1)
		if id := (cked.EntryID{Queue: queue, Index: index}); isShared(queue) {
			im.applyShared(id, key, kv)
		} else {
			im.applyEntry(id, key, value)
		}
	}
	if index, ok := numberOf(key, queueKey(queue, partProgress)); ok {
		id := cked.EntryID{Queue: queue, Index: index}
		var progress *state.Progress
		im.report(key, decodeValid(value, &progress, nil))
		if delete(im.Progress, id); progress != nil {
			im.Progress[id] = *progress
		}
	}
	switch key {
	case queueKey(queue, partNextIndex):
		if value != nil {
			next, err := decodeCount(value)
			im.NextIndex[queue] = max(im.NextIndex[queue], next)
			im.halt(key, deleteIt, err)
		}
	case queueKey(queue, partDisabled):
		var err error
		im.Paused[queue], err = decodeFlag(value)
		im.halt(key, "enable or disable the queue with ckecli", err)
	}
}

func (im *image) applyEntry(id cked.EntryID, key string, value []byte) {
	var e *cked.Entry
	im.report(key, decodeValid(value, &e, func(e **cked.Entry) error { return checkEntry(*e, id) }))
	if e != nil {
		e.Revision = im.seen[key]
	}
	im.setEntry(id, e)
}

// setEntry adds, replaces or, given nil, removes an entry.
func (im *image) setEntry(id cked.EntryID, e *cked.Entry) {
	switch i, found := im.Find(id); {
	case e != nil && found:
		im.Entries[i] = e
	case e != nil:
		im.Entries = slices.Insert(im.Entries, i, e)
	case found:
		im.Entries = slices.Delete(im.Entries, i, i+1)
	}
}

func checkEntry(e *cked.Entry, id cked.EntryID) error {
	if e == nil || e.ID() != id {
		return errors.New("its queue and index are not those of its key")
	}
	switch started := e.Status == cked.Draining || e.Status == e.Queue.StatusAfterDrain() || e.Status == cked.Returning && e.Maintenance != nil; {
	case e.Node == "" || e.Machine.UID == "" && !isShared(e.Queue):
		return errors.New("it names no node, or no UID")
	case e.Queue == cked.Repairs && (e.Repair == nil || e.Repair.Step < 0):
		return errors.New("it names no repair")
	case (e.Queue == cked.Maintenances) != (e.Maintenance != nil):
		return errors.New("only a maintenance has a maintenance order, and each needs one")
	case !started && !slices.Contains([]cked.Status{cked.Held, cked.Queued, cked.Done, cked.Cancelling, cked.Cancelled}, e.Status):
		return fmt.Errorf("%q is not a status", e.Status)
	case e.Attempt == nil && e.Result == "" && started:
		return fmt.Errorf("it is %s but was never admitted", e.Status)
	}
	return nil
}

// Get reads one entry.
func (s *Store) Get(ctx context.Context, id cked.EntryID) (*cked.Entry, error) {
	st, err := s.read(ctx, entryReads(id)...)
	if err != nil {
		return nil, err
	}
	if e := st.Entry(id); e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("entry %s is gone or unreadable: %w", id, cked.ErrChanged)
}

func entryReads(id cked.EntryID) []clientv3.Op {
	return []clientv3.Op{clientv3.OpGet(entryKey(id)), clientv3.OpGet(wholeKey(id))}
}

// Save stores an entry as cked.Entries describes.
func (s *Store) Save(ctx context.Context, leaderKey string, e *cked.Entry) error {
	w, err := saveEntry(e)
	if err != nil {
		return err
	}
	return s.commit(ctx, leaderKey, nil, []write{w})
}

// Amend lets an administrator change entries. edit gets a copy and reports whether it changed it;
// it is called again with the new value for each entry that the server changed meanwhile. Amend
// returns the entries that it saved. It stops at an illegal change of status.
func (s *Store) Amend(ctx context.Context, entries []*cked.Entry, edit func(*cked.Entry) bool) ([]*cked.Entry, error) {
	var saved []*cked.Entry
	for len(entries) > 0 {
		var writes []write
		waiting := map[cked.EntryID]bool{}
		for _, original := range entries {
			e := original.Clone()
			if !edit(e) {
				continue
			}
			if err := original.CheckStatus(e.Status); err != nil {
				return saved, err
			}
			w, err := saveEntry(e)
			if err != nil {
				return saved, err
			}
			waiting[e.ID()] = true
			w.done = func(revision int64) {
				e.Revision = revision
				delete(waiting, e.ID())
				saved = append(saved, e)
			}
			writes = append(writes, w)
		}
		if err := s.commit(ctx, "", nil, writes); !errors.Is(err, cked.ErrChanged) {
			return saved, err
		}
		st, err := s.Load(ctx)
		if err != nil {
			return saved, err
		}
		entries = slices.DeleteFunc(st.Entries, func(e *cked.Entry) bool { return !waiting[e.ID()] })
	}
	return saved, nil
}

func saveEntry(e *cked.Entry) (write, error) {
	save := saveShared
	if !isShared(e.Queue) {
		save = func(e *cked.Entry) (write, error) { return put(entryKey(e.ID()), e) }
	}
	w, err := save(e)
	w.guards = entryUnchanged(e)
	w.done = func(revision int64) { e.Revision = revision }
	return w, err
}

func entryUnchanged(e *cked.Entry) []clientv3.Cmp {
	if isShared(e.Queue) {
		return sharedUnchanged(e)
	}
	return []clientv3.Cmp{unchanged(entryKey(e.ID()), e.Revision)}
}

// SetPaused disables or enables a queue.
func (s *Store) SetPaused(ctx context.Context, by state.Author, queue cked.Queue, paused bool) error {
	return s.setDisabled(ctx, by, string(queue)+"-queue", queueKey(queue, partDisabled), paused)
}
