package provider

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/inventory"
)

// Verdicts judges the Nodes that the provider was asked about. last are the verdicts of the run
// before, or nil if that failed.
func (r Reply) Verdicts(nodes []*corev1.Node, last inventory.Verdicts) inventory.Verdicts {
	verdicts := make(inventory.Verdicts, len(nodes))
	for _, node := range nodes {
		id := node.Spec.ProviderID
		report := r.Reports[id]
		v := inventory.Verdict{Exists: report.Exists != nil && *report.Exists, Shutdown: report.Shutdown != nil && *report.Shutdown, Asked: node}
		if report.Exists != nil && !v.Exists {
			v.Absences = last[id].Absences + 1
		}
		verdicts[id] = v
	}
	return verdicts
}
