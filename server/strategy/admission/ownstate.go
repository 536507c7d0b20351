package admission

import (
	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/round"
)

// OwnState keeps the server from taking out the machine that has the only record of that.
func OwnState(c *Controller, e *round.Entry) round.Outcome {
	if !EndangersState(c.Round, e) {
		return round.Proceed()
	}
	remedy := "run cked on another machine, and take the state there with `ckecli state export`"
	if c.StateHost.InPod {
		remedy = "delete cked's pod if its volume can follow it to another node, or move the state to an outside etcd with `ckecli state export`"
	}
	return round.Stuck(cked.ReasonOwnState, e.Node, "cked runs on this node with its only state; %s", remedy)
}

// OwnHostLast keeps the server's own host waiting while another entry of its queue can run, because
// nothing moves until that host is back. The others have been through the gates by now.
func OwnHostLast(c *Controller, own *round.Entry) round.Outcome {
	if c.StateHost.InPod || !HoldsState(c.Round, own) {
		return round.Proceed()
	}
	for _, e := range c.Open {
		if e.Queue == own.Queue && e.Node != own.Node && (e.Attempt != nil || e.Status == cked.Queued && !e.Blocked()) {
			return round.Wait(cked.ReasonOwnState, own.Node, "cked runs on this node, so it reboots last; it waits until no other reboot can run")
		}
	}
	return round.Proceed()
}

// EndangersState reports whether an entry would take the only state down for good. A reboot is safe
// outside a pod: it is stored before its command runs, and the server comes back with the machine.
func EndangersState(r *round.Round, e *round.Entry) bool {
	return (!e.Policy.SparesOwnHost || r.StateHost.InPod) && HoldsState(r, e)
}

// HoldsState reports whether an entry's machine is the one that the embedded etcd runs on. An ID
// that several Nodes report says nothing: kind's nodes share a boot ID, and clones a machine ID.
func HoldsState(r *round.Round, e *round.Entry) bool {
	if r.StateNode != "" {
		return e.Node == r.StateNode
	}
	host, bootID, machineID := r.StateHost, "", e.Machine.MachineID
	if e.Live != nil {
		bootID, machineID = e.Live.Status.NodeInfo.BootID, e.Live.Status.NodeInfo.MachineID
	}
	sameBoot := bootID != "" && bootID == host.BootID
	// The boot ID is of no use once the Node is gone, or after a boot until the kubelet has reported.
	sameMachine := machineID != "" && machineID == host.MachineID
	if !sameBoot && !sameMachine {
		return false
	}
	for _, other := range r.View.AllNodes() {
		info := &other.Status.NodeInfo
		if other != e.Live && (host.BootID != "" && info.BootID == host.BootID || !sameBoot && info.MachineID == machineID) {
			return false
		}
	}
	return true
}
