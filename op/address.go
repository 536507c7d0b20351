package op

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/roster"
)

// confirmAddress makes sure, by fresh reads, that the address which a hook or command is about to get
// leads to the entry's machine and to no other. node is its Node as just read, or nil if it has none.
func confirmAddress(ctx context.Context, inf cked.Infrastructure, e *cked.Entry, node *corev1.Node) error {
	address, err := roster.CommandAddress(e)
	if err != nil {
		return err
	}
	if node != nil && e.Machine.Runs(node) && !roster.Reports(node, address) {
		return fmt.Errorf("the Node %s no longer has the address %s: %w", e.Node, address, work.ErrStale)
	}
	return confirmSoleHolder(ctx, inf, e, address)
}

func confirmSoleHolder(ctx context.Context, inf cked.Infrastructure, e *cked.Entry, address string) error {
	holders, err := inf.Nodes().WithAddress(ctx, address)
	if err != nil {
		return err
	}
	if err := roster.CheckSoleHolder(e, address, holders); err != nil {
		return fmt.Errorf("%w: %w", err, work.ErrStale)
	}
	return nil
}
