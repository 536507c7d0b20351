package op

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

// MarkNode ties a Node to its entry, and asks the scheduler to prefer other nodes.
func MarkNode(node *corev1.Node, id cked.EntryID, now time.Time) cked.Operator {
	return nodeEditor("mark-node", "mark", node, func(n *corev1.Node) { marks.Mark(n, id, now) })
}
