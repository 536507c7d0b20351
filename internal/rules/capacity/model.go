// Package capacity says whether the pods of retiring nodes fit on the nodes that stay.
//
// It follows the scheduler's filters, does no I/O, and answers alike for the same calls on the same view.
package capacity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

// Model is the room on the nodes that stay. It is good only until its view changes, and is not safe
// for concurrent use.
type Model struct {
	view    *live.View
	leaving func(node string) bool
	back    func(node string) bool
	// alone says that no call takes room from the next.
	alone bool

	// nodes is nil until the model is first asked.
	nodes []*node
	// order lists their indexes, emptiest first.
	order  []int32
	byName map[string]*node
	// queued holds the leaving nodes that still took pods at first.
	queued []*node
	// typical is what the average node offers.
	typical live.Resources

	demands  demands
	topology topology
	shapes   map[shapeKey]*shape

	// reserved holds the calls of Reserve that left misfits.
	reserved []*shortfall
	// victims is nil until Preempts needs it.
	victims *victims

	// seats is the room that the call under way has taken, in order.
	seats []seat
	// movers and bounds are kept only to save allocations.
	movers []mover
	bounds bounds
}

// Misfit is a pod that no node would take.
type Misfit struct {
	Pod *live.Pod
	// Why counts the nodes by what rules them out, and ends with the remedy.
	Why string
	// Pinned says that it can only ever run on its own node. Why then names what ties it there.
	Pinned bool

	shortfall *shortfall
}

// New models a cluster. Nodes for which leaving is true, admitted or not, are never room.
// It does no work until Reserve or Place is called.
func New(view *live.View, leaving func(node string) bool) *Model {
	return &Model{view: view, leaving: leaving}
}

// Reserve takes room for those that fit of the pods that are still to move off an admitted node.
// It returns the others. The pods are the view's own.
func (m *Model) Reserve(node *corev1.Node, pods []*live.Pod) []Misfit {
	if m.alone {
		return m.Misfits(node, pods)
	}
	m.load()
	origin := m.byName[node.Name]
	m.admit(origin, pods)
	misfits := m.seatAll(origin, pods)
	if len(misfits) > 0 {
		m.reserved = append(m.reserved, misfits[0].shortfall)
	}
	m.commit(origin)
	return misfits
}

// Guests returns the pods for which room has been taken on a node.
func (m *Model) Guests(node string) []*live.Pod {
	m.load()
	return m.byName[node].guests
}

// Place takes room for the pods that would move off a candidate, which counts as admitted from then
// on. If any does not fit, it returns those and leaves the model as it was. A pod that is Pending
// already takes what room is left, and is never a misfit. The pods are the view's own.
func (m *Model) Place(node *corev1.Node, pods []*live.Pod) []Misfit {
	return m.place(node, pods, !m.alone)
}

// Misfits returns what Place would, and leaves the model as it was.
func (m *Model) Misfits(node *corev1.Node, pods []*live.Pod) []Misfit {
	return m.place(node, pods, false)
}

// JudgeEachAlone has Place and Reserve take no room from now on, so that one model can answer for
// many nodes that are never out together.
func (m *Model) JudgeEachAlone() { m.alone = true }

func (m *Model) place(node *corev1.Node, pods []*live.Pod, keep bool) []Misfit {
	m.load()
	origin := m.byName[node.Name]
	undo := m.admit(origin, pods)
	misfits := m.seatAll(origin, pods)
	if len(misfits) > 0 {
		misfits[0].shortfall.undone = slices.Clone(m.seats)
		slices.SortFunc(misfits, func(a, b Misfit) int { return a.Pod.Compare(b.Pod.Key) })
	}
	if len(misfits) > 0 || !keep {
		m.unseatAll()
		undo()
	}
	m.commit(origin)
	return misfits
}

// load reads the view, and takes room for the pods that the scheduler is about to bind.
func (m *Model) load() {
	if m.nodes != nil {
		return
	}
	all := m.view.AllNodes()
	m.nodes, m.byName = make([]*node, len(all)), make(map[string]*node, len(all))
	m.shapes = map[shapeKey]*shape{}
	m.demands = newDemands(len(all))
	m.topology = newTopology(m.view, m.nodes, m.byName)
	housed := 0
	store := make([]node, len(all))
	for i, object := range all {
		n := &store[i]
		if m.back != nil && m.back(object.Name) {
			object = inService(object)
		}
		n.init(int32(i), object, m.view, m.leaving(object.Name))
		m.nodes[i], m.byName[object.Name] = n, n
		m.typical.MilliCPU += object.Status.Allocatable.Cpu().MilliValue() / int64(len(all))
		m.typical.Memory += object.Status.Allocatable.Memory().Value() / int64(len(all))
		housed += len(n.residents)
		if n.queued {
			m.queued = append(m.queued, n)
		}
	}
	spare := make([]float64, len(all))
	for _, n := range m.nodes {
		for _, pod := range m.view.PickyPodsOn(n.object.Name) {
			n.ports = append(n.ports, pod.HostPorts...)
			m.topology.repel(pod, n, 1)
		}
		spare[n.index], m.order = m.size(&n.free), append(m.order, n.index)
	}
	// The scheduler, too, prefers the emptiest node.
	slices.SortFunc(m.order, func(a, b int32) int { return cmp.Or(cmp.Compare(spare[b], spare[a]), int(a-b)) })
	m.seatAll(nil, m.unbound(m.view.Pods.Len()-housed))
	m.commit(nil)
}

// unbound returns the pods that wait for the scheduler's first answer. They are among the given
// number that are on no known node.
func (m *Model) unbound(elsewhere int) []*live.Pod {
	var pods []*live.Pod
	for pod := range m.view.Pods.All() {
		if elsewhere == 0 {
			break
		}
		if pod.Node != "" {
			continue
		}
		elsewhere--
		// The view does not say which node a DaemonSet's pod is for.
		if pod.Running() && pod.Unschedulable == "" && !pod.Owner.Is("apps", "DaemonSet") {
			pods = append(pods, pod)
			m.topology.repellersOf(pod)
		}
	}
	slices.SortFunc(pods, func(a, b *live.Pod) int { return a.Compare(b.Key) })
	return pods
}

// size weighs CPU against memory by what a typical node has of each.
func (m *Model) size(r *live.Resources) float64 {
	return float64(r.MilliCPU)/float64(m.typical.MilliCPU+1) + float64(r.Memory)/float64(m.typical.Memory+1)
}

// admit cordons and taints a node, and takes away the pods that are to go. It returns how to undo that.
func (m *Model) admit(n *node, moving []*live.Pod) (undo func()) {
	if n == nil || n.admitted {
		return func() {}
	}
	before, after := n.standing, n.drained()
	present := slices.DeleteFunc(slices.Clone(n.residents), (*live.Pod).Finished)
	var staying []*live.Pod
	for _, pod := range present {
		if !slices.Contains(moving, pod) && !pod.Terminating() && !pod.Surged() {
			staying = append(staying, pod)
		}
	}
	present = append(present, n.guests...)
	m.topology.change(n, present, after, staying)
	n.unsettled = true
	return func() { m.topology.change(n, staying, before, present) }
}

// seat is room taken on a node.
type seat struct {
	pod  *live.Pod
	node *node
	// held says that the room is kept for later, and the pod is not there yet.
	held bool
}

func (m *Model) seat(s seat) {
	m.seats = append(m.seats, s)
	s.node.take(s.pod)
	s.node.unsettled = true
	if !s.held {
		s.node.guests = append(s.node.guests, s.pod)
		m.topology.move(s.pod, s.node, 1)
	}
}

// unseat undoes the last seat on its node.
func (m *Model) unseat(s seat) {
	s.node.release(s.pod)
	if !s.held {
		s.node.guests = s.node.guests[:len(s.node.guests)-1]
		m.topology.move(s.pod, s.node, -1)
	}
}

// commit makes final whatever the call under way has left.
func (m *Model) commit(origin *node) {
	if origin != nil {
		origin.unsettled = false
		if origin.admitted {
			origin.guests = nil
		}
	}
	for _, s := range m.seats {
		s.node.unsettled = false
	}
	m.seats = m.seats[:0]
}
