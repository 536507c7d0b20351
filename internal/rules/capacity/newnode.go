package capacity

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

// FitsNewNode reports whether one of this model's misfits would fit on a node that an autoscaler made
// in the likeness of the pod's own. It leaves the model as it was.
func (m *Model) FitsNewNode(misfit Misfit) bool {
	home := m.byName[misfit.Pod.Node]
	if misfit.Pinned || home == nil {
		return false
	}
	// The model's own demands remember their verdicts by node, and the new one is none of those.
	pod, demands := misfit.Pod, newDemands(1)
	if demands.withVolumes(m.view, pod, m.osOf(pod)).refusal(m.likeness(home)) != nil {
		return false
	}
	s := m.shapeOf(m.tenantOf(pod, home))
	if !s.topological() {
		return true
	}
	undo := m.replay(misfit.shortfall)
	defer undo()
	for _, b := range m.appendBounds(nil, s, pod, home, misfit.shortfall.moving) {
		// The new node is a domain of its own by hostname, and in the old one's by any other label.
		d, pods := b.domainOf[home.index], 0
		if !namesNode(home.object, b.label) {
			pods = b.in(d)
		}
		if d == nowhere && b.labelled || pods > b.most || pods < b.least && !m.hasCompany(misfit, s, home) {
			return false
		}
	}
	return true
}

// hasCompany reports whether a pod that a misfit seeks would come to the new node too.
func (m *Model) hasCompany(misfit Misfit, s *shape, home *node) bool {
	sought := func(pod *live.Pod) bool {
		return s.seeks[0].selects(m.view, pod.Namespace, pod.Labels)
	}
	return slices.ContainsFunc(home.residents, func(pod *live.Pod) bool { return onEveryNode(pod) && sought(pod) }) ||
		!sought(misfit.Pod) && slices.ContainsFunc(misfit.shortfall.misfits, sought)
}

func onEveryNode(pod *live.Pod) bool {
	return pod.Running() && (pod.Mirror || pod.Owner.Is("apps", "DaemonSet"))
}

// namesNode reports whether a label holds the node's own name, as those of some storage drivers do.
func namesNode(node *corev1.Node, label string) bool {
	return label == corev1.LabelHostname || node.Labels[label] == node.Name
}

// likeness returns a node like another, as it would be when new.
func (m *Model) likeness(old *node) *node {
	// No selector can ask for this name, as it is not a valid one.
	const name = "(new)"
	object := *old.object
	object.Name, object.Labels = name, maps.Clone(object.Labels)
	for label := range object.Labels {
		if namesNode(old.object, label) {
			object.Labels[label] = name
		}
	}
	object.Spec.Taints = slices.DeleteFunc(slices.Clone(object.Spec.Taints), func(t corev1.Taint) bool {
		return strings.HasPrefix(t.Key, "cked/") || strings.HasPrefix(t.Key, "node.kubernetes.io/") || announcesDrain(t)
	})
	n := &node{record: &record{}}
	n.read(&object, m.view)
	n.open(m.view, false)
	n.attached = old.attached.emptied()
	for _, t := range m.tenantsOn(old) {
		if onEveryNode(t.pod) {
			n.take(t)
		}
	}
	return n
}
