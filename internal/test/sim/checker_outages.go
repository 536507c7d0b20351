package sim

import (
	"slices"

	"github.com/cked/cked"
)

// commandRan judges a reboot or repair command that has reached its machine, and has yet to take effect.
func (c *checker) commandRan(m *machine, by *task) {
	e := by.Entry
	// A machine that has only just come back may have been down, or on another boot, at the last read.
	if m.power != up || m.switched >= by.began {
		return
	}
	if s := c.story(e); e.Queue == cked.Reboots && s.healthy && c.surelyUp(e) {
		s.shutDown = m.boots
	}
	if !m.member {
		return
	}
	voters := c.count(func(other *machine) bool { return other.member })
	healthy := c.count(func(other *machine) bool {
		return other != m && other.member && (other.power == up || other.switched >= by.began)
	})
	switch {
	case healthy > voters/2:
	case voters <= 2 && e.Allows(cked.ReasonQuorum):
		c.met[quorumWaived] = true
	default:
		c.broken(withinBudget, "%s runs on %s, without which %d of %d members are healthy", by.Info, m.name, healthy, voters)
	}
}

// slotFreed judges the end of a slot. A reboot that has taken its
// machine down keeps the slot until that is back, another entry sees to it, or it is overdue.
func (c *checker) slotFreed(was, e *cked.Entry) {
	m, s := c.machine(e.Node), c.story(e)
	if s.shutDown == 0 {
		return
	}
	if was.Status == cked.Cancelling {
		c.met[cancelledRebootKept] = true
	}
	taken := slices.ContainsFunc(c.stored.Entries, func(other *cked.Entry) bool { return other.Queue != cked.Reboots && c.machine(other.Node) == m })
	overdue := c.now-s.commanded >= c.stored.Cluster.Reboot.ReturnWithin()-c.blur
	if m.boots == s.shutDown && !taken && !overdue {
		c.broken(withinBudget, "%s and gives up its slot, though its machine has not come back from the command", describe(e))
	}
}
