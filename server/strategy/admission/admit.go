// Package admission decides which queued entries start. It holds the gates, and counts the slots,
// the nodes and the scheduler's capacity that they go by.
package admission

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

// Gate says whether an entry may start. It is closed if the outcome stops.
type Gate func(*Controller, *round.Entry) round.Outcome

// Controller admits the entries of one round.
type Controller struct {
	*round.Round
	drainer *drain.Drainer
	cache   *Cache
	gatesOf func(*round.Entry) []Gate
	// counted and slots are nil until a gate asks for them.
	counted *census
	slots   *slots
	// placement models where the pods of the admitted entries go.
	placement placement
	window    *window
	budgets   []selectorBudget
	// entries is nil until entriesOf is asked.
	entries map[string][]*cked.Entry
	// misfitting holds the entries whose forecast the capacity gate has stopped.
	misfitting map[*round.Entry]bool
}

// New returns the controller of a round.
func New(r *round.Round, drainer *drain.Drainer, cache *Cache, gatesOf func(*round.Entry) []Gate) *Controller {
	return &Controller{Round: r, drainer: drainer, cache: cache, gatesOf: gatesOf}
}

// Waivable lets an entry pass a gate if it allows the reason that the gate gives.
func Waivable(gate Gate) Gate {
	return func(c *Controller, e *round.Entry) round.Outcome {
		out := gate(c, e)
		if out.Stop && e.Allows(out.Blockers[0].Reason) {
			out.Stop, out.Blockers = false, nil
		}
		return out
	}
}

// Admit lets the round's candidates start as far as the gates allow, and makes stalled drains give
// up their slots to them.
func (c *Controller) Admit() {
	if len(c.Candidates) == 0 {
		return
	}
	// Drains under way go first, and entries that want the node of another go last. Among equals,
	// those that have had a turn go behind the rest.
	const first, last = -1 << 16, 1 << 16
	order := make(map[*round.Entry]int, len(c.Candidates))
	for _, e := range c.Candidates {
		switch {
		case c.Revived(e):
			order[e] = first
		case c.Owner(e.Node) != e:
			order[e] = last - e.Policy.Rank
		default:
			order[e] = e.Policy.AdmissionOrder(c.Round, e)
		}
	}
	slices.SortStableFunc(c.Candidates, func(a, b *round.Entry) int {
		return cmp.Or(cmp.Compare(order[a], order[b]), a.AdmittedAt.Compare(b.AdmittedAt))
	})
	c.countAfresh()
	for _, e := range c.Candidates {
		if c.Revived(e) {
			c.Apply(e, c.readmit(e))
		} else {
			c.consider(e)
		}
	}
}

func (c *Controller) consider(e *round.Entry) {
	// An entry that cannot start does not keep another from its node.
	admitted := c.slots.atWorkOn(e)
	if owner := cmp.Or(admitted, c.Owner(e.Node)); owner != e && (admitted != nil || !owner.Blocked()) {
		c.Apply(e, Busy(owner))
		return
	}
	out := c.checkGates(e)
	if !out.Stop {
		out = out.And(c.checkCapacity(&c.placement, e))
	}
	out.PodsLeft = c.drainer.Pods.Movable(e)
	c.Apply(e, out)
	if out.Stop {
		c.preemptStalled(e)
		c.Apply(e, c.behindOutOfScope(e))
		return
	}
	// Even if a task keeps it from starting this moment, its place is kept.
	c.take(e)
	c.slots.admissions = append(c.slots.admissions, c.Now)
	outage := drain.OutageEvent(c.drainer, e, drain.Absence{EntryOf: c.emptier, AtOnce: len(c.slots.byNode)})
	c.Apply(e, round.Transition(e, e.Policy.FirstStatus(c.Round, e), func(next *cked.Entry) {
		next.Attempt = &cked.Attempt{Slot: !c.Down(e), Zone: c.zone(e.Live)}
		next.BeginAttempt(c.Now)
		if e.Bound() {
			next.Machine = cked.MachineOf(e.Live)
			next.Machine.ControlPlane = c.IsControlPlane(e.Live)
			// These would otherwise go with the Node.
			for _, b := range c.Ledger.Evacuated(e.Live) {
				next.RaiseBaseline(b)
			}
		}
		if outage != nil {
			next.Note(*outage)
		}
		next.Note(c.Event(cked.EventAdmitted, ""))
	}))
}

// emptier returns the admitted entry that is emptying a node, or nil.
func (c *Controller) emptier(node string) *round.Entry {
	if e := c.slots.byNode[node]; e != nil && e.Live != nil && !e.Back() && c.Drains(e) {
		return e
	}
	return nil
}

// Busy stops an entry whose node another entry has.
func Busy(owner *round.Entry) round.Outcome {
	why := fmt.Sprintf("the node is busy with %s entry %d", owner.Queue, owner.Index)
	if owner.HandedOver() {
		why += "; if the machine is not coming back, " + owner.CancelCommand().String() + " ends that entry"
	}
	return round.Wait(cked.ReasonBudget, owner.Node, "%s", why)
}

// checkGates returns all that keeps an entry from starting, capacity apart.
func (c *Controller) checkGates(e *round.Entry) (out round.Outcome) {
	for _, gate := range c.gatesOf(e) {
		out.Add(new(gate(c, e)))
	}
	return out
}

// readmit lets the drain of a node that is Ready again go on, if the gates that it skipped are open.
func (c *Controller) readmit(e *round.Entry) round.Outcome {
	if e.HandedOver() {
		return c.readmitInPlace(e)
	}
	// A node that leaves for good has passed the other gates while it was down.
	held := e.Policy.Returns && c.checkGates(e).Stop || !e.Policy.Returns && (LastNode(c, e).Stop || ControlPlaneCount(c, e).Stop)
	goesOn := !c.lacksSlot(e) && !Waivable(ClusterHealth)(c, e).Stop && !held && !c.checkCapacity(&c.placement, e).Stop
	c.take(e)
	if !goesOn {
		return c.Requeue(e, "the node is no longer down, and has to wait for its turn")
	}
	return round.Update(e, func(next *cked.Entry) { next.Attempt.Slot = true })
}

// readmitInPlace gives a slot to a node that is half worked on. It waits where it is, because the
// queue would uncordon it. It is out of service already, so only the limits on slots apply.
func (c *Controller) readmitInPlace(e *round.Entry) round.Outcome {
	out := OneControlPlane(c, e)
	for _, gate := range []Gate{MaxConcurrent, MaxPerZone, SelectorBudgets} {
		out = out.And(Waivable(gate)(c, e))
	}
	c.take(e)
	if out.Stop {
		return out
	}
	return round.Update(e, func(next *cked.Entry) { next.Attempt.Slot = true })
}

func (c *Controller) lacksSlot(e *round.Entry) bool {
	return OneControlPlane(c, e).Stop || !e.Allows(cked.ReasonBudget) && (MaxConcurrent(c, e).Stop || MaxPerZone(c, e).Stop || SelectorBudgets(c, e).Stop)
}
