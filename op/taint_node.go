package op

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
)

const taintNode = "taint-node"

// Isolation says how far a Node is to be closed, beyond its cordon and taint.
type Isolation struct {
	// HasPods has the Node say that a drain is in progress.
	HasPods bool
	// Returns tells other tools to leave it alone.
	Returns bool
	// KeepsTraffic leaves it in the load balancers for now.
	KeepsTraffic bool
}

// TaintNode keeps new pods off a Node.
func TaintNode(node *corev1.Node, c Isolation, now time.Time) *NodeEdit {
	return nodeEditor(taintNode, "taint", node, func(n *corev1.Node) {
		marks.Taint(n)
		marks.Shield(n, c.Returns, now)
		if !c.KeepsTraffic {
			marks.Exclude(n)
		}
		if c.HasPods {
			marks.SetDrained(n, false, now)
		}
	})
}

// FenceNode has Kubernetes take the pods and volumes from a machine, if the proof that it is off
// still holds for the very version of the Node that gets the taint.
func FenceNode(node *corev1.Node, proof *cked.NotReadySpell) cked.Operator {
	return newOperator(taintNode, node.Name, cked.Command{Name: "out-of-service", Target: node.Name},
		func(ctx context.Context, inf cked.Infrastructure, _ string) error {
			return editNode(ctx, inf, node, func(n *corev1.Node) error {
				if !proof.Holds(n) {
					return fmt.Errorf("the Node %s shows signs of life: %w", n.Name, work.ErrStale)
				}
				marks.Fence(n)
				return nil
			})
		})
}
