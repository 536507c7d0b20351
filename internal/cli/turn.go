package cli

import (
	"context"
	"time"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/storage/embedded"
)

// askForTurn is how often a run looks whether the program that does its work has gone.
const askForTurn = 200 * time.Millisecond

// turn is a run's right to run its engine.
type turn struct {
	store *storage.Store
	// dataDir is set for an embedded etcd. The turn is then that of whoever runs etcd, which is visit.
	dataDir string
	visit   *embedded.Visit
}

// await returns nil once no other program does the work. It gives way to a server.
func (t *turn) await(ctx context.Context) error {
	for t.visit == nil {
		if t.dataDir == "" {
			if candidates, err := t.store.Candidates(ctx); err == nil && candidates == 0 {
				return nil
			}
		} else if err := t.tryToHost(ctx); err != nil || t.visit != nil {
			return err
		}
		if err := delay.For(ctx, askForTurn); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) tryToHost(ctx context.Context) error {
	visit, err := embedded.Join(ctx, t.dataDir)
	if err != nil {
		return err
	}
	if visit.Hosts() {
		t.visit = visit
		t.store.Reconnect()
		return nil
	}
	visit.Leave()
	if visit.Served {
		// Should that server restart, it must find its directory free.
		<-ctx.Done()
	}
	return nil
}

func (t *turn) leave() {
	if t.visit != nil {
		t.visit.Leave()
	}
}
