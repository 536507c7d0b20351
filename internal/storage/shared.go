package storage

import (
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/storage/ckequeue"
)

// An entry of a queue that cked shares with CKE's client has two keys: the item, in CKE's form at
// CKE's key, and the whole entry beside it. cked writes both at once, and others only the item.

func isShared(queue cked.Queue) bool { return queue.SharedWithCKE() }

func wholeKey(id cked.EntryID) string { return numbered(queueKey(id.Queue, partWhole), id.Index) }

// applyShared takes in a change to either key.
func (im *image) applyShared(id cked.EntryID, key string, kv *mvccpb.KeyValue) {
	if im.shared[key] = kv; kv == nil {
		delete(im.shared, key)
	}
	itemKV, wholeKV := im.shared[entryKey(id)], im.shared[wholeKey(id)]
	delete(im.problems, entryKey(id))
	delete(im.problems, wholeKey(id))
	im.setEntry(id, nil)

	var item *ckequeue.Item
	var whole *cked.Entry
	var revision int64
	if itemKV != nil {
		item, revision = &ckequeue.Item{}, itemKV.ModRevision
		if err := decode(itemKV.Value, item); err != nil {
			im.report(entryKey(id), err)
			return
		}
	}
	// An item that is newer than the entry beside it only reuses that one's index.
	if wholeKV != nil && (itemKV == nil || itemKV.CreateRevision <= wholeKV.ModRevision) {
		whole, revision = &cked.Entry{}, max(revision, wholeKV.ModRevision)
		if err := decodeValid(append([]byte{}, wholeKV.Value...), whole, func(e *cked.Entry) error { return checkEntry(e, id) }); err != nil {
			im.report(wholeKey(id), err)
			return
		}
	}
	e, err := ckequeue.Merge(id, item, whole)
	if im.report(entryKey(id), err); e != nil {
		e.Revision = revision
		im.setEntry(id, e)
	}
}

func saveShared(e *cked.Entry) (write, error) {
	w, err := put(wholeKey(e.ID()), e)
	key, item := entryKey(e.ID()), ckequeue.Of(e)
	if err != nil || item == nil {
		w.ops = append(w.ops, clientv3.OpDelete(key))
		return w, err
	}
	second, err := put(key, item)
	if e.Status == cked.Cancelling {
		// It may be cancelling because someone deleted the item, which must not come back.
		exists := clientv3.Compare(clientv3.CreateRevision(key), ">", 0)
		second.ops = []clientv3.Op{clientv3.OpTxn([]clientv3.Cmp{exists}, second.ops, nil)}
	}
	w.size, w.ops = w.size+second.size, append(w.ops, second.ops...)
	return w, err
}

func sharedUnchanged(e *cked.Entry) []clientv3.Cmp {
	notAfter := func(key string) clientv3.Cmp { return clientv3.Compare(clientv3.ModRevision(key), "<", e.Revision+1) }
	if e.Status == cked.Cancelling || e.Status.Finished() {
		return []clientv3.Cmp{notAfter(entryKey(e.ID())), notAfter(wholeKey(e.ID()))}
	}
	return []clientv3.Cmp{unchanged(entryKey(e.ID()), e.Revision)}
}
