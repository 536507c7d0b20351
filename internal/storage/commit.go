package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// Commit writes a change that was worked out from basis. leaderKey is empty for an administrator.
//
// If the settings have changed since basis, or someone has made an entry while this change makes
// one too, nothing is written. If an entry has changed, it alone is left out. Either way the error
// is cked.ErrChanged. Keys that basis found unreadable are left as they are. If an entry's change of
// status is illegal, nothing is written.
func (s *Store) Commit(ctx context.Context, leaderKey string, basis *state.State, change state.Change) error {
	guards := guardsOf(basis, settingKeys()...)
	var writes []write
	var errs []error
	unreadable := func(key string) bool {
		return slices.ContainsFunc(basis.Problems, func(p state.Problem) bool { return p.Key == key })
	}
	add := func(w write, err error) {
		errs = append(errs, err)
		if !unreadable(w.key) {
			writes = append(writes, w)
		}
	}

	if leaderKey != "" && len(change.Entries) > 0 {
		// Budgets are counted from basis, so each such change must have seen the one before it,
		// even one that took effect but was reported as failed.
		guards = append(guards, guardsOf(basis, keyTurn)...)
		add(putRaw(keyTurn, ""), nil)
	}
	next := map[cked.Queue]int64{}
	for _, e := range change.Entries {
		if e.Index >= basis.NextIndex[e.Queue] {
			next[e.Queue] = max(next[e.Queue], e.Index+1)
		}
	}
	for _, queue := range queues {
		if len(next) > 0 {
			guards = append(guards, guardsOf(basis, queueKey(queue, partNextIndex))...)
		}
		if next[queue] > 0 {
			add(putRaw(queueKey(queue, partNextIndex), encodeCount(next[queue])), nil)
		}
	}
	ended := map[cked.EntryID]bool{}
	for _, e := range change.Entries {
		// If basis has another revision of the entry, it does not show what this write replaces.
		if stored := basis.Entry(e.ID()); stored != nil && stored.Revision == e.Revision {
			errs = append(errs, stored.CheckStatus(e.Status))
		}
		w, err := saveEntry(e)
		if progress, changed := change.Progress[e.ID()]; changed && progress == nil && !unreadable(progressKey(e.ID())) {
			// An entry that ends takes in the waits of its progress, which must stay if it is left out.
			w.ops, ended[e.ID()] = append(w.ops, remove(progressKey(e.ID())).ops...), true
		}
		add(w, err)
	}
	for _, e := range change.Expired {
		w := remove(entryKey(e.ID()))
		if isShared(e.Queue) {
			w = remove(wholeKey(e.ID()))
		}
		w.guards = entryUnchanged(e)
		add(w, nil)
	}
	for node, causes := range change.Causes {
		add(saveCauses(node, causes))
	}
	for _, r := range change.Rollouts {
		add(saveRollout(r))
	}
	for _, r := range change.ExpiredRollouts {
		add(removeRollout(r), nil)
	}
	for id, progress := range change.Progress {
		if progress != nil {
			add(putFacts(progressKey(id), progress))
		} else if !ended[id] {
			add(remove(progressKey(id)), nil)
		}
	}
	for _, id := range change.Stopped {
		add(remove(prefixRuns+id), nil)
	}
	if change.Listed != nil {
		add(put(keyListed, change.Listed))
	}
	if change.Notices != nil {
		add(put(keyNotices, change.Notices))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return s.commit(ctx, leaderKey, guards, writes)
}

func guardsOf(basis *state.State, keys ...string) []clientv3.Cmp {
	var guards []clientv3.Cmp
	for _, key := range keys {
		guards = append(guards, unchanged(key, basis.Revisions[key]))
	}
	return guards
}

// write is a change to one key, and to those that go with it, under guards of its own.
type write struct {
	key    string
	size   int
	guards []clientv3.Cmp
	ops    []clientv3.Op
	// done, if set, is told the revision at which the write took effect.
	done func(revision int64)
}

func putRaw(key, value string, options ...clientv3.OpOption) write {
	const overhead = 200
	return write{key: key, size: len(value) + overhead, ops: []clientv3.Op{clientv3.OpPut(key, value, options...)}}
}

func put[T any](key string, value T, options ...clientv3.OpOption) (write, error) {
	encoded, err := encode(value)
	if err != nil {
		err = fmt.Errorf("encoding %s: %w", key, err)
	}
	return putRaw(key, encoded, options...), err
}

func remove(key string) write {
	return write{key: key, ops: []clientv3.Op{clientv3.OpDelete(key)}}
}

// fanOut is the number of operations at each level of a nested transaction. etcd allows 128 along
// any path from the top, so nesting lets one transaction carry fanOut² writes.
const fanOut = 40

// commit applies writes in order, in as few transactions as etcd's limits allow. Each of them
// compares guards, but for those on keys that an earlier one has written.
func (s *Store) commit(ctx context.Context, leaderKey string, guards []clientv3.Cmp, writes []write) error {
	var outcome error
	for len(writes) > 0 {
		n, size := 1, writes[0].size
		for n < min(len(writes), fanOut*fanOut) && size+writes[n].size <= maxRequest {
			n, size = n+1, size+writes[n].size
		}
		all, err := s.commitOnce(ctx, leaderKey, guards, writes[:n])
		if err != nil {
			return err
		}
		if !all {
			outcome = cked.ErrChanged
		}
		guards = slices.DeleteFunc(guards, func(guard clientv3.Cmp) bool {
			return slices.ContainsFunc(writes[:n], func(w write) bool { return w.key == string(guard.KeyBytes()) })
		})
		writes = writes[n:]
	}
	return outcome
}

// commitOnce reports whether every write passed its own guards.
func (s *Store) commitOnce(ctx context.Context, leaderKey string, guards []clientv3.Cmp, writes []write) (all bool, err error) {
	var groups []clientv3.Op
	for group := range slices.Chunk(writes, fanOut) {
		var ops []clientv3.Op
		for _, w := range group {
			ops = append(ops, clientv3.OpTxn(w.guards, w.ops, nil))
		}
		groups = append(groups, clientv3.OpTxn(nil, ops, nil))
	}
	resp, err := s.fenced(ctx, leaderKey, guards, groups...)
	if err != nil {
		return false, err
	}
	if !resp.Succeeded {
		return false, cked.ErrChanged
	}
	all = true
	for i, w := range writes {
		result := resp.Responses[i/fanOut].GetResponseTxn().Responses[i%fanOut].GetResponseTxn()
		if all = all && result.Succeeded; !result.Succeeded {
			continue
		}
		// Deleting nothing makes no revision, so there would be no event to wait for.
		if first := result.Responses[0]; first.GetResponsePut() != nil || first.GetResponseDeleteRange().Deleted > 0 {
			s.wrote(resp.Header.Revision)
		}
		if w.done != nil {
			w.done(resp.Header.Revision)
		}
	}
	return all, nil
}

func (s *Store) wrote(revision int64) {
	for {
		if last := s.written.Load(); last >= revision || s.written.CompareAndSwap(last, revision) {
			return
		}
	}
}
