package admission

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/quorum"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// MembersUnread is the message of a wait for the members, which is no failure.
const MembersUnread = "the members of etcd have not been read yet"

// MembersKnown keeps a node from being taken for a worker before the members of etcd have been read.
// If they cannot be, the last list that could is good enough to tell.
func MembersKnown(c *Controller, _ *round.Entry) round.Outcome {
	if c.Members == nil {
		return round.Proceed()
	}
	staleAt, out := c.Members.At.Add(round.FreshFor), round.Proceed()
	switch {
	case !c.Now.Before(staleAt):
		out = round.Wait(cked.ReasonQuorum, "etcd", MembersUnread)
	case c.Members.Err != nil && c.Members.Value == nil:
		out = noQuorum(c.Members.Err, "")
	}
	return out.And(c.WakeAt(staleAt)).Watching(round.WatchMembers)
}

func noQuorum(err error, remedy string) round.Outcome {
	if err == nil {
		return round.Proceed()
	}
	if errors.Is(err, quorum.ErrAlarm) {
		return round.Stuck(cked.ReasonQuorum, "etcd", "%v; %s shows the alarms", err, round.Command("etcdctl alarm list"))
	}
	return round.Stuck(cked.ReasonQuorum, "etcd", "%s%s", phrase.Clip(err.Error()), remedy)
}

// OneControlPlane lets control-plane nodes go one at a time, whatever their queues.
func OneControlPlane(c *Controller, e *round.Entry) round.Outcome {
	if other := c.slots.controlPlane; other != nil && c.OfControlPlane(e) {
		return round.Wait(cked.ReasonControlPlane, other.Node, "control-plane nodes go one at a time; it waits until %s finishes", other.Node)
	}
	return round.Proceed()
}

// ControlPlanePeers takes no control-plane node down for a while as long as another is down.
func ControlPlanePeers(c *Controller, e *round.Entry) round.Outcome {
	if c.Down(e) || !c.IsControlPlane(e.Live) {
		return round.Proceed()
	}
	for _, node := range c.View.AllNodes() {
		if node.Name != e.Node && c.IsControlPlane(node) && !live.Ready(node) && c.Retirement(node) == nil {
			return round.Wait(cked.ReasonControlPlane, node.Name, "this control-plane node is not Ready, and no other goes down until it is mended or retired")
		}
	}
	return round.Proceed()
}

// ControlPlaneCount counts each role by itself, as no number of etcd nodes makes up for an API server.
func ControlPlaneCount(c *Controller, e *round.Entry) round.Outcome {
	if out := countRole(c, e, "control-plane node", cked.HasAPIServerRole); out.Stop {
		return out
	}
	// A member may well have its peers on machines that are no Nodes, which only the quorum can judge.
	members := c.MemberNodes()
	if !cked.HasEtcdRole(e.Live) && len(members) < 2 {
		return round.Proceed()
	}
	return countRole(c, e, "etcd node", func(node *corev1.Node) bool { return cked.HasEtcdRole(node) || members[node.Name] })
}

func countRole(c *Controller, e *round.Entry, role string, has func(*corev1.Node) bool) round.Outcome {
	if !has(e.Live) {
		return round.Proceed()
	}
	others, ready := 0, 0
	for _, node := range c.View.AllNodes() {
		// A retired machine may be Ready, but its etcd member is gone or about to be.
		if node.Name != e.Node && has(node) && node.DeletionTimestamp == nil && c.Retirement(node) == nil {
			others++
			if live.Ready(node) {
				ready++
			}
		}
	}
	switch need := c.State.Constraints.ControlPlaneCount; {
	case others == 0:
		return round.Stuck(cked.ReasonControlPlane, e.Node, "it is the last %s; add another first, or cancel this entry", role)
	case ready == 0 || ready < need && !c.Down(e):
		return round.Stuck(cked.ReasonControlPlane, "control-plane-count",
			"it would leave %s Ready, and control-plane-count is %d; add or mend one, or lower the count with `ckecli constraints set`",
			phrase.Count(ready, role), need)
	}
	return round.Proceed()
}

// HasMember reports whether removing an entry's node may leave an etcd member behind.
func HasMember(r *round.Round, e *round.Entry) bool {
	return !e.KeepNode && r.OfControlPlane(e) && !slices.Contains(e.StepsDone, op.MemberRemoved)
}

// MemberRemovable is closed if cked cannot remove the node's etcd member, or etcd could not do without it.
func MemberRemovable(c *Controller, e *round.Entry) round.Outcome {
	switch {
	case !HasMember(c.Round, e), c.Members == nil && e.Allows(cked.ReasonControlPlane):
		return round.Proceed()
	case c.Members == nil:
		return round.Stuck(cked.ReasonControlPlane, "etcd", "cked cannot remove its etcd member without cluster-etcd in the config file; "+
			"if it runs one, find it with `etcdctl member list` and run `etcdctl member remove ID`%s", e.Waiver(cked.ReasonControlPlane))
	}
	out := MembersKnown(c, e)
	if out.Stop {
		return out
	}
	_, _, err := quorum.Spare(c.Members.Value, e.Entry)
	return out.And(noQuorum(cmp.Or(c.Members.Err, err), ""))
}

// PowerOffKeepsQuorum keeps a machine running whose kubelet or Node is gone, but whose member etcd needs.
func PowerOffKeepsQuorum(c *Controller, e *round.Entry) round.Outcome {
	if c.Members == nil || !c.OfControlPlane(e) || slices.Contains(e.StepsDone, op.MemberRemoved) {
		return round.Proceed()
	}
	out := MembersKnown(c, e)
	if out.Stop {
		return out
	}
	return out.And(noQuorum(cmp.Or(c.Members.Err, quorum.SurvivesStop(c.Members.Value, e.Entry)),
		"; its hook runs once etcd can do without it, or you have removed its member with etcdctl"))
}

// OutageKeepsQuorum takes a control-plane node down for a while only if the other healthy voters are
// a majority of all voters. A node that is down must be repairable while etcd is too.
func OutageKeepsQuorum(c *Controller, e *round.Entry) round.Outcome {
	if c.Members == nil || c.Down(e) && c.Members.Err != nil {
		return round.Proceed()
	}
	out := MembersKnown(c, e)
	// A machine that is no Node may well be a member.
	if out.Stop || e.Live != nil && !c.OfControlPlane(e) {
		return out
	}
	remedy := "; mend the unhealthy members first"
	if quorum.Waivable(c.Members.Value) {
		remedy = "; Kubernetes would stop until this node is back" + e.Waiver(cked.ReasonQuorum)
	}
	return out.And(noQuorum(cmp.Or(c.Members.Err, quorum.SurvivesOutage(c.Members.Value, e.Entry)), remedy))
}

// ControlPlanesLast has a queue's control-plane nodes go last, and never beside one of its workers.
func ControlPlanesLast(c *Controller, e *round.Entry) round.Outcome {
	if !c.IsControlPlane(e.Live) {
		if other := c.slots.controlPlane; other != nil && other.Queue == e.Queue {
			return round.Wait(cked.ReasonControlPlane, other.Node, "no worker reboots beside a control-plane node; it waits until %s finishes", other.Node)
		}
		return round.Proceed()
	}
	// Workers have been through the gates by now. One that needs action does not hold this node up.
	for _, other := range c.Open {
		stuck := other.HasBlocker(func(b cked.Blocker) bool { return b.NeedsAction })
		if other.Queue == e.Queue && !c.OfControlPlane(other) && (other.Attempt != nil || !stuck && !HoldsState(c.Round, other)) {
			return round.Wait(cked.ReasonControlPlane, "workers", "control-plane nodes reboot last; it waits until the workers have finished or been cancelled, %s among them", other.Node)
		}
	}
	return round.Proceed()
}
