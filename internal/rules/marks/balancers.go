package marks

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	excludeLabel = corev1.LabelNodeExcludeBalancers
	excludeValue = "cked"
)

// falseValues are those of the label with which Kubernetes keeps a Node in its load balancers.
var falseValues = []string{"false", "False", "FALSE", "f", "F", "0"}

// noTraffic has a mark for each of those, so that a label that said "false" says so again afterwards.
// The mark for a label that was absent comes last, and so has the last word when they are lifted.
var noTraffic = func() (marks []mark) {
	for _, value := range falseValues {
		marks = append(marks, mark{
			name:    excludeLabel + "=" + value,
			present: func(n *corev1.Node) bool { return n.Labels[excludeLabel] != value },
			set: func(n *corev1.Node, on bool) {
				if n.Labels[excludeLabel] = excludeValue; !on {
					n.Labels[excludeLabel] = value
				}
			},
		})
	}
	return append(marks, label(excludeLabel, excludeValue))
}()

// Exclude takes a Node out of load balancers.
func Exclude(node *corev1.Node) { put(node, noTraffic...) }

// Excluded reports whether Exclude has nothing to do.
func Excluded(node *corev1.Node) bool {
	value, labelled := node.Labels[excludeLabel]
	return labelled && !slices.Contains(falseValues, value)
}
