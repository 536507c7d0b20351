package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/model/live"
)

// whyPinned says what ties a pod to its own node for good, with the remedy, or returns "".
func (m *Model) whyPinned(p *mover) string {
	const pinned = "it is pinned to this node by "
	spec := p.tenant.spec
	if !p.mayNameNode && len(p.demand.volumes) == 0 {
		return ""
	}
	home := m.byName[p.tenant.pod.Node]
	if home == nil {
		return ""
	}
	if len(p.demand.volumes) > 0 {
		local := m.view.LocalVolumesOn(home.object)
		for _, v := range inheritedVolumes(m.view, p.tenant.pod) {
			if slices.Contains(local, v) && !m.reachedElsewhere(v, home) {
				return pinned + "the local volume " + v.Name + ", and can run on no other; move the data, or remove the pod from its workload"
			}
		}
	}
	const remedy = ", and can run on no other; change that rule, or remove the pod from its workload"
	if name, ok := spec.NodeSelector[corev1.LabelHostname]; ok && name == home.object.Labels[corev1.LabelHostname] {
		return pinned + "its node selector" + remedy
	}
	if namesOnly(requiredNodes(spec), home.object) {
		return pinned + "its node affinity" + remedy
	}
	return ""
}

func (m *Model) reachedElsewhere(v *live.Volume, home *node) bool {
	if namesOnly(v.Affinity, home.object) {
		return false
	}
	test := m.demands.test(nil, v.Affinity)
	return slices.ContainsFunc(m.nodes, func(n *node) bool { return n != home && !n.gone && test.passes(n) })
}

// namesOnly reports whether each term of a selector asks for one node, by its name or hostname.
func namesOnly(selector *corev1.NodeSelector, node *corev1.Node) bool {
	if selector == nil {
		return false
	}
	asks := func(requirements []corev1.NodeSelectorRequirement, key, value string) bool {
		return slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == key && r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{value})
		})
	}
	for _, term := range selector.NodeSelectorTerms {
		if !asks(term.MatchExpressions, corev1.LabelHostname, node.Labels[corev1.LabelHostname]) &&
			!asks(term.MatchFields, metav1.ObjectNameField, node.Name) {
			return false
		}
	}
	return len(selector.NodeSelectorTerms) > 0
}
