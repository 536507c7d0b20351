package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

// Backup holds the keys under a prefix and their values, but for the transient ones.
type Backup map[string]string

// backupFile is a Backup in JSON.
type backupFile struct {
	Kind   string            `json:"kind"`
	Values map[string]string `json:"values"`
	// Binary holds the values that are not text, such as compressed ones.
	Binary map[string][]byte `json:"binary,omitempty"`
}

const (
	backupKind = "cked-state"
	// firstKey sorts before all others.
	firstKey = "\x00"
)

// transient reports whether a key means nothing in another etcd. A poll names a revision of this
// one; without it, a server acts on no stored machine until sabakan has answered again.
func transient(key string) bool {
	_, part, _ := strings.Cut(key, "/")
	return key == keyStatus || key == keyImport || key == keyClusterFile || key == keyOutbox ||
		strings.HasPrefix(key, prefixLeader) || strings.HasPrefix(key, prefixRuns) || part == partPoll
}

// Export reads everything at one revision, unreadable values included.
func (s *Store) Export(ctx context.Context) (Backup, error) {
	resp, err := s.txn(ctx, nil, clientv3.OpGet(firstKey, clientv3.WithFromKey()))
	if err != nil {
		return nil, err
	}
	b, created := Backup{}, map[string]int64{}
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		key := string(kv.Key)
		created[key] = kv.CreateRevision
		switch {
		case key == keyImport:
			return nil, errImporting
		case transient(key):
		case created[leadOf(key)] > kv.ModRevision:
			// A newer item has reused this entry's index, which only their revisions show.
		default:
			b[key] = string(kv.Value)
		}
	}
	return b, nil
}

// leadOf returns the first of the keys that must be written in one transaction with key.
func leadOf(key string) string {
	for _, queue := range queues {
		if index, ok := numberOf(key, queueKey(queue, partWhole)); ok && isShared(queue) {
			return entryKey(cked.EntryID{Queue: queue, Index: index})
		}
	}
	return key
}

// Write writes a file for ReadBackup.
func (b Backup) Write(w io.Writer) error {
	file := backupFile{backupKind, map[string]string{}, map[string][]byte{}}
	for key, value := range b {
		if utf8.ValidString(value) {
			file.Values[key] = value
		} else {
			file.Binary[key] = []byte(value)
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file)
}

// ReadBackup reads a file that Write wrote. It does not judge the values.
func ReadBackup(data []byte) (Backup, error) {
	var file backupFile
	text, err := clusterfile.Text(data)
	if err == nil {
		err = bounded.Backup.DecodeJSON(text, &file)
	}
	if err == nil {
		// A misspelt section must not pass for an empty one.
		strict := json.NewDecoder(bytes.NewReader(text))
		strict.DisallowUnknownFields()
		err = strict.Decode(new(backupFile))
	}
	if err == nil && (file.Kind != backupKind || file.Values == nil) {
		err = fmt.Errorf("it lacks values, or the kind %q", backupKind)
	}
	if err != nil {
		return nil, fmt.Errorf("not a whole file from `ckecli state export`: %w", err)
	}
	b := Backup(file.Values)
	for key, value := range file.Binary {
		b[key] = string(value)
	}
	maps.DeleteFunc(b, func(key, _ string) bool { return transient(key) })
	return b, nil
}

// Disable makes a backup one of paused queues.
func (b Backup) Disable() {
	for _, queue := range queues {
		b[queueKey(queue, partDisabled)] = "true"
	}
}

// State returns what a server would find after an import, or an error with a line for each value
// that it could not use.
func (b Backup) State() (*state.State, error) {
	im := newImage()
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(b)) {
		kv := &mvccpb.KeyValue{Key: []byte(key), Value: []byte(b[key]), CreateRevision: 1, ModRevision: 1}
		switch im.apply(key, kv); {
		case key == "" || len(key)+len(kv.Value) > maxRequest:
			errs = append(errs, fmt.Errorf("%.80q: etcd takes no empty key, and no value above %d KiB", key, maxRequest>>10))
		case strings.HasPrefix(key, prefixRecords) && decodeRecords(kv) == nil:
			errs = append(errs, fmt.Errorf("%s: it is not the record of that number", key))
		}
	}
	st, err := im.snapshot()
	if err != nil {
		return nil, err
	}
	for _, p := range st.Problems {
		// The last clause is the remedy for a value in etcd.
		errs = append(errs, fmt.Errorf("%s: %s", p.Key, p.Message[:max(strings.LastIndex(p.Message, "; "), 0)]))
	}
	return st, bounded.Join(errs...)
}

// Import stores a valid backup under a prefix that holds no more than an idle server writes, or
// else only what an interrupted import has left.
//
// That can take many transactions. The first puts keyImport, which keeps every reader from using
// the state. The last deletes it and deposes the leader, whose idea of the history is stale.
func (s *Store) Import(ctx context.Context, b Backup) error {
	st, err := b.State()
	if err != nil {
		return err
	}
	replaced, err := s.read(ctx, clientv3.OpGet(keyStateID))
	if err != nil {
		return err
	}
	if b, err = b.flagImported(st, replaced.ID); err != nil {
		return err
	}
	begun, err := beginImport(ctx, s, st)
	for errors.Is(err, cked.ErrChanged) {
		begun, err = beginImport(ctx, s, st)
	}
	if err != nil {
		return err
	}
	end := remove(keyImport)
	end.ops = append(end.ops, clientv3.OpDelete(prefixLeader, clientv3.WithPrefix()))
	switch err := s.commit(ctx, "", []clientv3.Cmp{unchanged(keyImport, begun)}, append(b.writes(), end)); {
	case errors.Is(err, cked.ErrChanged):
		return errors.New("another import has begun, and has taken the place of this one")
	case err != nil:
		return fmt.Errorf("%w; no server uses a part of an import, so run it again", err)
	}
	return nil
}

// beginImport returns the revision of keyImport.
func beginImport(ctx context.Context, s *Store, incoming *state.State) (begun int64, err error) {
	resp, err := s.txn(ctx, nil, clientv3.OpGet(firstKey, clientv3.WithFromKey(), clientv3.WithKeysOnly()))
	if err != nil {
		return 0, err
	}
	var used []string
	interrupted := false
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		key := string(kv.Key)
		interrupted = interrupted || key == keyImport
		if !transient(key) && !slices.Contains([]string{keyFormat, keyClusterUID, keyStateID, keyClaim, keyNotices}, key) {
			used = append(used, key)
		}
	}
	if len(used) > 0 && !interrupted {
		return 0, fmt.Errorf("there is state here already (%s), and nothing was changed; import into an empty --data-dir or prefix", phrase.List(used))
	}
	if incoming.ClusterUID != "" && !interrupted {
		if err := s.CheckBinding(ctx, incoming.ClusterUID); err != nil {
			return 0, err
		}
	}
	w := putRaw(keyImport, "")
	w.ops = append(w.ops, clientv3.OpDelete(firstKey, clientv3.WithRange(keyImport)), clientv3.OpDelete(keyImport+firstKey, clientv3.WithFromKey()))
	w.done = func(revision int64) { begun = revision }
	asRead := clientv3.Compare(clientv3.ModRevision(firstKey), "<", resp.Header.Revision+1).WithRange(firstKey)
	err = s.commit(ctx, "", []clientv3.Cmp{asRead}, []write{w})
	return begun, err
}

func (b Backup) writes() []write {
	var writes []write
	at := map[string]int{}
	for _, key := range slices.Sorted(maps.Keys(b)) {
		w := putRaw(key, b[key])
		if i, ok := at[leadOf(key)]; ok {
			writes[i].size, writes[i].ops = writes[i].size+w.size, append(writes[i].ops, w.ops...)
		} else {
			at[key], writes = len(writes), append(writes, w)
		}
	}
	return writes
}
