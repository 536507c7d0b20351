package storage

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/model/state"
)

// SetClaim stores what the state remembers of its claim on the cluster.
func (s *Store) SetClaim(ctx context.Context, leaderKey string, claim state.Claim) error {
	w, err := put(keyClaim, claim)
	if err != nil {
		return err
	}
	return s.commit(ctx, leaderKey, []clientv3.Cmp{unchanged(keyImport, 0)}, []write{w})
}
