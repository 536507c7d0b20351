package declare

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/text/phrase"
)

// Changes says how after differs from before, one line a change: "+ label disk=ssd" for an
// addition, "~" for a new value, "-" for a removal. It leaves out cked's own note.
func Changes(before, after *corev1.Node) []string {
	taints := func(node *corev1.Node) map[string]string {
		m := map[string]string{}
		for _, t := range node.Spec.Taints {
			m[identity(t)] = t.ToString()
		}
		return m
	}
	pairs := func(values map[string]string) map[string]string {
		m := map[string]string{}
		for key, value := range values {
			m[key] = key + "=" + value
		}
		delete(m, AddedAnnotation)
		return m
	}
	changes := slices.Concat(
		phrase.Changes("label", pairs(before.Labels), pairs(after.Labels)),
		phrase.Changes("annotation", pairs(before.Annotations), pairs(after.Annotations)),
		phrase.Changes("taint", taints(before), taints(after)),
	)
	switch {
	case after.Spec.Unschedulable && !before.Spec.Unschedulable:
		changes = append(changes, "+ cordon")
	case before.Spec.Unschedulable && !after.Spec.Unschedulable:
		changes = append(changes, "- cordon")
	}
	return changes
}

// Same reports whether Apply changed nothing.
func Same(before, after *corev1.Node) bool {
	return maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations) &&
		slices.Equal(before.Spec.Taints, after.Spec.Taints) && before.Spec.Unschedulable == after.Spec.Unschedulable
}
