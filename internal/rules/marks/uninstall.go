package marks

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// Bears reports whether a Node has anything that an entry has put there.
func Bears(node *corev1.Node) bool {
	return node.Annotations[EntryAnnotation] != "" || !Undone(node, cked.EntryID{})
}

// OutForMaintenance reports whether a Node's marks say that a reboot or repair has got past its
// drain, so that the machine may be down or broken.
func OutForMaintenance(node *corev1.Node) bool {
	returns := strings.Contains(node.Annotations[EntryAnnotation], "/")
	return returns && cordon.ours(node) && cordon.present(node) && (ourCondition(node, drained) || condition(node, planned) == nil)
}

// DropAdoptions removes the word that was left for the entries of a state, or of all if that is empty.
func DropAdoptions(node *corev1.Node, state cked.StateID) {
	setAdopted(node, slices.DeleteFunc(adopted(node), func(item string) bool { return state == "" || strings.HasPrefix(item, adoptedItem(state, "")) }))
}
