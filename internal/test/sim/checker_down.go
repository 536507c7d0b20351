package sim

import (
	"slices"
	"time"

	"github.com/cked/cked"
)

// outage is one stretch of time in which a Node is not Ready.
type outage struct {
	from, until moment
	// named holds the entries for which a person has named the node meanwhile, or a fence hook
	// has powered it off.
	named []cked.EntryID
}

// readinessChanged keeps a machine's outages.
func (c *checker) readinessChanged(m *machine) {
	all, ailing := c.outages[m], m.node != nil && !m.ready()
	// A condition's time counts whole seconds, so nobody can tell apart two that start in one.
	from := c.now.Truncate(time.Second)
	switch current := c.outage(m); {
	case current != nil && !ailing:
		current.until = c.now
	case current != nil || !ailing:
	case len(all) > 0 && all[len(all)-1].from == from:
		all[len(all)-1].until = never
	default:
		c.outages[m] = append(all, &outage{from: from, until: never})
	}
}

// outage returns the one that a machine's Node is in, or nil.
func (c *checker) outage(m *machine) *outage {
	if all := c.outages[m]; len(all) > 0 && all[len(all)-1].until == never {
		return all[len(all)-1]
	}
	return nil
}

// vouched notes that an entry's node is known to be down, for as long as it stays not Ready.
func (c *checker) vouched(e *cked.Entry, m *machine) {
	if o := c.outage(m); o != nil {
		o.named = append(o.named, e.ID())
	}
}

// namedDown reports whether an entry's node has been down on someone's word at any time since a moment.
func (c *checker) namedDown(e *cked.Entry, since moment) bool {
	return slices.ContainsFunc(c.outages[c.machine(e.Node)], func(o *outage) bool { return o.until >= since && slices.Contains(o.named, e.ID()) })
}

// down reports whether an entry's node has been down at any time since a moment. A cache that has
// missed the end of an outage sees it grow on, so its length is taken up to now.
func (c *checker) down(e *cked.Entry, since moment) bool {
	return c.namedDown(e, since) || slices.ContainsFunc(c.outages[c.machine(e.Node)], func(o *outage) bool {
		return o.until >= since && c.now-o.from >= c.deadAfter
	})
}

// surelyUp reports whether no cache could show an entry's node as down or gone. It need not be Ready.
func (c *checker) surelyUp(e *cked.Entry) bool {
	m := c.machine(e.Node)
	return m.node != nil && c.now-m.registered > c.blur && e.Machine.UID == m.node.UID && !c.down(e, c.now-c.blur)
}

// fenceRan judges a fence hook. It follows a fresh read, so no stale cache excuses it.
func (c *checker) fenceRan(m *machine, succeeded bool, by *task) {
	e, named := by.Entry, c.namedDown(by.Entry, by.began)
	if !c.down(e, by.began) {
		c.broken(onlyDown, "the fence hook runs on %s, which is not down", m.name)
	}
	if !named && !e.Allows(cked.ReasonUnhealthyCluster) {
		c.met[fencedUnnamed] = true
		c.within("max_unhealthy, and it is fenced", e, c.count(c.downUnasked), &by.basis.Cluster.Decommission.MaxUnhealthy, c.count(c.mayExist))
	}
	for _, other := range by.tasks {
		if other != by && other.Info == by.Info && other.runsProgram() && by.runsProgram() {
			c.broken(onlyDown, "the fence hooks of %s and %s run at once", other.Node, m.name)
		}
	}
	for _, other := range c.stored.Entries {
		if other.ID() != e.ID() && other.Queue == e.Queue && other.Status == cked.Draining && other.PoweredOff == nil && c.down(other, c.now) {
			c.met[fencesQueued] = true
		}
	}
	if succeeded {
		c.vouched(e, m)
	}
}

// runsProgram reports whether a task waits for a hook or a command. One that it has given up on
// may still take effect, which is beyond its control.
func (t *task) runsProgram() bool {
	return slices.ContainsFunc(t.waiting, func(r *request) bool { return r.to == toMachine })
}
