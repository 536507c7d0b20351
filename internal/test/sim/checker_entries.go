package sim

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// longestSilence is how long an open entry may stay as it is, and name no blocker.
const longestSilence = 15 * time.Second

// wrote judges a write to etcd. by is nil for an administrator.
func (c *checker) wrote(before *state.State, by *writer) {
	c.checkSilence(before)
	if c.stored.Cluster != before.Cluster && c.stored.Halt() == nil {
		c.deadAfter = c.stored.Cluster.Decommission.DeadAfter.Duration
		for _, n := range c.stored.Cluster.Nodes {
			c.listed[n.Hostname] = true
		}
	}
	for _, e := range c.stored.Entries {
		if e.Revision != c.stored.Revision {
			continue
		}
		s := c.story(e)
		if s.silent = c.now; s.meant == nil && e.Machine.UID != "" {
			s.meant, s.address = c.machine(e.Node), e.Machine.Addresses[0]
		}
		was := before.Entry(e.ID())
		if was != nil && was.Status != e.Status && !was.CanBecome(e.Status) {
			c.broken(legalStatus, "%s, after it was %s", describe(e), was.Status)
		}
		if was != nil && was.Attempt != nil && was.Attempt.Slot && (e.Attempt == nil || !e.Attempt.Slot) {
			c.slotFreed(was, e)
		}
		if was != nil && e.Maintenance != nil {
			c.maintenance.entryWritten(was, e, by)
		}
		if by != nil && e.Rollout != nil {
			c.rollouts.entryWritten(before, was, e, by)
		}
		switch {
		case by == nil, was == nil && e.Rollout != nil:
		case was == nil:
			c.entryMade(e)
		case was.Attempt == nil && e.Attempt != nil:
			c.entryAdmitted(e, by)
			c.entryChanged(was, e, by)
		// Its node was down, and the drain goes on now that it is back.
		case was.Attempt != nil && e.Attempt != nil && !was.Attempt.Slot && e.Attempt.Slot:
			c.slotTaken(e, by)
		default:
			c.entryChanged(was, e, by)
		}
	}
	for _, r := range c.stored.Rollouts {
		if r.Revision == c.stored.Revision && by != nil {
			c.rollouts.rolloutWritten(before.Rollout(r.Name), r, by)
		}
	}
}

func (c *checker) checkSilence(st *state.State) {
	for _, e := range st.Entries {
		if e.Status.Finished() {
			continue
		}
		if slices.ContainsFunc(st.Progress[e.ID()].Blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonAddress }) {
			c.met[addressRefused] = true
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
	if was.Status != e.Status && (e.Status == cked.Removing && e.Result == "" || e.Result == cked.Rebooted || e.Result == cked.Succeeded || e.Result == cked.Maintained) {
		c.replicas.recovered(e)
	}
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
	case e.Result == cked.Replaced && e.Machine.SystemUUID == m.serial:
		c.broken(nothingLost, "%s, and it is the same machine", describe(e))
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
	if m.controlPlane && (left == 0 || c.surelyUp(e) && left < st.Constraints.ControlPlaneCount) {
		c.broken(withinBudget, "%s, which leaves %d control-plane nodes Ready", describe(e), left)
	}
}
