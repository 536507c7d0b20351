package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/cked/cked"
)

func (c *checker) steady(m *machine) bool   { return c.now-m.changed > c.blur }
func (c *checker) mayExist(m *machine) bool { return m.node != nil || !c.steady(m) }

func (c *checker) count(fits func(*machine) bool) (n int) {
	for _, m := range c.machines {
		if fits(m) {
			n++
		}
	}
	return n
}

// entryAdmitted judges the gates.
func (c *checker) entryAdmitted(e *cked.Entry, by *writer) {
	m, s := c.machine(e.Node), c.story(e)
	s.boots, s.healthy, s.admitted, s.commanded = m.boots, c.surelyUp(e), by.began, never
	s.shutDown = 0
	if !c.steady(m) {
		s.boots = -1
	}
	var queue, hour int
	for _, other := range c.stored.Entries {
		theirs, story := c.machine(other.Node), c.story(other)
		if story.healthy && by.began-story.admitted < time.Hour {
			hour++
		}
		if other.Attempt == nil {
			continue
		}
		if other != e && (theirs == m && !c.strayed(e) && !c.strayed(other) || other.Machine.ControlPlane && e.Machine.ControlPlane) {
			c.broken(withinBudget, "%s, while %s", describe(e), describe(other))
		}
		if other.Queue == e.Queue {
			queue++
		}
	}
	settings := c.stored.Cluster
	if most, limited := map[cked.Queue]*int{cked.Reboots: settings.Reboot.MaxConcurrentReboots, cked.Repairs: settings.Repair.MaxConcurrentRepairs}[e.Queue]; limited {
		c.within("its queue's limit", e, queue, new(cked.Count(*cmp.Or(most, new(1)))), 0)
	}
	if c.stored.Halt() != nil || c.stored.Paused[e.Queue] {
		c.broken(badInput, "%s, while its queue stands still", describe(e))
	}
	d, total := &settings.Decommission, c.count(c.mayExist)
	named := c.namedDown(e, c.now-c.blur)
	// The repair of a node that is down can only make the cluster healthier.
	if (s.healthy || !named && e.Queue != cked.Repairs && m.node != nil) && !e.Allows(cked.ReasonUnhealthyCluster) {
		c.within("max_unhealthy", e, c.count(c.downUnasked), &d.MaxUnhealthy, total)
	}
	switch {
	case c.outage(m) == nil:
	case s.healthy:
		c.met[admittedNotReady] = true
	case named:
		c.met[admittedNamed] = true
	case c.down(e, c.now):
		c.met[admittedDead] = true
	}
	if !s.healthy {
		return
	}
	if c.slotTaken(e, by); !e.Allows(cked.ReasonBudget) {
		c.within("max_per_hour", e, hour, d.MaxPerHour, total)
	}
	open := func(w cked.Window) bool { open, _ := w.At(c.start.Add(by.began)); return open }
	if len(d.Windows) > 0 && !slices.ContainsFunc(d.Windows, open) && !e.Allows(cked.ReasonWindow) {
		c.broken(withinBudget, "%s, and no window is open", describe(e))
	}
	if d.Alerts != nil && c.alert != "" && by.began-c.alertSince > 15*time.Second && !e.Allows(cked.ReasonAlert) {
		c.broken(withinBudget, "%s, while %s fires", describe(e), c.alert)
	}
}

// strayed reports whether an entry is a repair by an address that its machine left before any Node
// was found for it. Nothing then ties the entry to that machine.
func (c *checker) strayed(e *cked.Entry) bool {
	m := c.machine(e.Node)
	return e.Queue == cked.Repairs && c.story(e).meant == nil && e.Address != m.name && !reports(m.node, e.Address)
}

// slotTaken judges the budgets of nodes that are out at one time.
func (c *checker) slotTaken(e *cked.Entry, by *writer) {
	if c.story(e).parked = false; e.Allows(cked.ReasonBudget) {
		return
	}
	zone, slots, zoneSlots := c.machine(e.Node).zone, 0, 0
	for _, other := range c.stored.Entries {
		if other == e || c.holdsSlot(other, by.began) {
			if slots++; c.machine(other.Node).zone == zone {
				zoneSlots++
			}
		}
	}
	d := &c.stored.Cluster.Decommission
	c.within("max_concurrent", e, slots, &d.MaxConcurrent, c.count(c.mayExist))
	c.within("max_per_zone", e, zoneSlots, d.MaxPerZone, c.count(func(m *machine) bool { return m.zone == zone && c.mayExist(m) }))
}

// holdsSlot reports whether an entry has a node out of service. One that is down counts only if the
// entry's command took it down, and one that is being undone only until its cordon is lifted.
func (c *checker) holdsSlot(e *cked.Entry, asOf moment) bool {
	m, s := c.machine(e.Node), c.story(e)
	if e.Attempt == nil || s.parked || m.node == nil || !admitted(e) && !slices.Contains(marksOf(m.node), drainTaint) {
		return false
	}
	return c.surelyUp(e) || s.healthy && s.commanded <= asOf && e.Machine.UID == m.node.UID
}

func (c *checker) within(setting string, e *cked.Entry, used int, limit *cked.Share, total int) {
	if limit != nil && used > limit.Of(total) {
		c.broken(withinBudget, "%s, which makes %d against %s: %s", describe(e), used, setting, limit)
	}
}

func (c *checker) downUnasked(m *machine) bool {
	return m.node != nil && !m.ready() && c.steady(m) && !slices.ContainsFunc(c.stored.Entries, func(e *cked.Entry) bool { return c.machine(e.Node) == m })
}
