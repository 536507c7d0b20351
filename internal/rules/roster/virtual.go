package roster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Virtual reports whether a Node stands for no machine, as those of Fargate and virtual-kubelet do.
// A cluster may have one for each pod, so they count toward no share.
func Virtual(node *corev1.Node) bool {
	return node.Labels["eks.amazonaws.com/compute-type"] == "fargate" || node.Labels["type"] == "virtual-kubelet" ||
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "virtual-kubelet.io/provider" })
}

// Size returns the number that a share is taken of: the managed Nodes that are not virtual.
func (r *Roster) Size() (size int) {
	for _, node := range r.Managed {
		if !Virtual(node) {
			size++
		}
	}
	return size
}
