package drain

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked/internal/model/live"
)

// extension is an admission webhook or an aggregated API, with the Ready pods that serve it.
type extension struct {
	live.Extension
	endpoints []*live.Pod
}

func extensionsOf(view *live.View) (found []*extension) {
	if len(view.Extensions) == 0 {
		return nil
	}
	byNamespace := map[string][]*extension{}
	for _, x := range view.Extensions {
		found = append(found, &extension{Extension: x})
		byNamespace[x.Service.Namespace] = append(byNamespace[x.Service.Namespace], found[len(found)-1])
	}
	for pod := range view.Pods.All() {
		for _, x := range byNamespace[pod.Namespace] {
			if serving(pod) && x.Selector.Matches(labels.Set(pod.Labels)) {
				x.endpoints = append(x.endpoints, pod)
			}
		}
	}
	for _, x := range found {
		slices.SortFunc(x.endpoints, func(a, b *live.Pod) int { return a.Compare(b.Key) })
	}
	return slices.DeleteFunc(found, func(x *extension) bool { return len(x.endpoints) == 0 })
}

// noteLostExtensions notes those whose endpoints all go. down holds the workloads that have an outage.
// Nothing keeps the pods of other owners up.
func (f *Forecaster) noteLostExtensions(absence Absence, down map[*live.Workload]bool) {
	view := f.d.r.View
	stays := func(pod *live.Pod) bool {
		w := view.WorkloadOf(pod)
		return absence.EntryOf(pod.Node) == nil || w != nil && !down[w]
	}
	for _, x := range f.extensions {
		if slices.ContainsFunc(x.endpoints, stays) || !absence.takesTogether(f.d, x.endpoints) {
			continue
		}
		kind, effect := HarmWebhook, "the API server will refuse the requests that it checks"
		if x.Kind == live.AggregatedAPI {
			kind, effect = HarmAggregatedAPI, "that API will be unavailable, which also holds up the deletion of namespaces"
		} else if x.FailsOpen {
			effect = "requests will pass it unchecked"
		}
		why := fmt.Sprintf("it is the last endpoint of %s %s, so %s", x.Kind, x.Name, effect)
		for _, pod := range x.endpoints {
			f.Harms.add(harmTo(view, pod, kind, why, "give Service "+x.Service.String()+" an endpoint on another node first"), why)
		}
	}
}
