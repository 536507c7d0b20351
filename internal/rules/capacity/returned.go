package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
)

// SupposeBack has a new model take some nodes that are out for maintenance to be in service again.
func (m *Model) SupposeBack(back func(node string) bool) { m.back = back }

func (m *Model) nodesOnceBack() []*corev1.Node {
	all := slices.Clone(m.view.AllNodes())
	for i, node := range all {
		if m.back(node.Name) {
			all[i] = inService(node)
		}
	}
	return all
}

func inService(node *corev1.Node) *corev1.Node {
	n := live.Editable(node)
	marks.Unwind(n)
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return n
}
