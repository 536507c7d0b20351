package strategy

import (
	"fmt"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/live"
	"github.com/cked/cked/internal/phrase"
	"github.com/cked/cked/internal/quorum"
	"github.com/cked/cked/op"
)

// controlPlaneGate lets control-plane nodes go one at a time, whatever their queues.
func controlPlaneGate(_ *decision, f *fleet, e *entry) *cked.Blocker {
	if other := f.controlPlane; other != nil && e.node != nil && cked.IsControlPlane(e.node) {
		return wait(cked.ReasonControlPlane, other.Node, "control-plane nodes go one at a time; it opens when %s finishes", other.Node)
	}
	return nil
}

// peerGate takes no control-plane node down for maintenance while another is down: that could cost etcd its quorum.
func peerGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !e.ready() || !cked.IsControlPlane(e.node) {
		return nil
	}
	for _, node := range d.View.AllNodes() {
		if cked.IsControlPlane(node) && !live.Ready(node) && !d.retired(node) {
			return wait(cked.ReasonControlPlane, node.Name, "this control-plane node is not Ready; it opens when that is mended or retired")
		}
	}
	return nil
}

func controlPlaneCountGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !cked.IsControlPlane(e.node) {
		return nil
	}
	others, ready := 0, 0
	for _, node := range d.View.AllNodes() {
		// A retired machine may be Ready, but its etcd member is gone or about to be.
		if node.Name != e.Node && cked.IsControlPlane(node) && node.DeletionTimestamp == nil && !d.retired(node) {
			if others++; live.Ready(node) {
				ready++
			}
		}
	}
	switch need := d.State.Constraints.ControlPlaneCount; {
	case others == 0:
		return stuck(cked.ReasonControlPlane, e.Node, "it is the last control-plane node; add another first, or cancel this entry")
	case ready == 0 || ready < need && live.Ready(e.node):
		return stuck(cked.ReasonControlPlane, "control-plane-count", fmt.Sprintf(
			"it would leave %s Ready, and control-plane-count is %d; add or mend one, or lower the count with `ckecli constraints set`",
			phrase.Count(ready, "control-plane node"), need))
	}
	return nil
}

// hasMember reports whether removing an entry's node may leave an etcd member behind.
func hasMember(e *entry) bool {
	return !e.KeepNode && (e.Machine.ControlPlane || e.node != nil && cked.IsControlPlane(e.node)) &&
		!slices.Contains(e.StepsDone, op.MemberRemoved)
}

func manualStepGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !hasMember(e) || d.Members != nil || e.Allows(cked.ReasonControlPlane) {
		return nil
	}
	return stuck(cked.ReasonControlPlane, "etcd", "cked cannot remove its etcd member without cluster-etcd in the config file; "+
		"if it runs one, find it with `etcdctl member list` and run `etcdctl member remove ID`"+waiver(e, cked.ReasonControlPlane))
}

func quorumGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !hasMember(e) || d.Members == nil {
		return nil
	}
	d.WantsMembers = true
	if !d.before(d.Members.At.Add(freshFor)) {
		return wait(cked.ReasonQuorum, "etcd", "the members of etcd have not been read yet")
	}
	err := d.Members.Err
	if err == nil {
		_, _, err = quorum.Spare(d.Members.Value, e.Entry)
	}
	if err != nil {
		return stuck(cked.ReasonQuorum, "etcd", phrase.Clip(err.Error()))
	}
	return nil
}

// keepControlPlane asks the gates again just before the point of no return, as a drain can take
// long enough for another control-plane node to fail, or for this one to become one.
func (d *decision) keepControlPlane(e *entry) bool {
	switch {
	case e.Status == cked.Removing || !cked.IsControlPlane(e.node):
		return false
	case !e.Machine.ControlPlane:
		return d.requeue(e, "it has become a control-plane node")
	}
	return e.blockIf(controlPlaneCountGate(d, nil, e)) || e.blockIf(manualStepGate(d, nil, e)) || e.blockIf(quorumGate(d, nil, e))
}

func (d *decision) removeMember(e *entry) bool {
	if !hasMember(e) {
		return false
	}
	if d.Members == nil {
		return e.blockIf(manualStepGate(d, nil, e))
	}
	return d.run(e, op.RemoveEtcdMember(d.removal(e)))
}
