package strategy

import (
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
)

// reboot reboots an empty node, and gives it back once it is up on a new boot.
func (d *decision) reboot(e *entry) {
	settings := &d.State.Cluster.Reboot
	command := op.MachineCommand{Setting: "reboot_command", Args: settings.RebootCommand, Timeout: seconds(settings.CommandTimeoutSeconds, 0), Node: e.node}
	run := e.Attempt.Run
	booted := run != nil && e.node.Status.NodeInfo.BootID != run.BootID
	switch {
	case d.awaitCommand(e):
	case run != nil && d.giveWay(e):
	// A failed command did not take down a node that was down already.
	case run != nil && !live.Ready(e.node) && (e.Attempt.Slot || run.Command != cked.OutcomeFailed):
		d.awaitBoot(e)
	case booted && d.State.Halt() != nil:
		d.paused(e)
	case booted && !live.Ready(e.node):
		d.awaitBoot(e)
	case booted && len(settings.BootCheckCommand) > 0 && run.Check != cked.OutcomeOK:
		check := op.MachineCommand{Setting: "boot_check_command", Args: settings.BootCheckCommand, Timeout: command.Timeout, Node: e.node}
		d.runCommand(e, check.Setting, op.CheckBoot(e.Entry, check))
	case booted:
		d.giveBack(e, cked.Rebooted)
	// It may go down at any moment, so it stays cordoned.
	case run != nil && d.secure(e):
	case run != nil && !retries(run, settings.CommandLimits):
		d.awaitShutdown(e)
	case d.paused(e), e.blockIf(d.unfit(e.Entry)), d.awaitRetry(e, command.Setting, settings.CommandLimits):
	case run != nil && d.drain(e):
	default:
		d.runCommand(e, command.Setting, op.RebootNode(d.removal(e), command))
	}
}

// awaitShutdown waits for a node that is still on its old boot, with no try left to make.
func (d *decision) awaitShutdown(e *entry) {
	run := e.Attempt.Run
	patient := d.before(run.EndedAt.Add(d.timeout(e)))
	failure := run.Failure
	if run.Command == cked.OutcomeUnknown {
		failure = "the server stopped while reboot_command ran"
	}
	switch {
	case run.Command == cked.OutcomeOK:
		e.blockIf(&cked.Blocker{Reason: cked.ReasonHook, Object: "reboot_command", NeedsAction: !patient, Message: fmt.Sprintf(
			"it exited 0 at %s, but the Node has no new bootID yet; reboot the machine, or `ckecli reboot-queue cancel %d`", clock(run.EndedAt), e.Index)})
	case patient:
		// A command often fails just because the machine went down under it, and its Node is Ready for a while yet.
		e.block(cked.ReasonHook, "reboot_command", failure+"; the node stays cordoned for eviction_timeout_seconds, in case it reboots all the same")
	default:
		d.requeue(e, failure)
	}
}

// awaitBoot waits for a node that is down. One that the reboot took down keeps its slot however
// long that takes, so that a bad update stops there.
func (d *decision) awaitBoot(e *entry) {
	if !e.Attempt.Slot && !d.before(e.Attempt.Run.EndedAt.Add(d.timeout(e))) {
		d.requeue(e, "it was down before, and has not come back")
		return
	}
	e.block(cked.ReasonNodeUnreachable, e.Node, fmt.Sprintf(
		"it is rebooting, and not Ready yet; if it stays down, repair it or `ckecli reboot-queue cancel %d`", e.Index))
}

// giveWay cancels a reboot that has not worked for the sake of a repair of that node, or of its
// decommission once the machine is known to be off.
func (d *decision) giveWay(e *entry) bool {
	grace := time.Duration(d.State.Constraints.WaitSecondsToRepairRebooting) * time.Second
	if e.ready() {
		grace = max(grace, d.timeout(e))
	}
	for _, other := range d.open {
		if other.Node != e.Node || other.Status != cked.Queued || d.State.Paused[other.Queue] || d.unfit(other.Entry) != nil {
			continue
		}
		if other.PoweredOff.Holds(e.node) || other.Queue == cked.Repairs && !d.before(e.Attempt.Run.StartedAt.Add(grace)) {
			return d.update(e, func(next *cked.Entry) {
				next.Cancel(cked.Event{At: d.now, Message: "it gives way to a " + string(other.Queue)})
			})
		}
	}
	return false
}

// unreachableGate keeps reboots from adding to trouble that nobody is dealing with.
func unreachableGate(d *decision, f *fleet, _ *entry) *cked.Blocker {
	limit := d.State.Constraints.MaximumUnreachableNodesForReboot
	if len(f.unattended) <= limit {
		return nil
	}
	return wait(cked.ReasonUnhealthyCluster, "maximum-unreachable-nodes-for-reboot",
		"not Ready and in no queue: %s; it opens when no more than %d are", phrase.List(f.unattended), limit)
}

// rebootOrderGate has control-plane nodes reboot last, and never beside a worker.
func rebootOrderGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	if !d.isControlPlane(e.node) {
		if other := f.controlPlane; other != nil && other.Queue == cked.Reboots {
			return wait(cked.ReasonControlPlane, other.Node, "no worker reboots beside a control-plane node; it opens when %s finishes", other.Node)
		}
		return nil
	}
	// Workers have been through the gates by now. One that is blocked does not hold this node up.
	for _, other := range d.open {
		if other.Queue == cked.Reboots && !d.controlPlane(other) && (other.Attempt != nil || len(other.progress.Blockers) == 0) {
			return wait(cked.ReasonControlPlane, "workers", "control-plane nodes reboot last; it opens when the workers have finished")
		}
	}
	return nil
}
