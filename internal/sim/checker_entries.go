package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/state"
)

// longestSilence is how long an open entry may stay as it is, and name no blocker.
const longestSilence = 15 * time.Second

// wrote judges a write to etcd. by is nil for an administrator.
func (c *checker) wrote(before *state.State, by *writer) {
	c.checkSilence(before)
	if c.stored.Cluster != before.Cluster {
		for _, n := range c.stored.Cluster.Nodes {
			c.listed[n.Hostname] = true
		}
	}
	for _, e := range c.stored.Entries {
		if e.Revision != c.stored.Revision {
			continue
		}
		c.story(e).silent = c.now
		switch was := before.Entry(e.ID()); {
		case by == nil:
		case was == nil:
			c.entryMade(e)
		case was.Attempt == nil && e.Attempt != nil:
			c.entryAdmitted(e, by)
			fallthrough
		default:
			c.entryChanged(was, e, by)
		}
	}
}

func (c *checker) checkSilence(st *state.State) {
	for _, e := range st.Entries {
		if e.Status.Finished() {
			continue
		}
		if s := c.story(e); len(st.Progress[e.ID()].Blockers) > 0 || st.Progress[e.ID()].PodsLeft != c.stored.Progress[e.ID()].PodsLeft {
			s.silent = c.now
		} else if since := max(s.silent, c.disturbed); c.now-since > longestSilence {
			c.broken(saysWhy, "%s, and has named no blocker for %s", describe(e), c.now-since)
		}
	}
}

func inList(settings *cked.Cluster, name string) bool {
	return slices.ContainsFunc(settings.Nodes, func(n cked.Node) bool { return n.Hostname == name })
}

// entryMade judges an entry that the node list has led to.
func (c *checker) entryMade(e *cked.Entry) {
	settings, unapproved := c.stored.Cluster, 0
	for _, other := range c.stored.Entries {
		recent := !other.Status.Finished() || e.RequestedAt.Sub(other.RequestedAt) < time.Hour
		if other.Queue == cked.Decommissions && !other.Approved && other.HeldFor == "" && recent {
			unapproved++
		}
	}
	switch {
	case len(settings.Nodes) == 0 || inList(settings, e.Node):
		c.broken(badInput, "%s has an entry, though no valid list leaves it out", e.Node)
	case e.Status == cked.Held:
	case !c.listed[e.Node] && settings.Decommission.Unlisted != cked.UnlistedRemove:
		c.broken(badInput, "%s is not held, though it was never listed", e.Node)
	case unapproved > settings.Decommission.ApproveAbove.Of(c.count(c.mayExist)):
		c.broken(badInput, "%d nodes go unapproved, and approve_above is %s", unapproved, settings.Decommission.ApproveAbove)
	}
}

func (c *checker) entryChanged(was, e *cked.Entry, by *writer) {
	m, s := c.machine(e.Node), c.story(e)
	switch {
	case was.Status == e.Status:
	case was.Status.Finished() || was.Status == cked.Cancelling && e.Status != cked.Cancelled:
		c.broken(exactUndo, "%s, after it was %s", describe(e), was.Status)
	case was.Status == cked.Held && e.Status != cked.Cancelling && e.Status != cked.Done:
		c.broken(badInput, "%s, and nobody has approved it", describe(e))
	case e.Status == cked.Cancelling && e.Queue == cked.Decommissions && e.Source == cked.FromRequest:
		c.broken(nothingLost, "%s, and nobody has asked for that", describe(e))
	case e.Status == cked.Removing && e.Result == "":
		c.entryRemoving(e, by)
	case e.Status == cked.Cancelled:
		if slices.Contains(s.started, string(cked.PreDrain)) && e.Machine.SystemUUID == m.serial && !c.hookRan(e, cked.OnCancel, by.basis.Cluster) {
			c.broken(exactUndo, "%s, and its on_cancel hook has not succeeded", describe(e))
		}
	case e.Status != cked.Done:
	case e.Result == cked.Rebooted && m.boots == s.boots:
		c.broken(nothingLost, "%s, and its machine has not booted", describe(e))
	case e.Result != cked.Removed && e.Result != cked.AlreadyGone:
	case m.node != nil && m.node.UID == e.Machine.UID:
		c.broken(nothingLost, "%s, and its Node is still there", describe(e))
	case was.Status != cked.Held && !e.KeepNode && (e.Approved || !e.AdmittedAt.IsZero()) && !c.hookRan(e, cked.PostRemove, by.basis.Cluster):
		c.broken(nothingLost, "%s, and its post_remove hook has not succeeded", describe(e))
	}
}

// entryRemoving judges the step past the point of no return.
func (c *checker) entryRemoving(e *cked.Entry, by *writer) {
	st, m := by.basis, c.machine(e.Node)
	if st.Halt() != nil || st.Paused[e.Queue] {
		c.broken(badInput, "%s, while its queue stands still", describe(e))
	}
	if e.Source == cked.FromCluster && inList(st.Cluster, e.Node) {
		c.broken(badInput, "%s, though it is listed", describe(e))
	}
	left := c.count(func(other *machine) bool {
		return other != m && other.controlPlane && (other.ready() || !c.steady(other))
	})
	if m.controlPlane && (left == 0 || c.surelyReady(m) && left < st.Constraints.ControlPlaneCount) {
		c.broken(withinBudget, "%s, which leaves %d control-plane nodes Ready", describe(e), left)
	}
}

func (c *checker) steady(m *machine) bool      { return c.now-m.changed > c.blur }
func (c *checker) surelyReady(m *machine) bool { return m.ready() && c.steady(m) }
func (c *checker) mayExist(m *machine) bool    { return m.node != nil || !c.steady(m) }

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
	s.boots, s.healthy, s.admitted, s.commanded = m.boots, c.surelyReady(m), by.began, never
	if !c.steady(m) {
		s.boots = -1
	}
	var queue, slots, zoneSlots, hour int
	for _, other := range c.stored.Entries {
		theirs, story := c.machine(other.Node), c.story(other)
		if story.healthy && by.began-story.admitted < time.Hour {
			hour++
		}
		if other.Attempt == nil {
			continue
		}
		if other != e && (theirs == m || other.Machine.ControlPlane && e.Machine.ControlPlane) {
			c.broken(withinBudget, "%s, while %s", describe(e), describe(other))
		}
		if other.Queue == e.Queue {
			queue++
		}
		if (other.Status == cked.Queued || other.Status == cked.Cancelling) && theirs.node != nil && !cordonedByCked(theirs) {
			continue // only its on_cancel hook is left
		}
		// A node that is down holds a slot only if its entry's command may have taken it down.
		if c.surelyReady(theirs) || story.healthy && story.commanded <= by.began && theirs.node != nil && other.Machine.UID == theirs.node.UID {
			if slots++; theirs.zone == m.zone {
				zoneSlots++
			}
		}
	}
	settings := c.stored.Cluster
	if most, limited := map[cked.Queue]*int{cked.Reboots: settings.Reboot.MaxConcurrentReboots, cked.Repairs: settings.Repair.MaxConcurrentRepairs}[e.Queue]; limited {
		c.within("its queue's limit", e, queue, new(cked.Count(*cmp.Or(most, new(1)))), 0)
	}
	if c.stored.Halt() != nil || c.stored.Paused[e.Queue] {
		c.broken(badInput, "%s, while its queue stands still", describe(e))
	}
	if !s.healthy {
		return
	}
	d, total := &settings.Decommission, c.count(c.mayExist)
	if !e.Allows(cked.ReasonBudget) {
		c.within("max_concurrent", e, slots, &d.MaxConcurrent, total)
		c.within("max_per_zone", e, zoneSlots, d.MaxPerZone, c.count(func(other *machine) bool { return other.zone == m.zone && c.mayExist(other) }))
		c.within("max_per_hour", e, hour, d.MaxPerHour, total)
	}
	if !e.Allows(cked.ReasonUnhealthyCluster) {
		c.within("max_unhealthy", e, c.count(c.downUnasked), &d.MaxUnhealthy, total)
	}
	open := func(w cked.Window) bool { open, _ := w.At(c.start.Add(by.began)); return open }
	if len(d.Windows) > 0 && !slices.ContainsFunc(d.Windows, open) && !e.Allows(cked.ReasonWindow) {
		c.broken(withinBudget, "%s, and no window is open", describe(e))
	}
	if d.Alerts != nil && c.alert != "" && by.began-c.alertSince > 15*time.Second && !e.Allows(cked.ReasonAlert) {
		c.broken(withinBudget, "%s, while %s fires", describe(e), c.alert)
	}
}

func (c *checker) within(setting string, e *cked.Entry, used int, limit *cked.Share, total int) {
	if limit != nil && used > limit.Of(total) {
		c.broken(withinBudget, "%s, which makes %d against %s: %s", describe(e), used, setting, limit)
	}
}

func (c *checker) downUnasked(m *machine) bool {
	return m.node != nil && !m.ready() && c.steady(m) && !slices.ContainsFunc(c.stored.Entries, func(e *cked.Entry) bool { return e.Node == m.name })
}

func cordonedByCked(m *machine) bool {
	return strings.Contains(m.node.Annotations["cked/added"], "cordon")
}
