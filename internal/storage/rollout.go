package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
)

func (im *image) applyRollout(key string, value []byte) {
	name, ok := strings.CutPrefix(key, prefixRollouts)
	if !ok {
		return
	}
	var r *cked.Rollout
	im.report(key, decodeValid(value, &r, func(r **cked.Rollout) error {
		if *r == nil || (*r).Name != name {
			return errors.New("its name is not that of its key")
		}
		return (*r).Validate()
	}))
	// The slice is replaced, as earlier states share it.
	im.Rollouts = slices.DeleteFunc(slices.Clone(im.Rollouts), func(old *cked.Rollout) bool { return old.Name == name })
	if r != nil {
		r.Revision = im.seen[key]
		im.Rollouts = append(im.Rollouts, r)
		slices.SortFunc(im.Rollouts, func(a, b *cked.Rollout) int {
			return cmp.Or(a.Template.RequestedAt.Compare(b.Template.RequestedAt), cmp.Compare(a.Name, b.Name))
		})
	}
}

func saveRollout(r *cked.Rollout) (write, error) {
	w, err := put(prefixRollouts+r.Name, r)
	w.guards = []clientv3.Cmp{unchanged(w.key, r.Revision)}
	return w, err
}

func removeRollout(r *cked.Rollout) write {
	w := remove(prefixRollouts + r.Name)
	w.guards = []clientv3.Cmp{unchanged(w.key, r.Revision)}
	return w
}

// SaveRollout stores a person's new or changed rollout. If the stored one is not at its Revision, the
// error is cked.ErrChanged.
func (s *Store) SaveRollout(ctx context.Context, r *cked.Rollout) error {
	w, err := saveRollout(r)
	if err != nil {
		return err
	}
	w.ops = append(w.ops, clientv3.OpPut(keyRolloutTurn, ""))
	return s.commit(ctx, "", nil, []write{w})
}
