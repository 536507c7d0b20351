package strategy

import (
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// repair runs the steps of a repair operation on a machine, which need not be a Node, until it is healthy.
var repair = workflow{
	Policy: round.Policy{
		Returns: true, Rank: 2,
		AdmissionOrder: repairOrder,
		FirstStatus:    func(r *round.Round, e *entry) cked.Status { return firstStatusOfStep(r, e.Entry) },
		Unable:         missingRepairOperation,
		Concurrency:    func(c *cked.Cluster) (*int, string) { return c.Repair.MaxConcurrentRepairs, "max_concurrent_repairs" },
		Eviction:       func(c *cked.Cluster) *cked.Eviction { return &c.Repair.Eviction },
		DestroysData: func(r *round.Round, e *entry) bool {
			_, step := repairStep(r, e.Entry)
			return step != nil && step.DestroysData
		},
		MayDestroyData: laterStepDestroysData,
		Cancel:         func(e *entry) string { return fmt.Sprintf("%s delete %d", e.Queue.Command(), e.Index) },
		IfUnreachable:  func(*entry) string { return "begin the repair with a step that has no need_drain" },
	},
	gates: func(g *engine, e *entry) []admission.Gate {
		if g.Down(e) {
			return repairGatesIfDown
		}
		return repairGates
	},
	guards:        sharedGuards,
	lastGuards:    returningLastGuards,
	onNodeChanged: bindToMachine,
	stages: map[cked.Status][]stage{
		cked.Held:      {hold},
		cked.Queued:    queueStages,
		cked.Draining:  {awaitBackground, giveUpDrain, halted, tryRepair},
		cked.Repairing: {awaitCommand, yieldToDecommission, halted, tryRepair, checkHealth, runSuccessCommand, returnToService(always(cked.Succeeded))},
	},
	cancel: sequence(interruptSteps, when(mayBeDown, yieldToDecommission), awaitRepairEffect, cancel),
}

var (
	// The repair of what is down already disrupts nothing.
	repairGatesIfDown = slices.Concat(everyEntryGates, returningGates, []admission.Gate{admission.OwnState})
	repairGates       = slices.Concat(repairGatesIfDown, disruptionGates)
)

const defaultRepairTimeout = 30 * time.Second

// repairOrder lets a repair that has not had a turn go before the other queues.
func repairOrder(_ *round.Round, e *entry) int {
	if e.AdmittedAt.IsZero() {
		return -1
	}
	return 0
}

func missingRepairOperation(r *round.Round, e *entry) outcome {
	if _, err := r.State.Cluster.Repair.Find(*e.Repair); err != nil {
		return round.Stuck(cked.ReasonHook, "repair_procedures", "%s", phrase.Clip(err.Error()))
	}
	return round.Proceed()
}

// repairStep returns the operation of a repair entry and its current step. Either may be nil.
func repairStep(r *round.Round, e *cked.Entry) (*cked.RepairOperation, *cked.RepairStep) {
	operation, err := r.State.Cluster.Repair.Find(*e.Repair)
	if err != nil || e.Repair.Step >= len(operation.RepairSteps) {
		return operation, nil
	}
	return operation, &operation.RepairSteps[e.Repair.Step]
}

func laterStepDestroysData(r *round.Round, e *entry) bool {
	operation, step := repairStep(r, e.Entry)
	return step != nil && slices.ContainsFunc(operation.RepairSteps[e.Repair.Step:], func(later cked.RepairStep) bool { return later.DestroysData })
}

// yieldToDecommission cancels a repair whose machine someone has since powered off, to retire it.
func yieldToDecommission(g *engine, e *entry) outcome {
	if e.Live == nil || e.Ready() || e.Attempt.Run == nil {
		return round.Proceed()
	}
	for _, other := range g.Open {
		if other.Node == e.Node && other.Status == cked.Queued && !other.Policy.Returns && !g.State.Stopped(other.Queue) && other.PoweredOff.Holds(e.Live) {
			return giveWay(g, e, other)
		}
	}
	return round.Proceed()
}

// awaitRepairEffect keeps the slot of a deleted repair for as long as its command was to be watched,
// as that may take the machine down yet.
func awaitRepairEffect(g *engine, e *entry) outcome {
	_, step := repairStep(g.Round, e.Entry)
	if step == nil || !mayBeDown(g, e) || e.Allows(cked.ReasonNodeNotWorking) {
		return round.Proceed()
	}
	run := e.Attempt.Run
	until := run.ReturnDue(round.Seconds(step.WatchSeconds, 0))
	if run.Check != "" || !g.Now.Before(until) || e.Ready() && run.BootID != "" && restarted(e) {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonNodeNotWorking, e.Node, "its command has run, so it keeps its slot until it has booted, or watch_seconds end at %s%s",
		round.Clock(until), e.Waiver(cked.ReasonNodeNotWorking)).WakeAt(until)
}

func firstStatusOfStep(r *round.Round, e *cked.Entry) cked.Status {
	if _, step := repairStep(r, e); step != nil && step.NeedDrain && e.Machine.UID != "" {
		return cked.Draining
	}
	return cked.Repairing
}

func repairCommand(e *entry, setting string, args []string, timeoutSeconds *int) op.MachineCommand {
	return op.MachineCommand{Setting: setting, Args: args, Timeout: round.Seconds(timeoutSeconds, defaultRepairTimeout), Node: e.Live}
}

// tryRepair runs the current step's command. It proceeds once that has run and has not failed. A
// command whose outcome is unknown is not run again, as it may not be safe to repeat.
func tryRepair(g *engine, e *entry) outcome {
	_, step := repairStep(g.Round, e.Entry)
	switch run := e.Attempt.Run; {
	case step == nil:
		return failRepair(g, e, "its step is no longer in cluster.yml")
	case run == nil || mayRetry(run, step.CommandLimits):
		return g.run(e, awaitRetry("repair_command", step.CommandLimits), prepareForCommand, runRepairCommand)
	case run.Command == cked.OutcomeFailed, run.Success == cked.OutcomeFailed:
		return failRepair(g, e, run.Failure)
	}
	return round.Proceed()
}

func runRepairCommand(g *engine, e *entry) outcome {
	_, step := repairStep(g.Round, e.Entry)
	command := repairCommand(e, "repair_command", step.RepairCommand, step.CommandTimeoutSeconds)
	var drained *op.Removal
	if g.Drains(e) {
		drained = new(g.drainer.Removal(e))
	}
	return runCommand(g, e, command, op.RepairMachine(e.Entry, command, drained, g.Now))
}

// checkHealth watches the machine after a step, and goes on to the next step if it stays unhealthy.
func checkHealth(g *engine, e *entry) outcome {
	operation, step := repairStep(g.Round, e.Entry)
	switch run := e.Attempt.Run; {
	case run.Check == "":
		check := repairCommand(e, "health_check_command", operation.HealthCheckCommand, operation.CommandTimeoutSeconds)
		deadline := run.EndedAt.Add(round.Seconds(step.WatchSeconds, 0))
		return runCommand(g, e, check, op.CheckHealth(e.Entry, check, !g.Now.Before(deadline))).And(g.WakeAt(deadline))
	case run.Check != cked.OutcomeFailed:
		return round.Proceed()
	case e.Repair.Step+1 == len(operation.RepairSteps):
		return failRepair(g, e, "still unhealthy after the last step: "+run.Failure)
	}
	following := e.Clone()
	following.Repair.Step++
	return round.Transition(e, firstStatusOfStep(g.Round, following), func(next *cked.Entry) {
		next.Repair, next.Attempt.Run = following.Repair, nil
		next.BeginAttempt(g.Now)
		next.Note(g.Event(cked.EventStep, fmt.Sprintf("still unhealthy; going on to step %d", next.Repair.Step+1)))
	})
}

func runSuccessCommand(g *engine, e *entry) outcome {
	operation, _ := repairStep(g.Round, e.Entry)
	if e.Attempt.Run.Success != "" || len(operation.SuccessCommand) == 0 {
		return round.Proceed()
	}
	if out := paused(g, e); out.Stop {
		return out
	}
	success := repairCommand(e, "success_command", operation.SuccessCommand, operation.SuccessCommandTimeout)
	return runCommand(g, e, success, op.FinishRepair(e.Entry, success))
}

// failRepair ends a repair. A Node that it has cordoned stays so until the entry is deleted.
func failRepair(g *engine, e *entry, why string) outcome {
	return g.FinishWith(e, cked.Done, cked.Failed, func(next *cked.Entry) {
		next.Note(g.Event(cked.EventStep, why))
		next.KeepsCordon = e.Live != nil && marks.BelongTo(e.Live, e.ID()) && e.Live.Spec.Unschedulable
	})
}
