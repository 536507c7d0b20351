package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/state"
)

// SetCluster replaces the cluster that basis held, whole or not at all. If someone has replaced it
// since, the error is cked.ErrChanged.
func (s *Store) SetCluster(ctx context.Context, by state.Author, basis *state.State, c *cked.Cluster) error {
	if err := CheckSettable(basis); err != nil {
		return err
	}
	return s.setCluster(ctx, "", by, basis, c)
}

// CheckSettable fails if something else would overwrite a cluster that an administrator stores.
func CheckSettable(st *state.State) error {
	if err := checkNoClusterFile(st); err != nil || !st.Sabakan.WritesCluster {
		return err
	}
	return ErrGenerated
}

func (s *Store) setCluster(ctx context.Context, leaderKey string, by state.Author, basis *state.State, c *cked.Cluster) error {
	w, err := replaceCluster(basis, c, maxRequest-recordRoom)
	if err != nil {
		return err
	}
	changes, err := clusterfile.CompareStored(basis, c)
	if err != nil {
		return err
	}
	return s.commitSetting(ctx, leaderKey, settingChange{by, "set-cluster", strings.Join(changes.Lines(), "; "), clusterUnchanged(basis)}, w)
}

// clusterUnchanged compares the cluster, and the settings that say who writes it.
func clusterUnchanged(basis *state.State) []clientv3.Cmp {
	return guardsOf(basis, append(generationKeys(), keyCluster, keyPolicy, keyClusterFile)...)
}

// replaceCluster returns a write that takes no more than room.
func replaceCluster(basis *state.State, c *cked.Cluster, room int) (write, error) {
	err := c.Validate()
	if err != nil {
		return write{}, err
	}
	// A list that no server has seen yet would otherwise leave no trace of whom it named.
	var trace write
	if listed := basis.EverListed(); len(listed) > len(basis.Listed) && basis.Halt() == nil {
		if trace, err = put(keyListed, listed); err != nil {
			return write{}, err
		}
	}
	w, err := putCluster(keyCluster, keyPolicy, c, min(compressAbove, room-trace.size))
	if err != nil {
		return write{}, err
	}
	w.size += trace.size
	w.ops = append(w.ops, clientv3.OpTxn(guardsOf(basis, keyListed), trace.ops, nil))
	if w.size > room {
		return write{}, fmt.Errorf("the cluster takes %d KiB even when compressed, and etcd takes %d; move what nodes share into node_rules", w.size>>10, room>>10)
	}
	return w, nil
}

// putCluster compresses the two values if they would take more than room.
func putCluster(clusterKey, policyKey string, c *cked.Cluster, room int) (write, error) {
	cluster, policy, err := clusterfile.Encode(c)
	if err != nil {
		return write{}, err
	}
	w, p := putRaw(clusterKey, string(cluster)), putRaw(policyKey, string(policy))
	if w.size+p.size > room {
		w, p = putRaw(clusterKey, compress(cluster)), putRaw(policyKey, compress(policy))
	}
	w.size, w.ops = w.size+p.size, append(w.ops, p.ops...)
	return w, nil
}

// SetConstraints replaces the constraints that basis held, or returns cked.ErrChanged.
func (s *Store) SetConstraints(ctx context.Context, by state.Author, basis *state.State, c cked.Constraints) error {
	if err := c.Validate(); err != nil {
		return err
	}
	w, err := put(keyConstraints, c)
	if err != nil {
		return err
	}
	return s.commitSetting(ctx, "", settingChange{by, "set-constraints", string(w.ops[0].ValueBytes()), guardsOf(basis, keyConstraints)}, w)
}

// Pause stops every queue. It replaces a pause that is there already.
func (s *Store) Pause(ctx context.Context, pause state.Pause) error {
	pause.At = pause.At.UTC()
	w, err := put(keyPause, pause)
	if err != nil {
		return err
	}
	return s.commitSetting(ctx, "", settingChange{Author: pause.Author, operation: "pause", info: pause.Reason}, w)
}

// Resume ends a pause. A queue that is disabled stays so.
func (s *Store) Resume(ctx context.Context, by state.Author) error {
	return s.commitSetting(ctx, "", settingChange{Author: by, operation: "resume"}, remove(keyPause))
}

// setDisabled sets the switch of a queue or an inventory.
func (s *Store) setDisabled(ctx context.Context, by state.Author, what, key string, disabled bool) error {
	verb := "enable-"
	if disabled {
		verb = "disable-"
	}
	return s.commitSetting(ctx, "", settingChange{Author: by, operation: verb + what}, putRaw(key, strconv.FormatBool(disabled)))
}

// Bind ties unbound state to the cluster whose kube-system namespace has this UID, and gives it its ID.
func (s *Store) Bind(ctx context.Context, leaderKey string, uid types.UID) error {
	id := strings.ToLower(rand.Text()[:16])
	writes := []write{putRaw(keyClusterUID, string(uid)), putRaw(keyStateID, id), putRaw(keyFormat, encodeCount(formatVersion))}
	for i := range writes {
		writes[i].guards = []clientv3.Cmp{unchanged(writes[i].key, 0)}
	}
	if err := s.commit(ctx, leaderKey, nil, writes); err != nil && !errors.Is(err, cked.ErrChanged) {
		return err
	}
	return s.CheckBinding(ctx, uid)
}

// CheckBinding refuses state that is bound to another cluster than the one with this UID.
func (s *Store) CheckBinding(ctx context.Context, uid types.UID) error {
	st, err := s.read(ctx, clientv3.OpGet(keyClusterUID))
	if err != nil || st.ClusterUID == "" || st.ClusterUID == uid {
		return err
	}
	return fmt.Errorf("%w: it holds the state of another cluster, whose kube-system has the UID %s, not %s; "+
		"check --kubeconfig and --context, or give this cluster its own --data-dir or prefix", ErrRefused, st.ClusterUID, uid)
}
