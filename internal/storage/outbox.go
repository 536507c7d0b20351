package storage

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/model/state"
)

// ErrBadOutbox says that the stored outbox cannot be read, however often that is tried.
var ErrBadOutbox = errors.New("the key " + keyOutbox + " is unreadable")

// Outbox reads the notifications' outbox. It is nil if there is none.
func (s *Store) Outbox(ctx context.Context) (*state.Outbox, error) {
	resp, err := s.txn(ctx, nil, clientv3.OpGet(keyOutbox))
	if err != nil {
		return nil, err
	}
	var outbox *state.Outbox
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		if err := decode(kv.Value, &outbox); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadOutbox, err)
		}
	}
	return outbox, nil
}

// SetOutbox stores the outbox, or deletes it if it is nil.
func (s *Store) SetOutbox(ctx context.Context, leaderKey string, outbox *state.Outbox) (err error) {
	w := remove(keyOutbox)
	if outbox != nil {
		if w, err = putFacts(keyOutbox, outbox); err != nil {
			return err
		}
	}
	// It does not go through commit, because then the next decision would wait to see this write.
	_, err = s.fenced(ctx, leaderKey, nil, w.ops...)
	return err
}
