package op

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/work"
)

// UpdateEntry saves an entry whose new status rests on how the cache shows its Node, or on its
// absence if node is nil, once a fresh read has shown the same.
func UpdateEntry(next *cked.Entry, node *corev1.Node) cked.Operator {
	return newOperator("update-entry", next.Node, cked.Command{Name: "confirm-node", Target: next.Node},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			fresh, err := inf.Nodes().Get(ctx, next.Node)
			gone := apierrors.IsNotFound(err)
			if err != nil && !gone {
				return err
			}
			if gone != (node == nil) || !gone && (fresh.UID != node.UID || fresh.ResourceVersion != node.ResourceVersion) {
				return fmt.Errorf("the cache is behind on Node %s: %w", next.Node, work.ErrStale)
			}
			return inf.Entries().Save(ctx, leaderKey, next)
		})
}
