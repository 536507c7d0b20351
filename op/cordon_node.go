package op

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

const cordonNode = "cordon-node"

// CordonNode makes a Node unschedulable.
func CordonNode(node *corev1.Node) *NodeEdit {
	return nodeEditor(cordonNode, "cordon", node, marks.Cordon)
}

// KeepOut cordons and taints the Node of a retired machine that has come back.
func KeepOut(node *corev1.Node, id cked.EntryID, owner marks.Owner) cked.Operator {
	return nodeEditor(cordonNode, "keep-out", node, func(n *corev1.Node) { marks.KeepOut(n, id, owner) })
}
