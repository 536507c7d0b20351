package inventory

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// ShutdownTaint is the one that a cloud controller manager sets.
var ShutdownTaint = cked.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule}

// Instance is the provider's last word on each attribute of an instance. It outlives a leader, and
// so is no proof of anything.
type Instance struct {
	Type     string            `json:"instance_type,omitempty"`
	Shutdown bool              `json:"shutdown,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Taints   []cked.Taint      `json:"taints,omitempty"`
}

// Attributes returns what the instance's Node is to have.
func (i Instance) Attributes() cked.Attributes {
	a := cked.Attributes{Labels: map[string]string{}, Taints: slices.Clone(i.Taints)}
	maps.Copy(a.Labels, i.Labels)
	if i.Type != "" {
		a.Labels[corev1.LabelInstanceTypeStable] = i.Type
	}
	if i.Shutdown {
		a.Taints = append(a.Taints, ShutdownTaint)
	}
	return a
}

// Verdict is what one reply says of the machine behind a Node.
type Verdict struct {
	// Exists is false for an instance that is gone or unknown.
	Exists bool

	// Absences counts the replies in a row that say that it does not exist.
	Absences int
	Shutdown bool
	// Asked is the Node as it was when the provider was asked.
	Asked *corev1.Node
}

// Verdicts are by provider ID. That of an unknown instance is the zero Verdict.
type Verdicts map[string]Verdict

// Gone reports whether the instance behind a Node that is not Ready no longer exists. One reply
// is not enough: a cloud's list of instances may lag.
func (v Verdict) Gone(node *corev1.Node) bool { return v.Absences >= 2 && v.covers(node) }

// Off reports whether the machine behind a Node that is not Ready is shut down or gone.
func (v Verdict) Off(node *corev1.Node) bool { return v.Shutdown && v.covers(node) || v.Gone(node) }

// covers reports whether the Node has been down ever since the provider was asked.
func (v Verdict) covers(node *corev1.Node) bool {
	return v.Asked.UID == node.UID && cked.NotReadySpellOf(v.Asked).Holds(node)
}
