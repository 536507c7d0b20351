package sim

import (
	"cmp"
	"slices"

	"github.com/cked/cked"
)

// unfinished returns an open entry that nothing keeps from finishing, or nil.
func (c *checker) unfinished() *cked.Entry {
	for _, e := range c.stored.Entries {
		m := c.machine(e.Node)
		// A repair that has never had a Node is for whatever answers at its address.
		if c.story(e).meant == nil {
			m = cmp.Or(c.answering(e.Address), m)
		}
		if !e.Status.Finished() && (e.Status == cked.Cancelling || !c.hopeless(m)) {
			return e
		}
	}
	return nil
}

// unfinishedRollout returns one that is neither done nor aborted, or nil.
func (c *checker) unfinishedRollout() *cked.Rollout {
	for _, r := range c.stored.Rollouts {
		if !r.Status.Finished() {
			return r
		}
	}
	return nil
}

func (c *checker) idle() bool { return c.unfinished() == nil && c.unfinishedRollout() == nil }

// hopeless reports whether a node's entries have to wait for a person: it has a pod that its budget
// never lets go, its reboot comes after that of such a node, or it is being retired from a control
// plane that cannot spare it.
func (c *checker) hopeless(m *machine) bool {
	for _, b := range c.budgets {
		if b.maxUnavailable == 0 && slices.ContainsFunc(c.pods, func(p *pod) bool { return p.app == b.app && p.node == m }) {
			return true
		}
	}
	reboots := func(m *machine) bool {
		return c.hasEntry(m, func(e *cked.Entry) bool { return e.Queue == cked.Reboots && !e.Status.Finished() })
	}
	if m.controlPlane && reboots(m) && c.count(func(other *machine) bool { return !other.controlPlane && reboots(other) && c.hopeless(other) }) > 0 {
		return true
	}
	retiring := slices.ContainsFunc(c.stored.Entries, func(e *cked.Entry) bool {
		return e.Node == m.name && e.Queue == cked.Decommissions && !e.Status.Finished()
	})
	stays := func(other *machine) bool {
		return other != m && other.controlPlane && other.ready() && !c.retired(other)
	}
	need := c.stored.Constraints.ControlPlaneCount
	// Hardware that takes the name of a removed member is a control-plane node, but no member.
	membersLeft := c.count(func(other *machine) bool { return stays(other) && other.member })
	// Someone has deleted its Node, so its member is still a voter when post_remove would power it off.
	voter := m.node == nil && m.member && membersLeft <= c.count(func(other *machine) bool { return other.member })/2
	return retiring && m.controlPlane && (c.count(stays) < need || m.member && membersLeft < max(need, 1) || voter)
}

func (c *checker) hasEntry(m *machine, fits func(*cked.Entry) bool) bool {
	return slices.ContainsFunc(c.stored.Entries, func(e *cked.Entry) bool { return e.Machine.SystemUUID == m.serial && fits(e) })
}

func (c *checker) retired(m *machine) bool { return c.hasEntry(m, (*cked.Entry).Retired) }

// settled judges a world that has had all the time that it could need.
func (c *checker) settled() {
	c.checkSilence(c.stored)
	if e := c.unfinished(); e != nil {
		c.printStatus()
		c.broken(nothingLost, "%s, and nothing keeps it from finishing", describe(e))
	}
	if r := c.unfinishedRollout(); r != nil {
		c.printStatus()
		c.broken(nothingLost, "%s, and nothing keeps it from finishing", describeRollout(r))
	}
	for _, m := range c.machines {
		if m.node != nil && !c.hopeless(m) {
			c.nodeSettled(m)
		}
	}
	for _, p := range c.pods {
		if p.surged() && p.running() && !c.hopeless(p.node) && !c.awaitsReplacement(p) {
			c.broken(exactUndo, "pod %s is left outside its ReplicaSet", p.name)
		}
	}
}

func (c *checker) nodeSettled(m *machine) {
	settings := c.stored.Cluster
	dropped := len(settings.Nodes) > 0 && !inList(settings, m.name) && settings.Decommission.Unlisted != cked.UnlistedIgnore
	switch {
	case c.retired(m):
		// A Node that was drained and kept is for others to deal with, even by an uncordon.
		kept := c.hasEntry(m, func(e *cked.Entry) bool { return e.Retired() && e.Machine.UID == m.node.UID })
		if !m.node.Spec.Unschedulable && (!kept || !c.uncordoned[m.node.UID]) {
			c.broken(nothingLost, "%s is retired, and not cordoned", m.name)
		}
	case dropped && !c.hasEntry(m, func(e *cked.Entry) bool {
		return e.Queue == cked.Decommissions && e.Status == cked.Cancelled && !e.Forgotten
	}):
		c.broken(nothingLost, "%s is not listed, and nobody has cancelled its removal", m.name)
	// A failed repair leaves its Node cordoned, even if someone then swaps the hardware.
	case slices.ContainsFunc(c.stored.Entries, func(e *cked.Entry) bool { return e.Result == cked.Failed && e.Machine.UID == m.node.UID }):
	default:
		for _, left := range marksOf(m.node) {
			if c.owners[placedMark{m.name, left}] == ours && left.key != declaredTaint {
				c.broken(exactUndo, "%s is left on %s", left, m.name)
			}
		}
	}
}

// awaitsReplacement reports whether a pod is surged ahead of a declared taint, and no replacement is Ready.
func (c *checker) awaitsReplacement(p *pod) bool {
	declared := slices.ContainsFunc(c.stored.Cluster.Nodes, func(n cked.Node) bool { return n.Hostname == p.node.name && len(n.Taints) > 0 })
	return declared && slices.ContainsFunc(c.pods, func(other *pod) bool { return other.app == p.app && other.running() && !other.ready })
}
