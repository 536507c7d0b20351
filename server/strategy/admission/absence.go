package admission

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// checkAbsence is the capacity gate of a node that comes back. A pod with nowhere to go may stay
// Pending meanwhile, unless it would preempt a protected pod, or need only wait for another node.
func (c *Controller) checkAbsence(p *placement, e *round.Entry) round.Outcome {
	if !c.Drains(e) {
		return round.Proceed()
	}
	misfits := c.place(p, e)
	if len(misfits) == 0 {
		return round.Proceed()
	}
	if out := c.awaitReturns(p, e, misfits); out.Stop {
		return out.Watching(round.WatchCluster)
	}
	var out round.Outcome
	for _, misfit := range misfits {
		if budget := p.model.Preempts(misfit); budget != nil {
			out = out.And(round.Stuck(cked.ReasonCapacity, misfit.Pod.String(),
				"it fits on no other node, and would preempt a pod that PodDisruptionBudget %s protects; add a node, or free some room%s", budget, e.Waiver(cked.ReasonCapacity)))
		}
	}
	if out.Stop {
		return out.Watching(round.WatchCluster)
	}
	p.model.Reserve(e.Live, c.drainer.Pods.Rescheduled(e))
	return out
}

// awaitReturns waits if some pods lack room only because nodes that were admitted earlier are out.
func (c *Controller) awaitReturns(p *placement, e *round.Entry, misfits []capacity.Misfit) round.Outcome {
	returning := func(node string) bool {
		other := c.slots.byNode[node]
		if other == nil || !other.Policy.Returns || other.Policy.AwaitsPerson != nil && other.Policy.AwaitsPerson(other) {
			return false
		}
		return other.Live != nil && (other.Attempt == nil || other.Attempt.Slot)
	}
	first := slices.IndexFunc(c.slots.holders, func(other *round.Entry) bool { return returning(other.Node) })
	if first < 0 {
		return round.Proceed()
	}
	if p.afterReturns == nil {
		p.afterReturns = capacity.New(c.View, func(node string) bool { return c.Leaving(node) && !returning(node) })
		p.afterReturns.SupposeBack(returning)
	}
	remaining := p.afterReturns.Misfits(e.Live, c.drainer.Pods.Rescheduled(e))
	if len(remaining) >= len(misfits) {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonCapacity, "returning nodes", "%s would stay Pending only because nodes such as %s are out; it waits until they are back%s",
		phrase.Count(len(misfits)-len(remaining), "pod"), c.slots.holders[first].Node, e.Waiver(cked.ReasonCapacity))
}
