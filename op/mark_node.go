package op

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

const markNode = "mark-node"

// MarkNode ties a Node to its entry, and asks the scheduler to prefer other nodes.
func MarkNode(node *corev1.Node, id cked.EntryID, owner marks.Owner, now time.Time) *NodeEdit {
	return nodeEditor(markNode, "mark", node, func(n *corev1.Node) { marks.Mark(n, id, owner, now) })
}

// TieNode is MarkNode without the condition, which takes a request of its own.
func TieNode(node *corev1.Node, id cked.EntryID, owner marks.Owner) *NodeEdit {
	return nodeEditor(markNode, "mark", node, func(n *corev1.Node) { marks.Tie(n, id, owner) })
}

// ShowBlockers says in a Node's condition what its entry needs. No decision depends on that, so it is
// no operator, and leaves no record.
func ShowBlockers(ctx context.Context, inf cked.Infrastructure, node *corev1.Node, id cked.EntryID, blockers []cked.Blocker) error {
	return editNode(ctx, inf, node, func(n *corev1.Node) error {
		if marks.BelongTo(n, id) {
			marks.SetBlockers(n, blockers)
		}
		return nil
	})
}

// StampNode names the owner of marks that have none.
func StampNode(node *corev1.Node, id cked.EntryID, owner marks.Owner) cked.Operator {
	return nodeEditor(markNode, "stamp-owner", node, func(n *corev1.Node) {
		if marks.BelongTo(n, id) {
			marks.Stamp(n, owner)
		}
	})
}

// AdoptNode gives the marks of another state to an entry.
func AdoptNode(node *corev1.Node, id cked.EntryID, owner marks.Owner) cked.Operator {
	return nodeEditor(markNode, "adopt", node, func(n *corev1.Node) { marks.Adopt(n, id, owner) })
}

// AcknowledgeAdoption removes the word that another state has taken over the marks of an entry.
func AcknowledgeAdoption(node *corev1.Node, state cked.StateID, id cked.EntryID) cked.Operator {
	return nodeEditor(markNode, "acknowledge-adoption", node, func(n *corev1.Node) { marks.AcknowledgeAdoption(n, state, id) })
}
