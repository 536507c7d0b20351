package marks

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// Shows reports whether a Node has a trigger's sign, and not because cked put it there for an entry.
func Shows(node *corev1.Node, sign cked.Sign) bool {
	in := func(set map[string]string) bool {
		value, ok := set[sign.Key]
		return ok && sign.Matches(sign.Key, value) && !anyOurs(node, trueAnnotation(sign.Key)...)
	}
	switch sign.Kind {
	case cked.LabelSign:
		return in(node.Labels)
	case cked.AnnotationSign:
		return in(node.Annotations)
	case cked.TaintSign:
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return sign.Matches(t.Key, t.Value) && (sign.Effect == "" || sign.Effect == t.Effect) && !ourTaint(node, t)
		})
	default:
		c := condition(node, corev1.NodeConditionType(sign.Key))
		return c != nil && string(c.Status) == sign.Value && c.Reason != conditionReason
	}
}

func ourTaint(node *corev1.Node, t corev1.Taint) bool {
	// Kubernetes adds this one after a cordon, and takes a moment to remove it after the uncordon.
	if t.Key == corev1.TaintNodeUnschedulable {
		return !cordon.present(node) || cordon.ours(node)
	}
	return taint(t).ours(node)
}
