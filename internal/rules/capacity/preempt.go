package capacity

import (
	"cmp"
	"math"
	"slices"

	"github.com/cked/cked/internal/model/live"
)

// Preempts returns a PodDisruptionBudget over a pod that the scheduler would preempt to make room for
// one of this model's misfits. It returns nil if the misfit would stay Pending, or if victims that no
// budget selects are enough, since the scheduler prefers those. It leaves the model as it was.
func (m *Model) Preempts(misfit Misfit) *live.Budget {
	s := misfit.shortfall
	if misfit.Pinned || m.view.Budgets.Len() == 0 || !m.mayPreempt(misfit.Pod) {
		return nil
	}
	if s.preempted == nil {
		s.preempted = m.preemptAll(s)
	}
	return s.preempted[misfit.Pod]
}

func (m *Model) mayPreempt(pod *live.Pod) bool {
	if m.victims == nil {
		m.victims = newVictims(m.view, len(m.nodes))
	}
	return !pod.NeverPreempts && pod.Priority > m.victims.lowest
}

// preemptAll lets the misfits of the admitted nodes and then those of one call preempt in turn, because
// a victim makes room only once.
func (m *Model) preemptAll(s *shortfall) map[*live.Pod]*live.Budget {
	undo := m.replay(s)
	defer undo()
	budgets, gone := map[*live.Pod]*live.Budget{}, map[*tenant]*node{}
	for _, call := range slices.Concat(m.reserved, []*shortfall{s}) {
		byPriority := func(a, b *live.Pod) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Compare(b.Key)) }
		for _, pod := range slices.SortedFunc(slices.Values(call.misfits), byPriority) {
			if _, done := budgets[pod]; !done && m.mayPreempt(pod) {
				p := preemptor{Model: m, mover: m.moverOf(m.tenantOf(pod, call.origin)), call: call, gone: gone}
				budgets[pod] = p.preempt()
			}
		}
	}
	for t, n := range gone {
		m.shift(t, n, 1, true)
	}
	return budgets
}

// preemptor is a misfit that looks for victims.
type preemptor struct {
	*Model
	mover mover
	call  *shortfall
	// gone holds the victims so far, with their nodes.
	gone map[*tenant]*node
}

// preempt seats the pod in place of others if it can, and returns a budget over one of them.
func (p *preemptor) preempt() *live.Budget {
	for _, guarded := range []bool{false, true} {
		for _, i := range p.order {
			// A queued node is no room to rely on, but its pods can be victims.
			n := p.nodes[i]
			if n.closed != nil && (!guarded || !n.queued) || p.mover.demand.mismatch(n) != nil {
				continue
			}
			victims, fits := p.victimsOn(n, p.candidates(n, guarded))
			if !fits {
				continue
			}
			if budget := p.replace(victims, n); budget != nil || n.closed == nil {
				return budget
			}
		}
	}
	return nil
}

func (p *preemptor) replace(victims []victim, n *node) (budget *live.Budget) {
	for _, v := range victims {
		p.gone[v.tenant] = n
		p.shift(v.tenant, n, -1, true)
		budget = cmp.Or(budget, v.budget)
	}
	p.seat(seat{tenant: p.mover.tenant, node: n})
	return budget
}

// candidates returns a node's pods of lower priority, in the order in which the scheduler tries to
// spare them. Those under a budget are among them only if guarded is set.
func (p *preemptor) candidates(n *node, guarded bool) (found []victim) {
	add := func(v victim) {
		if v.spec.Priority < p.mover.tenant.spec.Priority && (guarded || v.budget == nil) && p.gone[v.tenant] == nil {
			found = append(found, v)
		}
	}
	for _, v := range p.victims.on(n, p.tenantsOn(n)) {
		add(v)
	}
	for _, t := range n.guests {
		add(p.victims.of(t))
	}
	slices.SortStableFunc(found, func(a, b victim) int {
		switch {
		case (a.budget == nil) == (b.budget == nil):
			return cmp.Compare(b.spec.Priority, a.spec.Priority)
		case a.budget == nil:
			return 1
		}
		return -1
	})
	return found
}

// victimsOn takes all candidates off a node, and puts back each that the pod can do without.
func (p *preemptor) victimsOn(n *node, candidates []victim) (victims []victim, fits bool) {
	topological := p.mover.topological()
	for _, v := range candidates {
		p.shift(v.tenant, n, -1, topological)
	}
	fits = p.fits(n)
	for _, v := range candidates {
		p.shift(v.tenant, n, 1, topological)
		if fits && !p.fits(n) {
			p.shift(v.tenant, n, -1, topological)
			victims = append(victims, v)
		}
	}
	for _, v := range victims {
		p.shift(v.tenant, n, 1, topological)
	}
	return victims, fits
}

func (p *preemptor) fits(n *node) bool {
	if p.mover.demand.shortage(n) != nil {
		return false
	}
	p.bounds = p.appendBounds(p.bounds[:0], p.mover.shape, p.mover.tenant.pod, p.call.origin, p.call.moving)
	return p.bounds.allow(n.index)
}

// shift takes a pod off a node (-1) or puts it back (1). The topology need not hear of a trial for a
// pod that has no rule about others.
func (m *Model) shift(t *tenant, n *node, delta int, topological bool) {
	if delta > 0 {
		n.take(t)
	} else {
		n.release(t)
	}
	if topological {
		m.topology.move(t, n, delta)
	}
}

// victim is a pod that may be preempted, and the first budget that selects it.
type victim struct {
	*tenant
	budget *live.Budget
}

// victims remembers which budget is over which pod.
type victims struct {
	view *live.View
	// lowest is the lowest priority in the cluster.
	lowest  int32
	byNode  [][]victim
	budgets map[live.LabelSetID]*live.Budget
}

func newVictims(view *live.View, nodes int) *victims {
	v := &victims{view: view, lowest: math.MaxInt32, byNode: make([][]victim, nodes), budgets: map[live.LabelSetID]*live.Budget{}}
	for pod := range view.Pods.All() {
		if pod.Spec != nil {
			v.lowest = min(v.lowest, pod.Priority)
		}
	}
	return v
}

func (v *victims) on(n *node, tenants []*tenant) []victim {
	if v.byNode[n.index] == nil {
		for _, t := range tenants {
			// A static pod outlives the deletion of its mirror.
			if !t.pod.Mirror {
				v.byNode[n.index] = append(v.byNode[n.index], v.of(t))
			}
		}
	}
	return v.byNode[n.index]
}

func (v *victims) of(t *tenant) victim {
	if t.terminating {
		return victim{tenant: t}
	}
	pod := t.pod
	budget, known := v.budgets[pod.LabelSetID()]
	if !known {
		if all := v.view.BudgetsOf(pod); len(all) > 0 {
			budget = all[0]
		}
		v.budgets[pod.LabelSetID()] = budget
	}
	return victim{t, budget}
}
