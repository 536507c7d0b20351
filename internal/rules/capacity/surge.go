package capacity

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cked/cked/internal/model/live"
)

// CanSurge says why a pod's own rules forbid starting its replacement while it still runs, or returns
// nil. The error is a clause about the pod. A mere lack of room is left to Place. The pod is the
// view's own, and is not surged yet. The model is left as it was.
func (m *Model) CanSurge(pod *live.Pod) error {
	if len(pod.AntiAffinity())+len(pod.HostPorts)+len(pod.Spread) == 0 {
		return nil
	}
	m.load()
	origin := m.byName[pod.Node]
	if origin == nil {
		return nil
	}
	present := slices.Concat(m.tenantsOn(origin), origin.guests)
	before := origin.standing
	m.topology.change(origin, present, origin.drained(), present)
	defer m.topology.change(origin, present, before, present)

	p := m.moverOf(m.tenantOf(pod, origin))
	var open, shut []*node
	var furthest obstacle
	for _, n := range m.nodes {
		if n.closed != nil || p.demand.mismatch(n) != nil {
			continue
		}
		if o := p.obstacleOn(n); o == noObstacle {
			open = append(open, n)
		} else {
			shut, furthest = append(shut, n), max(furthest, o)
		}
	}
	if len(open) == 0 {
		return furthest.err()
	}
	hasRoom := func(n *node) bool { return p.demand.shortage(n) == nil }
	if !slices.ContainsFunc(open, hasRoom) {
		// An eviction would work where a surge waits, if the old pod alone shuts a node that has room.
		for _, n := range shut {
			if hasRoom(n) && m.opensWithout(&p, origin, n) {
				return p.obstacleOn(n).err()
			}
		}
	}
	for i := range p.spreads {
		if s := &p.spreads[i]; m.mayBreak(s, pod, origin, open) {
			return fmt.Errorf("a second copy may start in another %s, which would break its topology spread for good", s.label)
		}
	}
	return nil
}

// obstacle is a rule that keeps a second copy of a pod off a node.
type obstacle int

const (
	noObstacle obstacle = iota
	portObstacle
	antiAffinityObstacle
	spreadObstacle
)

func (o obstacle) err() error {
	if o == noObstacle {
		return nil
	}
	rule := [...]string{portObstacle: "host port", antiAffinityObstacle: "required anti-affinity", spreadObstacle: "topology spread"}[o]
	return errors.New("its " + rule + " leaves no place for a second copy")
}

func (p *mover) obstacleOn(n *node) obstacle {
	at := func(c *counts) int { return c.in(c.domainOf[n.index]) }
	switch {
	case slices.ContainsFunc(p.tenant.spec.HostPorts, n.uses):
		return portObstacle
	case slices.ContainsFunc(p.avoids, func(c *counter) bool { return at(&c.counts) > 0 }),
		slices.ContainsFunc(p.repelledBy, func(r *repeller) bool { return at(&r.counts) > 0 }):
		return antiAffinityObstacle
	case slices.ContainsFunc(p.spreads, func(s spread) bool { return s.domainOf[n.index] == nowhere || at(&s.counts) > s.limit() }):
		return spreadObstacle
	}
	return noObstacle
}

// opensWithout reports whether a node would take a pod's replacement once the pod is gone.
func (m *Model) opensWithout(p *mover, origin, n *node) bool {
	m.topology.move(p.tenant, origin, -1)
	defer m.topology.move(p.tenant, origin, 1)
	return p.obstacleOn(n) == noObstacle
}

// mayBreak reports whether the scheduler, which still counts the old pods in their domain, may put their
// replacements in others until the skew is too large once they are gone. Nothing would even it out.
func (m *Model) mayBreak(s *spread, pod *live.Pod, origin *node, open []*node) bool {
	counted := func(p *live.Pod) bool { return p.Running() && s.selects(m.view, p.Namespace, p.Labels) }
	home := s.domainOf[origin.index]
	outlastsNode := func(n *node) bool { return s.domainOf[n.index] == home && n.closed != retiring && s.layout.includes(n) }
	if !counted(pod) || !s.layout.includes(origin) || !slices.ContainsFunc(m.nodes, outlastsNode) {
		return false
	}
	left, surging := s.in(home), 0
	for _, p := range origin.residents {
		switch {
		case !counted(p):
		case p.Surged():
			left--
		default:
			surging++
		}
	}
	// At worst, the replicas on the node surge together, each into the fullest domain that takes it.
	for range surging {
		var worst *node
		most, limit := -1, s.limit()
		for _, n := range open {
			if d := s.domainOf[n.index]; d != home && s.in(d) <= limit && s.in(d) > most {
				worst, most = n, s.in(d)
			}
		}
		if worst == nil {
			break
		}
		s.add(worst, 1)
		defer s.add(worst, -1)
		if left--; most-left > s.slack {
			return true
		}
	}
	return false
}
