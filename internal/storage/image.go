package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/state"
)

// Load reads the state at one revision.
func (s *Store) Load(ctx context.Context) (*state.State, error) {
	im := newImage()
	if err := s.refresh(ctx, im); err != nil {
		return nil, err
	}
	return im.snapshot()
}

// read returns the state that some keys alone make.
func (s *Store) read(ctx context.Context, gets ...clientv3.Op) (*state.State, error) {
	resp, err := s.txn(ctx, nil, gets...)
	if err != nil {
		return nil, err
	}
	im := newImage()
	im.replace(resp)
	return im.snapshot()
}

// everything reads all but the history.
func everything() []clientv3.Op {
	return []clientv3.Op{
		clientv3.OpGet("\x00", clientv3.WithRange(keyNextRecord)),
		clientv3.OpGet(clientv3.GetPrefixRangeEnd(prefixRecords), clientv3.WithFromKey()),
	}
}

func (s *Store) refresh(ctx context.Context, im *image) error {
	resp, err := s.txn(ctx, nil, everything()...)
	if err == nil {
		im.replace(resp)
	}
	return err
}

// image turns keys and values into a State, one change at a time.
type image struct {
	state.State
	// seen holds the revision of every key.
	seen     map[string]int64
	problems map[string]state.Problem
	refusals map[string]error
	leaders  map[string]*mvccpb.KeyValue
	// shared holds both keys of each reboot and repair.
	shared map[string]*mvccpb.KeyValue
	// cluster and policy are decoded together, once both changes of a transaction are in.
	cluster, policy []byte
	clusterChanged  bool
	// So are the two parts of sabakan's template.
	template, templatePolicy []byte
	templateChanged          bool
	polls                    map[state.Inventory]state.Poll
}

func newImage() *image {
	return &image{
		State: *state.New(), seen: map[string]int64{}, problems: map[string]state.Problem{},
		refusals: map[string]error{}, leaders: map[string]*mvccpb.KeyValue{}, shared: map[string]*mvccpb.KeyValue{},
		polls: map[state.Inventory]state.Poll{},
	}
}

// replace brings the image to the result of a read, decoding only what has changed.
func (im *image) replace(resp *clientv3.TxnResponse) {
	gone := maps.Clone(im.seen)
	for _, r := range resp.Responses {
		for _, kv := range r.GetResponseRange().Kvs {
			key := string(kv.Key)
			delete(gone, key)
			if im.seen[key] != kv.ModRevision {
				im.apply(key, kv)
			}
		}
	}
	for key := range gone {
		im.apply(key, nil)
	}
	im.Revision = resp.Header.Revision
}

// apply takes in the new value of a key, or nil if it was deleted.
func (im *image) apply(key string, kv *mvccpb.KeyValue) {
	var value []byte
	if kv == nil {
		delete(im.seen, key)
	} else {
		im.seen[key] = kv.ModRevision
		// An empty value is present, and so must not look like nil.
		value = append([]byte{}, kv.Value...)
	}
	delete(im.problems, key)
	switch key {
	case keyFormat:
		im.refusals[key] = checkFormat(value)
	case keyCKEVault, keyCKEVersion:
		im.refusals[key] = checkNotCKE(key, value)
	case keyImport:
		if im.refusals[key] = nil; value != nil {
			im.refusals[key] = errImporting
		}
	case keyClusterUID:
		im.ClusterUID = types.UID(value)
	case keyClaim:
		im.Claim = state.Claim{}
		im.report(key, decodeValid(value, &im.Claim, nil))
	case keyStateID:
		im.ID = cked.StateID(value)
	case keyCluster:
		im.cluster, im.clusterChanged = value, true
	case keyPolicy:
		im.policy, im.clusterChanged = value, true
	case keyConstraints:
		im.Constraints = cked.DefaultConstraints()
		im.halt(key, "store them again with `ckecli constraints set`", decodeValid(value, &im.Constraints, (*cked.Constraints).Validate))
	case keyPause:
		im.Pause = nil
		im.halt(key, "replace it with `ckecli pause` or `ckecli resume`", decodeValid(value, &im.Pause, nil))
	case keyClusterFile:
		im.ClusterFile = nil
		im.report(key, decodeValid(value, &im.ClusterFile, nil))
	case keyListed:
		im.Listed = nil
		im.halt(key, deleteIt, decodeValid(value, &im.Listed, nil))
	case keyNotices:
		im.Notices = nil
		im.report(key, decodeValid(value, &im.Notices, nil))
	case keyStatus:
		im.Status = nil
		im.report(key, decodeValid(value, &im.Status, nil))
	default:
		if strings.HasPrefix(key, prefixLeader) {
			im.applyLeader(key, kv)
		}
		for _, queue := range queues {
			im.applyQueue(queue, key, value, kv)
		}
		im.applyInventory(key, value)
		im.applyRollout(key, value)
		im.applyCauses(key, value)
		im.applyRun(key, value)
	}
}

func (im *image) applyLeader(key string, kv *mvccpb.KeyValue) {
	if im.leaders[key] = kv; kv == nil {
		delete(im.leaders, key)
	}
	im.Leader = ""
	if candidates := slices.Collect(maps.Values(im.leaders)); len(candidates) > 0 {
		first := slices.MinFunc(candidates, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(a.CreateRevision, b.CreateRevision) })
		im.Leader = string(first.Value)
	}
}

// decodeValid leaves into as it is unless the value is present and valid.
func decodeValid[T any](value []byte, into *T, validate func(*T) error) error {
	if value == nil {
		return nil
	}
	decoded := *into
	if err := decode(value, &decoded); err != nil {
		return err
	}
	if validate != nil {
		if err := validate(&decoded); err != nil {
			return err
		}
	}
	*into = decoded
	return nil
}

const deleteIt = "correct or delete the key with etcdctl"

func (im *image) report(key string, err error) {
	if err != nil {
		im.problems[key] = state.Problem{Key: key, Message: fmt.Sprintf("%.500s; %s", err, deleteIt)}
	}
}

func (im *image) halt(key, remedy string, err error) {
	if err != nil {
		im.problems[key] = state.Problem{Key: key, Message: fmt.Sprintf("%.500s; %s", err, remedy), Halts: true}
	}
}

func checkFormat(value []byte) error {
	if value == nil {
		return nil
	}
	if version, err := decodeCount(value); err != nil || version > formatVersion {
		return fmt.Errorf("%w: its %s is %.20q and this program reads up to %d; use a newer cked", ErrRefused, keyFormat, value, formatVersion)
	}
	return nil
}

func checkNotCKE(key string, value []byte) error {
	if value == nil {
		return nil
	}
	return fmt.Errorf("%w: a real CKE keeps its state under the same prefix (it has the key %q); set another prefix in the config file", ErrRefused, key)
}

func (im *image) decodeCluster() {
	im.clusterChanged = false
	im.Cluster, im.Declared = cked.DefaultCluster(), im.cluster != nil || im.policy != nil
	delete(im.problems, keyCluster)
	if !im.Declared {
		return
	}
	decoded, err := decodePair(im.cluster, im.policy, clusterfile.Decode)
	if im.halt(keyCluster, "store a valid file with `ckecli cluster set`", err); err == nil {
		im.Cluster = decoded
	}
}

// decodePair undoes putCluster.
func decodePair(cluster, policy []byte, decode func(cluster, policy []byte) (*cked.Cluster, error)) (*cked.Cluster, error) {
	cluster, clusterErr := expand(cluster)
	policy, policyErr := expand(policy)
	if err := errors.Join(clusterErr, policyErr); err != nil {
		return nil, err
	}
	return decode(cluster, policy)
}

// snapshot returns the image as a State that later changes leave alone.
func (im *image) snapshot() (*state.State, error) {
	for _, key := range slices.Sorted(maps.Keys(im.refusals)) {
		if err := im.refusals[key]; err != nil {
			return nil, err
		}
	}
	if im.clusterChanged {
		im.decodeCluster()
	}
	if im.templateChanged {
		im.decodeTemplate()
	}
	st := im.State
	st.Entries, st.Progress = slices.Clone(st.Entries), maps.Clone(st.Progress)
	st.Paused, st.NextIndex = maps.Clone(st.Paused), maps.Clone(st.NextIndex)
	st.Causes = maps.Clone(st.Causes)
	st.Problems = slices.SortedFunc(maps.Values(im.problems), func(a, b state.Problem) int { return cmp.Compare(a.Key, b.Key) })
	im.addInventories(&st)
	st.Revisions = map[string]int64{keyTurn: im.seen[keyTurn]}
	for _, key := range settingKeys() {
		st.Revisions[key] = im.seen[key]
	}
	for _, queue := range queues {
		key := queueKey(queue, partNextIndex)
		st.Revisions[key] = im.seen[key]
	}
	return &st, nil
}

// settingKeys are those whose change voids whatever was worked out before it.
func settingKeys() []string {
	keys := append(generationKeys(), keyCluster, keyPolicy, keyClusterFile, keyConstraints, keyPause, keyListed, keyImport, keyRolloutTurn,
		inventoryKey(state.AutoRepair, partDisabled))
	for _, queue := range queues {
		keys = append(keys, queueKey(queue, partDisabled))
	}
	return keys
}
