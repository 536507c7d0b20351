package strategy

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/quorum"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
)

// matchMembers returns the names of the Nodes at whose address the cluster's etcd has a member.
func (d *decision) matchMembers() map[string]bool {
	if d.Members == nil {
		return nil
	}
	nodes := map[string]bool{}
	for _, member := range d.Members.Value {
		for _, host := range quorum.Hosts(member) {
			for _, node := range d.roster.Find(host) {
				nodes[node.Name] = true
			}
		}
	}
	return nodes
}

func (d *decision) isControlPlane(node *corev1.Node) bool {
	return node != nil && (cked.IsControlPlane(node) || d.memberNodes[node.Name])
}

// controlPlane reports whether an entry's node is one, or was when it was admitted.
func (d *decision) controlPlane(e *entry) bool {
	return e.Machine.ControlPlane || d.isControlPlane(e.node)
}

// membersGate keeps a node from being taken for a worker before the members of etcd have been read.
// If they cannot be, the last list that could is good enough to tell.
func membersGate(d *decision, _ *fleet, _ *entry) *cked.Blocker {
	if d.Members == nil {
		return nil
	}
	d.WantsMembers = true
	switch {
	case !d.before(d.Members.At.Add(freshFor)):
		return wait(cked.ReasonQuorum, "etcd", "the members of etcd have not been read yet")
	case d.Members.Err != nil && d.Members.Value == nil:
		return stuck(cked.ReasonQuorum, "etcd", phrase.Clip(d.Members.Err.Error()))
	}
	return nil
}

// controlPlaneGate lets control-plane nodes go one at a time, whatever their queues.
func controlPlaneGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	if other := f.controlPlane; other != nil && d.isControlPlane(e.node) {
		return wait(cked.ReasonControlPlane, other.Node, "control-plane nodes go one at a time; it opens when %s finishes", other.Node)
	}
	return nil
}

// peerGate takes no control-plane node down for maintenance while another is down: that could cost etcd its quorum.
func peerGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if d.down(e) || !d.isControlPlane(e.node) {
		return nil
	}
	for _, node := range d.View.AllNodes() {
		if node.Name != e.Node && d.isControlPlane(node) && !live.Ready(node) && !d.retired(node) {
			return wait(cked.ReasonControlPlane, node.Name, "this control-plane node is not Ready; it opens when that is mended or retired")
		}
	}
	return nil
}

// controlPlaneCountGate counts each role by itself, as no number of etcd nodes makes up for an API server.
func controlPlaneCountGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if blocker := d.countRole(e, "control-plane node", cked.HasAPIServerRole); blocker != nil {
		return blocker
	}
	// A member may well have its peers on machines that are no Nodes, which only the quorum can judge.
	if !cked.HasEtcdRole(e.node) && len(d.memberNodes) < 2 {
		return nil
	}
	return d.countRole(e, "etcd node", func(node *corev1.Node) bool { return cked.HasEtcdRole(node) || d.memberNodes[node.Name] })
}

func (d *decision) countRole(e *entry, role string, has func(*corev1.Node) bool) *cked.Blocker {
	if !has(e.node) {
		return nil
	}
	others, ready := 0, 0
	for _, node := range d.View.AllNodes() {
		// A retired machine may be Ready, but its etcd member is gone or about to be.
		if node.Name != e.Node && has(node) && node.DeletionTimestamp == nil && !d.retired(node) {
			if others++; live.Ready(node) {
				ready++
			}
		}
	}
	switch need := d.State.Constraints.ControlPlaneCount; {
	case others == 0:
		return stuck(cked.ReasonControlPlane, e.Node, "it is the last "+role+"; add another first, or cancel this entry")
	case ready == 0 || ready < need && !d.down(e):
		return stuck(cked.ReasonControlPlane, "control-plane-count", fmt.Sprintf(
			"it would leave %s Ready, and control-plane-count is %d; add or mend one, or lower the count with `ckecli constraints set`",
			phrase.Count(ready, role), need))
	}
	return nil
}

// hasMember reports whether removing an entry's node may leave an etcd member behind.
func (d *decision) hasMember(e *entry) bool {
	return !e.KeepNode && d.controlPlane(e) && !slices.Contains(e.StepsDone, op.MemberRemoved)
}

func manualStepGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !d.hasMember(e) || d.Members != nil || e.Allows(cked.ReasonControlPlane) {
		return nil
	}
	return stuck(cked.ReasonControlPlane, "etcd", "cked cannot remove its etcd member without cluster-etcd in the config file; "+
		"if it runs one, find it with `etcdctl member list` and run `etcdctl member remove ID`"+waiver(e, cked.ReasonControlPlane))
}

func quorumGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !d.hasMember(e) || d.Members == nil {
		return nil
	}
	if blocker := membersGate(d, nil, e); blocker != nil {
		return blocker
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

// fenceCostsQuorum keeps a machine running whose kubelet is dead, but whose member etcd needs.
func (d *decision) fenceCostsQuorum(e *entry) *cked.Blocker {
	if d.Members == nil || !d.controlPlane(e) {
		return nil
	}
	if err := cmp.Or(d.Members.Err, quorum.SurvivesStop(d.Members.Value, e.Entry)); err != nil {
		return stuck(cked.ReasonQuorum, "etcd", phrase.Clip(err.Error())+"; it is fenced once etcd can do without it, or you have removed its member with etcdctl")
	}
	return nil
}

// keepControlPlane asks the gates again just before the point of no return, as a drain can take
// long enough for another control-plane node to fail, or for this one to become one.
func (d *decision) keepControlPlane(e *entry) bool {
	switch {
	case e.Status == cked.Removing:
		return false
	case e.blockIf(membersGate(d, nil, e)):
		return true
	case !d.isControlPlane(e.node):
		return false
	case !e.Machine.ControlPlane:
		return d.requeue(e, "it has become a control-plane node")
	}
	return e.blockIf(controlPlaneCountGate(d, nil, e)) || e.blockIf(manualStepGate(d, nil, e)) || e.blockIf(quorumGate(d, nil, e))
}

func (d *decision) removeMember(e *entry) bool {
	if !d.hasMember(e) {
		return false
	}
	if d.Members == nil {
		return e.blockIf(manualStepGate(d, nil, e))
	}
	return d.run(e, op.RemoveEtcdMember(d.removal(e)))
}
