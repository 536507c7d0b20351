// Package capacity says whether the pods of retiring nodes fit on the nodes that stay.
//
// It follows the scheduler's filters, does no I/O, and answers alike for the same calls on the same view.
package capacity

import (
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

	cache *Cache
	// cluster is nil until the model is first asked.
	*cluster
	// queued holds the leaving nodes that still took pods at first.
	queued []*node
	// explained is the last tally that was put into words, and explanation those words.
	explained   tally
	explanation string

	// reserved holds the calls of Reserve that left misfits.
	reserved []*shortfall
	// victims is nil until Preempts needs it.
	victims *victims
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
	return new(Cache).Model(view, leaving)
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
	return podsAmong(m.byName[node].guests)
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
	if m.cluster != nil {
		return
	}
	if m.back == nil {
		m.cluster = m.cache.clusterOf(m.view)
	} else {
		m.cluster = newCluster(m.view, m.nodesOnceBack())
	}
	m.queued = m.open(m.view, m.leaving)
	m.seatAll(nil, m.unbound())
	m.commit(nil)
}

// unbound returns the pods that wait for the scheduler's first answer.
func (m *Model) unbound() (pods []*live.Pod) {
	for _, pod := range m.view.UnboundPods() {
		// The view does not say which node a DaemonSet's pod is for.
		if pod.Unschedulable == "" && !pod.Owner.Is("apps", "DaemonSet") {
			pods = append(pods, pod)
			m.topology.repellersOf(pod)
		}
	}
	return pods
}

// admit cordons and taints a node, and takes away the pods that are to go. It returns how to undo that.
func (m *Model) admit(n *node, moving []*live.Pod) (undo func()) {
	if n == nil || n.admitted {
		return func() {}
	}
	before, after := n.standing, n.drained()
	var staying []*tenant
	for _, t := range m.tenantsOn(n) {
		if !t.departs && !slices.Contains(moving, t.pod) {
			staying = append(staying, t)
		}
	}
	present := append(slices.Clip(n.tenants), n.guests...)
	m.topology.change(n, present, after, staying)
	n.unsettled = true
	return func() { m.topology.change(n, staying, before, present) }
}

// seat is room taken on a node.
type seat struct {
	tenant *tenant
	node   *node
	// held says that the room is kept for later, and the pod is not there yet.
	held bool
}

func (m *Model) seat(s seat) {
	m.seats = append(m.seats, s)
	s.node.take(s.tenant)
	s.node.unsettled = true
	if !s.held {
		s.node.guests = append(s.node.guests, s.tenant)
		m.topology.move(s.tenant, s.node, 1)
	}
}

// unseat undoes the last seat on its node.
func (m *Model) unseat(s seat) {
	s.node.release(s.tenant)
	if !s.held {
		s.node.guests = s.node.guests[:len(s.node.guests)-1]
		m.topology.move(s.tenant, s.node, -1)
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
