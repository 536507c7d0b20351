package admission

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/round"
)

// census counts the nodes.
type census struct {
	// total and unhealthy count the managed nodes that are not virtual, and those of them that are down unasked.
	total, unhealthy int
	zoneSizes        map[string]int
	// unattended names the nodes that are down and in no queue.
	unattended []string
	// foreign are the nodes that other tools have taken out.
	foreign []foreignWork
	// schedulable counts the Ready, uncordoned nodes that have not been admitted.
	schedulable int
}

// slots counts the entries that have been admitted.
type slots struct {
	// holders are the entries that have a slot. used counts the slots, and usedInZone those of each zone.
	holders    []*round.Entry
	used       int
	usedInZone map[string]int
	// byNode holds the admitted entries, and admitted counts those of each queue.
	byNode   map[string]*round.Entry
	admitted map[cked.Queue]int
	// all are those entries in order, and nodeless those of them that have no Node.
	all, nodeless []*round.Entry
	// admissions are the times of those in the last hour, oldest first.
	admissions []time.Time
	// controlPlane is the admitted entry of a control-plane node, if there is one.
	controlPlane *round.Entry
	// faltering are the holders that are giving up their slots, or have stalled.
	faltering []*round.Entry
	// promised are the holders whose slot is going to an earlier candidate.
	promised map[*round.Entry]bool
}

func newSlots() *slots {
	return &slots{usedInZone: map[string]int{}, byNode: map[string]*round.Entry{}, admitted: map[cked.Queue]int{}, promised: map[*round.Entry]bool{}}
}

func (c *Controller) census() *census {
	if c.counted != nil {
		return c.counted
	}
	n := &census{zoneSizes: map[string]int{}}
	managed := c.cache.factsOf(&c.cache.managed, c.Roster.Managed, c.State.ID)
	for _, facts := range managed {
		if facts.virtual {
			continue
		}
		node := facts.node
		n.total++
		if c.Settings.MaxPerZone != nil {
			n.zoneSizes[c.zone(node)]++
		}
		if facts.ready && !facts.otherTool && !c.HasEntry(node) || c.Retirement(node) != nil {
			continue
		}
		if sign := foreignWorkOn(c.Round, node); sign != "" {
			n.foreign = append(n.foreign, foreignWork{node.Name, sign})
		}
		if live.Ready(node) {
			// Or a broken health check would have every node cordoned in turn.
			if e := c.Owner(node.Name); c.KeptCordonedBy(node) != nil || e != nil && parked(e) {
				n.unhealthy++
			}
			continue
		}
		e := c.Owner(node.Name)
		if e == nil || !e.TakenDown() {
			n.unhealthy++
		}
		if e == nil || e.Status == cked.Held {
			n.unattended = append(n.unattended, node.Name)
		}
	}
	all := managed
	if len(all) < c.View.Nodes.Len() {
		all = c.cache.factsOf(&c.cache.all, c.View.AllNodes(), c.State.ID)
	}
	for _, facts := range all {
		if facts.takesPods {
			n.schedulable++
		}
	}
	c.counted = n
	return n
}

// countAfresh counts the nodes and the slots as the entries' stages have left them.
func (c *Controller) countAfresh() {
	c.counted, c.placement = nil, placement{cache: &c.cache.capacity}
	c.slots = newSlots()
	hourAgo := c.Now.Add(-time.Hour)
	for _, e := range c.State.Entries {
		if e.AdmittedAt.After(hourAgo) {
			c.slots.admissions = append(c.slots.admissions, e.AdmittedAt)
		}
	}
	slices.SortFunc(c.slots.admissions, time.Time.Compare)
	for _, e := range c.Open {
		if e.OutOfScope && (e.Live == nil || !e.Live.Spec.Unschedulable) {
			continue
		}
		if e.Attempt != nil && (!c.Revived(e) || !slices.Contains(c.Candidates, e)) {
			c.take(e)
		}
	}
}

// take counts an admitted entry.
func (c *Controller) take(e *round.Entry) {
	s := c.slots
	if c.OfControlPlane(e) {
		s.controlPlane = e
	}
	s.byNode[e.Node], s.all = e, append(s.all, e)
	if e.Live == nil {
		s.nodeless = append(s.nodeless, e)
	}
	s.admitted[e.Queue]++
	if e.Live == nil && !e.TakenDown() || c.handedBack(e) {
		return
	}
	if e.Live != nil && !e.Back() {
		c.placement.emptying, c.placement.afterReturns = append(c.placement.emptying, e), nil
	}
	// A drain whose node has just died has its slot until it is stored that it has none.
	if parked(e) || c.Down(e) && !e.TakenDown() && (e.Status != cked.Draining || !e.Attempt.Slot) {
		return
	}
	s.holders = append(s.holders, e)
	if unwinding(e) || e.Attempt != nil && e.Attempt.Stalled {
		s.faltering = append(s.faltering, e)
	}
	s.used++
	s.usedInZone[c.zoneOf(e)]++
	if e.Live != nil && takesPods(e.Live) {
		c.census().schedulable--
	}
}

// atWorkOn returns the admitted entry that has an entry's machine, or nil.
func (s *slots) atWorkOn(e *round.Entry) *round.Entry {
	if admitted := s.byNode[e.Node]; admitted != nil {
		return admitted
	}
	others := s.nodeless
	if e.Live == nil {
		others = s.all
	}
	if i := slices.IndexFunc(others, e.SharesMachine); i >= 0 {
		return others[i]
	}
	return nil
}

// handedBack reports whether an attempt is undone but for OnCancel, which must hold up no other node.
func (c *Controller) handedBack(e *round.Entry) bool {
	return e.Live != nil && e.Attempt != nil && e.Attempt.Prepared && unwinding(e) && marks.Unwound(e.Live) && !c.Ledger.Busy(e.Lane())
}

func parked(e *round.Entry) bool { return e.Parked() && !e.Attempt.Slot }

// unwinding reports whether an entry is giving up its attempt.
func unwinding(e *round.Entry) bool {
	return e.Status == cked.Queued && e.Attempt != nil || e.Status == cked.Cancelling
}

// passesWithout reports whether an entry would pass its gates if some holders had no slot.
func (c *Controller) passesWithout(e *round.Entry, holders ...*round.Entry) bool {
	actual := c.slots
	defer func() { c.slots = actual }()
	c.slots = new(*actual)
	c.slots.usedInZone = maps.Clone(actual.usedInZone)
	c.slots.holders = slices.DeleteFunc(slices.Clone(actual.holders), func(other *round.Entry) bool { return slices.Contains(holders, other) })
	for _, holder := range holders {
		c.slots.used--
		c.slots.usedInZone[c.zoneOf(holder)]--
		if holder == actual.controlPlane {
			c.slots.controlPlane = nil
		}
	}
	return !c.checkGates(e).Stop
}

func (c *Controller) zoneOf(e *round.Entry) string {
	if e.Live == nil && e.Attempt != nil {
		return e.Attempt.Zone
	}
	return c.zone(e.Live)
}

func (c *Controller) zone(node *corev1.Node) string {
	if node == nil {
		return ""
	}
	return node.Labels[c.Settings.ZoneLabel]
}

func takesPods(node *corev1.Node) bool {
	return live.Ready(node) && !node.Spec.Unschedulable && node.DeletionTimestamp == nil
}
