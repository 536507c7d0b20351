package live

import (
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// loads keeps sums over the pods that hold room, so that no decision has to visit them all.
type loads struct {
	byNode     map[string]*load
	byLabelSet *index[LabelSetID, Pod]
	picky      *index[string, Pod]
}

type load struct {
	pods     int
	requests Resources
}

// HoldsRoom reports whether the pod is bound and unfinished.
func (p *Pod) HoldsRoom() bool { return p.Node != "" && !p.Finished() && p.Spec != nil }

func newLoads(pods *Table[Pod]) loads {
	l := loads{
		byNode:     map[string]*load{},
		byLabelSet: newIndex(pods, func(p *Pod) []LabelSetID { return only(p.LabelSetID(), p.HoldsRoom()) }),
		picky: newIndex(pods, func(p *Pod) []string {
			return only(p.Node, p.HoldsRoom() && (len(p.HostPorts) > 0 || len(p.AntiAffinity()) > 0))
		}),
	}
	pods.indexes = append(pods.indexes, upkeep[Pod]{func(p *Pod) { l.count(p, 1) }, func(p *Pod) { l.count(p, -1) }})
	return l
}

func (l loads) count(p *Pod, delta int) {
	if !p.HoldsRoom() {
		return
	}
	sum := l.byNode[p.Node]
	if sum == nil {
		sum = &load{}
		l.byNode[p.Node] = sum
	}
	sum.requests.Add(&p.Requests, int64(delta))
	if sum.pods += delta; sum.pods == 0 {
		delete(l.byNode, p.Node)
	}
}

// ResourcesOn returns what a Node offers, and what is left of that beyond the requests of its unfinished pods.
func (v *View) ResourcesOn(node *corev1.Node) (allocatable, free Resources) {
	allocatable = resourcesOf(node.Status.Allocatable)
	free = allocatable
	free.Other = maps.Clone(free.Other)
	if sum := v.loads.byNode[node.Name]; sum != nil {
		free.Add(&sum.requests, -1)
	}
	return allocatable, free
}

// PickyPodsOn returns a node's unfinished pods that have a host port or a required anti-affinity.
func (v *View) PickyPodsOn(node string) []*Pod { return v.loads.picky.groups[node] }

// PodsByLabelSet yields the bound, unfinished pods, one label set at a time and in no order.
func (v *View) PodsByLabelSet() iter.Seq[[]*Pod] { return maps.Values(v.loads.byLabelSet.groups) }

// PodsWithLabelSet returns the bound, unfinished pods of one label set.
func (v *View) PodsWithLabelSet(id LabelSetID) []*Pod { return v.loads.byLabelSet.groups[id] }
