package capacity

import (
	"cmp"
	"math"
	"slices"

	"github.com/cked/cked/internal/model/live"
)

// mover is a pod that needs a node.
type mover struct {
	tenant *tenant
	*shape
	// demand is the shape's, with the pod's volumes.
	demand *demand
	turn   turn
	size   float64

	// After a failure, why is set, and tried is the number of seats that were taken by then.
	why   tally
	tried int
}

// turn orders pods before their size does.
type turn int

const (
	// Pods that only some nodes can take go before others use those nodes up.
	choosy turn = iota
	ordinary
	// A pod with affinity goes after those that it may want to be near.
	follower
	// A pod that is Pending already gets what is left.
	optional
)

func (m *Model) moverOf(t *tenant) mover {
	s := m.shapeOf(t)
	d := m.demandOf(t, s)
	p := mover{tenant: t, shape: s, demand: d, turn: ordinary, size: m.size(&d.requests), tried: -1}
	switch {
	case t.pending:
		p.turn = optional
	case len(s.seeks) > 0:
		p.turn = follower
	case len(d.volumes) > 0 || len(d.others) > 0:
		p.turn = choosy
	}
	return p
}

// seatAll takes room, large pods first, for the pods of a node and those that the model had put
// on it. It returns the misfits. The node is nil for pods that come from none.
func (m *Model) seatAll(origin *node, pods []*live.Pod) []Misfit {
	m.movers, m.waiting = m.movers[:0], m.waiting[:0]
	for _, pod := range pods {
		m.movers = append(m.movers, m.moverOf(m.tenantOf(pod, origin)))
	}
	if origin != nil && len(origin.guests) > 0 {
		pods = slices.Concat(pods, podsAmong(origin.guests))
		for _, t := range origin.guests {
			m.movers = append(m.movers, m.moverOf(t))
		}
	}
	for i := range m.movers {
		m.waiting = append(m.waiting, &m.movers[i])
	}
	waiting := m.waiting
	slices.SortStableFunc(waiting, func(a, b *mover) int {
		if a.turn != b.turn {
			return int(a.turn - b.turn)
		}
		return cmp.Compare(b.size, a.size)
	})

	// One pod's arrival can meet another's affinity, or lift the floor of its spread.
	for taken := -1; taken < len(m.seats); {
		taken = len(m.seats)
		waiting = slices.DeleteFunc(waiting, func(p *mover) bool {
			hopeful := p.tried < 0 || p.tried < len(m.seats) && len(p.seeks)+len(p.spreads) > 0
			return hopeful && m.try(p, origin, pods)
		})
	}
	waiting = slices.DeleteFunc(waiting, func(p *mover) bool { return p.turn == optional })
	if len(waiting) == 0 {
		return nil
	}
	call, misfits := &shortfall{origin: origin, moving: pods, misfits: make([]*live.Pod, 0, len(waiting))}, make([]Misfit, len(waiting))
	for i, p := range waiting {
		why := m.whyPinned(p)
		misfits[i] = Misfit{Pod: p.tenant.pod, Why: why, Pinned: why != "", shortfall: call}
		if why == "" {
			misfits[i].Why = m.explain(p.why)
		}
		call.misfits = append(call.misfits, p.tenant.pod)
	}
	return misfits
}

// explain words a tally once for a run of pods that are refused alike.
func (m *Model) explain(why tally) string {
	if m.explanation == "" || !slices.Equal(why, m.explained) {
		m.explained = append(m.explained[:0], why...)
		m.explanation = why.explain()
	}
	return m.explanation
}

// try takes room for a pod that leaves origin along with others.
func (m *Model) try(p *mover, origin *node, others []*live.Pod) bool {
	m.bounds = m.appendBounds(m.bounds[:0], p.shape, p.tenant.pod, origin, others)
	n, why := m.first(p.demand, m.bounds)
	if n != nil {
		m.seat(seat{tenant: p.tenant, node: n})
		return true
	}
	p.why, p.tried = why, len(m.seats)
	return m.stopOver(p)
}

// stopOver seats a pod whose spread sends it to a node that is still queued. That node ceases to be
// a domain in its turn, and the pod then moves on to room that is held for it now. Without this, two
// queued nodes would each wait for the other to go first.
func (m *Model) stopOver(p *mover) bool {
	passing := func(b bound) bool { return b.spread != nil && b.spread.heedsCordon }
	if !slices.ContainsFunc(m.bounds, func(b bound) bool { return passing(b) && b.skewed > 0 }) {
		return false
	}
	i := slices.IndexFunc(m.queued, func(n *node) bool { return n.queued && m.bounds.allow(n.index) && p.demand.refusal(n) == nil })
	if i < 0 {
		return false
	}
	for j := range m.bounds {
		if passing(m.bounds[j]) {
			m.bounds[j].most = math.MaxInt
		}
	}
	last, _ := m.first(p.demand, m.bounds)
	if last == nil {
		return false
	}
	m.seat(seat{tenant: p.tenant, node: m.queued[i]})
	m.seat(seat{tenant: p.tenant, node: last, held: true})
	return true
}
