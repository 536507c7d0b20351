package op

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
)

// UpdateNode applies a Node's declared attributes. A new NoExecute taint goes on only if every pod
// that it would delete is in unprotected, and is still as it was when it was judged.
func UpdateNode(node *corev1.Node, apply func(*corev1.Node), unprotected map[types.UID]*live.Pod) cked.Operator {
	return newOperator("update-node", node.Name, cked.Command{Name: "apply-attributes", Target: node.Name},
		func(ctx context.Context, inf cked.Infrastructure, _ string) error {
			return editNode(ctx, inf, node, func(n *corev1.Node) error {
				before := live.Editable(n)
				apply(n)
				return checkVictims(ctx, inf, n.Name, declare.Evicting(before, n), unprotected)
			})
		})
}

// ForgetEvacuation takes away the note of the replicas that were moved ahead of a taint.
func ForgetEvacuation(node *corev1.Node) cked.Operator {
	return nodeEditor("update-node", "forget-evacuation", node, func(n *corev1.Node) { delete(n.Annotations, marks.EvacuationAnnotation) })
}

func checkVictims(ctx context.Context, inf cked.Infrastructure, node string, taints []corev1.Taint, unprotected map[types.UID]*live.Pod) error {
	if len(taints) == 0 {
		return nil
	}
	pods, err := inf.Pods().OnNode(ctx, node)
	for i := range pods {
		pod := live.PodOf(&pods[i])
		if known := unprotected[pod.UID]; !pod.Running() || known != nil && judgedAlike(known, pod) {
			continue
		}
		for _, taint := range taints {
			if !pod.Outlasts(taint) {
				return fmt.Errorf("the taint %s would delete pod %s: %w", taint.ToString(), pod.Key, work.ErrStale)
			}
		}
	}
	return err
}

// judgedAlike reports whether a pod is unchanged in all that can come to protect it.
func judgedAlike(cached, fresh *live.Pod) bool {
	return cached.Owner == fresh.Owner && maps.Equal(cached.Labels, fresh.Labels) && maps.Equal(cached.Annotations, fresh.Annotations)
}
