package strategy

import (
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
)

const defaultRepairTimeout = 30 * time.Second

// repairStep returns the operation of a repair entry and its current step. Either may be nil.
func (d *decision) repairStep(e *cked.Entry) (*cked.RepairOperation, *cked.RepairStep) {
	operation, err := d.State.Cluster.Repair.Find(*e.Repair)
	if err != nil || e.Repair.Step >= len(operation.RepairSteps) {
		return operation, nil
	}
	return operation, &operation.RepairSteps[e.Repair.Step]
}

// repair runs the current step's command, watches the machine's health, and moves on.
func (d *decision) repair(e *entry) {
	operation, step := d.repairStep(e.Entry)
	switch run := e.Attempt.Run; {
	case d.awaitCommand(e):
	case d.State.Halt() != nil:
		d.paused(e)
	case step == nil:
		d.fail(e, "its step is no longer in cluster.yml")
	case run == nil || retries(run, step.CommandLimits):
		d.tryRepair(e, step)
	case run.Command == cked.OutcomeFailed, run.Success == cked.OutcomeFailed:
		d.fail(e, run.Failure)
	// A command whose outcome is unknown is not run again: it may not be safe to repeat.
	case run.Check == "":
		check := op.MachineCommand{
			Setting: "health_check_command", Args: operation.HealthCheckCommand,
			Timeout: seconds(operation.CommandTimeoutSeconds, defaultRepairTimeout), Node: e.node,
		}
		d.runCommand(e, check.Setting, op.CheckHealth(e.Entry, check, !d.before(run.EndedAt.Add(seconds(step.WatchSeconds, 0)))))
	case run.Check == cked.OutcomeFailed && e.Repair.Step+1 == len(operation.RepairSteps):
		d.fail(e, "still unhealthy after the last step: "+run.Failure)
	case run.Check == cked.OutcomeFailed:
		d.update(e, func(next *cked.Entry) {
			next.Repair.Step++
			next.Status, next.AdmittedAt, next.Attempt.Run = d.firstStatus(next), d.now.UTC(), nil
			next.Note(d.event(cked.EventStep, fmt.Sprintf("still unhealthy; going on to step %d", next.Repair.Step+1)))
		})
	case run.Success != "" || len(operation.SuccessCommand) == 0:
		d.giveBack(e, cked.Succeeded)
	case !d.paused(e):
		success := op.MachineCommand{
			Setting: "success_command", Args: operation.SuccessCommand,
			Timeout: seconds(operation.SuccessCommandTimeout, defaultRepairTimeout), Node: e.node,
		}
		d.runCommand(e, success.Setting, op.FinishRepair(e.Entry, success))
	}
}

func (d *decision) tryRepair(e *entry, step *cked.RepairStep) {
	command := op.MachineCommand{Setting: "repair_command", Args: step.RepairCommand, Timeout: seconds(step.CommandTimeoutSeconds, defaultRepairTimeout), Node: e.node}
	if d.paused(e) || d.spareState(e) || d.awaitRetry(e, command.Setting, step.CommandLimits) {
		return
	}
	var drained *op.Removal
	if d.drains(e.Entry) {
		if e.Status != cked.Draining && (d.secure(e) || d.drain(e)) {
			return
		}
		drained = new(d.removal(e))
	}
	d.runCommand(e, command.Setting, op.RepairMachine(e.Entry, command, drained, d.now))
}

// firstStatus returns the status in which an admitted entry, or its next repair step, starts.
func (d *decision) firstStatus(e *cked.Entry) cked.Status {
	if d.drains(e) {
		return cked.Draining
	}
	return cked.Repairing
}

// fail ends a repair. A Node that it has cordoned stays so until the entry is deleted.
func (d *decision) fail(e *entry, why string) {
	d.update(e, func(next *cked.Entry) {
		next.Note(d.event(cked.EventStep, why))
		next.KeepsCordon = e.node != nil && marks.BelongTo(e.node, e.ID()) && e.node.Spec.Unschedulable
		d.finish(next, cked.Done, cked.Failed)
	})
}
