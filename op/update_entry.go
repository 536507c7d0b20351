package op

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// UpdateEntry saves an entry whose new status rests on how the cache shows its Node, or on its
// absence if node is nil, once a fresh read has shown the same.
func UpdateEntry(next *cked.Entry, node *corev1.Node) cked.Operator {
	return newOperator("update-entry", next.Node, cked.Command{Name: "confirm-node", Target: next.Node},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			if _, err := confirmNode(ctx, inf, next.Node, node, sameVersion); err != nil {
				return err
			}
			return inf.Entries().Save(ctx, leaderKey, next)
		})
}

func sameVersion(cached, fresh *corev1.Node) bool {
	return fresh.UID == cached.UID && fresh.ResourceVersion == cached.ResourceVersion
}
