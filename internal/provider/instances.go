package provider

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// shutdownTaint is the one that a cloud controller manager sets.
var shutdownTaint = cked.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule}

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
		a.Taints = append(a.Taints, shutdownTaint)
	}
	return a
}

// Instances returns the instances of ids. What the reply leaves unknown stays as it was last.
func (r Reply) Instances(ids []string, last map[string]Instance) map[string]Instance {
	instances := make(map[string]Instance, len(ids))
	for _, id := range ids {
		i, report := last[id], r.Reports[id]
		if report.InstanceType != nil {
			i.Type = *report.InstanceType
		}
		if report.Shutdown != nil {
			i.Shutdown = *report.Shutdown
		}
		if report.Labels != nil {
			i.Labels = report.Labels
		}
		if report.Taints != nil {
			i.Taints = nil
		}
		for _, text := range report.Taints {
			// Ask has dropped those that do not parse.
			taints, _ := cked.ParseTaints(string(text))
			i.Taints = append(i.Taints, taints...)
		}
		instances[id] = i
	}
	return instances
}
