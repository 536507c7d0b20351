package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/state"
)

func checkNoClusterFile(st *state.State) error {
	if st.ClusterFile == nil {
		return nil
	}
	return fmt.Errorf("the cluster is kept in step with the file %s, so nothing was changed; edit that file, or start the server without --cluster-file", st.ClusterFile)
}

// SetClusterFile says which file the leader follows. It is nil for none.
func (s *Store) SetClusterFile(ctx context.Context, leaderKey string, file *state.ClusterFile) (err error) {
	w := remove(keyClusterFile)
	if file != nil {
		if w, err = put(keyClusterFile, file); err != nil {
			return err
		}
	}
	return s.commit(ctx, leaderKey, nil, []write{w})
}

// ApplyClusterFile is SetCluster for the leader's file, which nobody has confirmed. It writes nothing
// if that is stored already. A refusal says what is wrong with the file, and err what is wrong with etcd.
func (s *Store) ApplyClusterFile(ctx context.Context, leaderKey string, by state.Author, basis *state.State, c *cked.Cluster) (refusal, err error) {
	if basis.Sabakan.WritesCluster {
		return errors.New("sabakan writes the cluster; run `ckecli sabakan disable`, or start the server without --cluster-file"), nil
	}
	changes, refusal := clusterfile.CompareStored(basis, c)
	if refusal != nil || len(changes.Lines()) == 0 && basis.Declared && !basis.ClusterUnreadable() {
		return refusal, nil
	}
	if doubt := changes.Doubt(basis, c); doubt != "" {
		return errors.New(doubt + "; make its other changes first, and drop those nodes once they are stored"), nil
	}
	if _, refusal := replaceCluster(basis, c, maxRequest-recordRoom); refusal != nil {
		return refusal, nil
	}
	return nil, s.setCluster(ctx, leaderKey, by, basis, c)
}
