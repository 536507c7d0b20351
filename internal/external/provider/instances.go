package provider

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
)

// Instances returns the instances of ids. What the reply leaves unknown stays as it was last.
func (r Reply) Instances(ids []string, last map[string]inventory.Instance) map[string]inventory.Instance {
	instances := make(map[string]inventory.Instance, len(ids))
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
