package strategy

import (
	"slices"

	"github.com/cked/cked"
)

// ownStateGate keeps the server from taking out the machine that has the only record of that.
// A reboot is safe outside a pod: it is stored before its command runs, and the server comes back
// with the machine.
func ownStateGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if e.Queue == cked.Reboots && !d.StateHost.InPod || !d.holdsState(e) {
		return nil
	}
	remedy := "run cked on another machine, and take the state there with `ckecli state export`"
	if d.StateHost.InPod {
		remedy = "delete cked's pod if its volume can follow it to another node, or move the state to an outside etcd with `ckecli state export`"
	}
	return stuck(cked.ReasonOwnState, e.Node, "cked runs on this node with its only state; "+remedy)
}

// spareState asks that gate again, as the server may have moved to a node since it was admitted.
func (d *decision) spareState(e *entry) bool { return e.blockIf(ownStateGate(d, nil, e)) }

// holdsState reports whether an entry's machine is the one that the embedded etcd runs on. An ID
// that several Nodes report says nothing: kind's nodes share a boot ID, and clones a machine ID.
func (d *decision) holdsState(e *entry) bool {
	if d.StateNode != "" {
		return e.Node == d.StateNode
	}
	host, bootID, machineID := d.StateHost, "", e.Machine.MachineID
	if e.node != nil {
		bootID, machineID = e.node.Status.NodeInfo.BootID, e.node.Status.NodeInfo.MachineID
	}
	sameBoot := bootID != "" && bootID == host.BootID
	// The boot ID is of no use once the Node is gone, or after a boot until the kubelet has reported.
	sameMachine := machineID != "" && machineID == host.MachineID
	if !sameBoot && !sameMachine {
		return false
	}
	for _, other := range d.View.AllNodes() {
		info := &other.Status.NodeInfo
		if other != e.node && (host.BootID != "" && info.BootID == host.BootID || !sameBoot && info.MachineID == machineID) {
			return false
		}
	}
	return true
}

// rebootOwnHostLast keeps the reboot of the server's own host from admission while another can
// run, because nothing moves until that host is back.
func (d *decision) rebootOwnHostLast(own *entry) {
	if own.Queue != cked.Reboots || d.StateHost.InPod || !d.holdsState(own) || !slices.Contains(d.candidates, own) {
		return
	}
	f := d.newFleet()
	if slices.ContainsFunc(d.open, func(e *entry) bool { return e.Queue == cked.Reboots && e.Node != own.Node && d.canRun(f, e) }) {
		d.candidates = slices.DeleteFunc(d.candidates, func(e *entry) bool { return e == own })
		own.block(cked.ReasonOwnState, own.Node, "cked runs on this node, so it reboots last; it opens when no other reboot can run")
	}
}

// canRun reports whether a reboot is under way, or waits for no more than the workers' reboots.
func (d *decision) canRun(f *fleet, e *entry) bool {
	switch {
	case e.Attempt != nil:
		return true
	case e.Status != cked.Queued:
		return false
	case !e.Machine.Is(e.node) || d.byNode[e.Node] != e:
		// It does not reach the gates yet. If it is not about to, a blocker says why.
		return len(d.State.Progress[e.ID()].Blockers) == 0
	}
	return !slices.ContainsFunc(d.checkGates(f, e), func(b cked.Blocker) bool { return b.Reason != cked.ReasonControlPlane || b.Object != "workers" })
}
