package op

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

const undoNode = "undo-node"

// UndoNode takes from a Node all that an entry added. then is applied in the same write, so that
// a cordon which cluster.yml declares is not lifted even for a moment.
func UndoNode(node *corev1.Node, id cked.EntryID, then func(*corev1.Node)) cked.Operator {
	return nodeEditor(undoNode, "undo", node, func(n *corev1.Node) {
		if !marks.Undone(n, id) {
			marks.Undo(n)
			then(n)
		}
	})
}

// UnwindNode is UndoNode for an entry that stays queued: it leaves the mark.
func UnwindNode(node *corev1.Node, then func(*corev1.Node)) cked.Operator {
	return nodeEditor(undoNode, "undo-cordon", node, func(n *corev1.Node) {
		marks.Unwind(n)
		then(n)
	})
}

// UnfenceNode undoes FenceNode.
func UnfenceNode(node *corev1.Node) cked.Operator {
	return nodeEditor(undoNode, "undo-out-of-service", node, marks.Unfence)
}

// AdmitDaemons lets DaemonSets start their pods on a Node that stays cordoned.
func AdmitDaemons(node *corev1.Node) cked.Operator {
	return nodeEditor(undoNode, "undo-taint", node, marks.AdmitDaemons)
}

// CleanNode makes the edit by which an uninstall takes cked's traces from a Node.
func CleanNode(node *corev1.Node, clean func(*corev1.Node)) cked.Operator {
	return nodeEditor(undoNode, "uninstall", node, clean)
}
