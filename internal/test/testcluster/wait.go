package testcluster

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// patience is how long a wait lasts when its context sets no deadline. Only a failure waits it out.
const patience = 90 * time.Second

// Poll calls check until it returns nil. If time runs out first, the error says what was awaited and what check last said.
func Poll(ctx context.Context, what string, check func() error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last: %w", what, ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// Eventually is Poll for tests: it ends the test if check never returns nil.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	// Not t.Context, which has ended by the time that cleanups run.
	if err := Poll(context.Background(), what, check); err != nil {
		t.Fatal(err)
	}
}
