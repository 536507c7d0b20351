package provider

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// Verdict is what one reply says of the machine behind a Node.
type Verdict struct {
	// Exists is false for an instance that is gone or unknown.
	Exists bool

	// absences counts the replies in a row that say that it does not exist.
	absences int
	shutdown bool
	// asked is the Node as it was when the provider was asked.
	asked *corev1.Node
}

// Verdicts are by provider ID. That of an unknown instance is the zero Verdict.
type Verdicts map[string]Verdict

// Verdicts judges the Nodes that the provider was asked about. last are the verdicts of the run
// before, or nil if that failed.
func (r Reply) Verdicts(nodes []*corev1.Node, last Verdicts) Verdicts {
	verdicts := make(Verdicts, len(nodes))
	for _, node := range nodes {
		id := node.Spec.ProviderID
		report := r.Reports[id]
		v := Verdict{Exists: report.Exists != nil && *report.Exists, shutdown: report.Shutdown != nil && *report.Shutdown, asked: node}
		if report.Exists != nil && !v.Exists {
			v.absences = last[id].absences + 1
		}
		verdicts[id] = v
	}
	return verdicts
}

// Gone reports whether the instance behind a Node that is not Ready no longer exists. One reply
// is not enough: a cloud's list of instances may lag.
func (v Verdict) Gone(node *corev1.Node) bool { return v.absences >= 2 && v.covers(node) }

// Off reports whether the machine behind a Node that is not Ready is shut down or gone.
func (v Verdict) Off(node *corev1.Node) bool { return v.shutdown && v.covers(node) || v.Gone(node) }

// covers reports whether the Node has been down ever since the provider was asked.
func (v Verdict) covers(node *corev1.Node) bool {
	return v.asked.UID == node.UID && cked.NotReadySpellOf(v.asked).Holds(node)
}
