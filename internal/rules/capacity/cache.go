package capacity

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

// Cache carries what one model has read of a view to the next, which then reads only the nodes that
// have changed. It changes no answer. The zero value is ready for use.
type Cache struct{ kept *cluster }

// Model is New. The cache's earlier models must not be used any more.
func (c *Cache) Model(view *live.View, leaving func(node string) bool) *Model {
	return &Model{view: view, leaving: leaving, cache: c}
}

// clusterOf returns the cluster as a view has it, with nothing left of the last model's moves.
func (c *Cache) clusterOf(view *live.View) *cluster {
	if c.kept == nil || c.kept.topology.view != view || !c.kept.follow(view) {
		c.kept = newCluster(view, view.AllNodes())
	}
	return c.kept
}

// cluster is all that a model works out from the view alone.
type cluster struct {
	seen live.Revision
	// changesLeft is how many more nodes it may follow. Its tables keep a row for every workload that
	// has come and gone, so it is made afresh now and then.
	changesLeft int

	// nodes has those that are gone too. order lists the indexes of the others, emptiest first.
	nodes  []*node
	order  []int32
	byName map[string]*node
	// typical is what the average node offers.
	typical live.Resources

	demands  demands
	topology topology
	kinds    map[kindKey]*kind

	// seats is the room that the call under way has taken, in order.
	seats []seat
	// These are kept only to save allocations.
	movers  []mover
	waiting []*mover
	bounds  bounds
}

// changesPerNode sets changesLeft.
const changesPerNode = 30

func newCluster(view *live.View, all []*corev1.Node) *cluster {
	c := &cluster{
		seen: view.Revision(), changesLeft: changesPerNode * len(all),
		nodes: make([]*node, len(all)), order: make([]int32, len(all)), byName: make(map[string]*node, len(all)),
		demands: newDemands(len(all)), kinds: map[kindKey]*kind{},
	}
	c.topology = newTopology(view, c.nodes, c.byName)
	store, records := make([]node, len(all)), make([]record, len(all))
	for i, object := range all {
		n := &store[i]
		n.index, n.record = int32(i), &records[i]
		n.read(object, view)
		c.nodes[i], c.order[i], c.byName[object.Name] = n, n.index, n
	}
	for _, n := range c.nodes {
		for _, pod := range view.PickyPodsOn(n.object.Name) {
			c.topology.house(pod, n, 1)
		}
	}
	return c
}

// follow undoes the last model's moves, and catches up with the view. If it returns false, the cluster
// is of no more use.
func (c *cluster) follow(view *live.View) bool {
	names, known := view.ChangedSince(c.seen)
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	c.seen, c.changesLeft = view.Revision(), c.changesLeft-len(names)
	if !known || c.changesLeft < 0 {
		return false
	}
	c.topology.rewind()
	for _, name := range names {
		switch n, object := c.byName[name], view.Node(name); {
		case n == nil && object == nil:
		case n == nil || object != nil && !c.sameDomains(n.object, object):
			return false
		default:
			c.update(n, object, view)
		}
	}
	return true
}

// sameDomains reports whether two versions of a Node agree in the labels that the tables are laid out by.
func (c *cluster) sameDomains(a, b *corev1.Node) bool {
	for label := range c.topology.partitions {
		before, had := a.Labels[label]
		if after, has := b.Labels[label]; had != has || before != after {
			return false
		}
	}
	return a.Labels[corev1.LabelOSStable] == b.Labels[corev1.LabelOSStable]
}

// update reads a node again. object is nil if it is gone.
func (c *cluster) update(n *node, object *corev1.Node, view *live.View) {
	// Whether a pod counts for a spread depends on its Node, so all are counted again when that changes.
	var kept []*live.Pod
	if object == n.object {
		kept = slices.DeleteFunc(slices.Clone(view.PodsOn(object.Name)), func(pod *live.Pod) bool { return !slices.Contains(n.residents, pod) })
	}
	count := func(delta int) {
		for _, pod := range n.residents {
			if !slices.Contains(kept, pod) && pod.HoldsRoom() {
				c.topology.house(pod, n, delta)
			}
		}
		c.topology.include(n, delta)
	}
	count(-1)
	if object == nil {
		delete(c.byName, n.object.Name)
		c.order = slices.DeleteFunc(c.order, func(i int32) bool { return i == n.index })
		*n.record = record{gone: true, object: n.object}
		*n = node{index: n.index, standing: standing{closed: retiring}, record: n.record}
		return
	}
	if !maps.Equal(n.object.Labels, object.Labels) {
		for _, test := range c.demands.tests {
			test.verdicts[n.index] = untested
		}
	}
	n.read(object, view)
	count(1)
}

// open gives back all room, and returns the leaving nodes that still take pods.
func (c *cluster) open(view *live.View, leaving func(node string) bool) (queued []*node) {
	for _, d := range c.demands.all {
		d.asked, d.open, d.refused = 0, d.open[:0], d.refused[:0]
	}
	c.typical = live.Resources{}
	for _, n := range c.nodes {
		if n.gone {
			continue
		}
		n.open(view, leaving(n.name))
		c.typical.MilliCPU += n.milliCPU / int64(len(c.order))
		c.typical.Memory += n.memory / int64(len(c.order))
		if n.queued {
			queued = append(queued, n)
		}
	}
	spare := make([]float64, len(c.nodes))
	for _, n := range c.nodes {
		spare[n.index] = c.size(&n.free)
	}
	// The scheduler, too, prefers the emptiest node.
	slices.SortFunc(c.order, func(a, b int32) int { return cmp.Or(cmp.Compare(spare[b], spare[a]), int(a-b)) })
	return queued
}

// size weighs CPU against memory by what a typical node has of each.
func (c *cluster) size(r *live.Resources) float64 {
	return float64(r.MilliCPU)/float64(c.typical.MilliCPU+1) + float64(r.Memory)/float64(c.typical.Memory+1)
}
