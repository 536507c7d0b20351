package strategy

import (
	"cmp"
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// What the workflows share that run a command on a machine, and then give its node back.
var (
	returningGates = []admission.Gate{
		admission.Address, admission.Waivable(admission.QueueConcurrency), admission.ControlPlanePeers, admission.OutageKeepsQuorum,
	}
	returningLastGuards = []stage{recheck(admission.ControlPlanePeers), recheck(admission.OtherControlPlanesIn), recheck(admission.OutageKeepsQuorum)}
	// prepareForCommand proceeds once the machine may be taken down, on the first try and on each retry.
	prepareForCommand = sequence(
		requeueIfRevived,
		askGuards,
		when(drains, noteDaemons, runSteps(cked.PreDrain), emptyNode, when(stepsPending(cked.PostDrain), askLastGuards, runSteps(cked.PostDrain)), settle),
		askLastGuards,
	)
)

// requeueIfRevived sends an entry through the gates that it skipped while its node was down. During a
// drain, and for a node that has been handed over, keepSlot sees to that.
func requeueIfRevived(g *engine, e *entry) outcome {
	if e.HandedOver() || e.Attempt.Slot || e.Status == cked.Draining || g.Down(e) {
		return round.Proceed()
	}
	return g.Requeue(e, "the node is no longer down, and has to wait for its turn")
}

// giveUpDrain sends an entry back to the queue rather than leave its node cordoned, because nothing
// is gained until its command can run.
func giveUpDrain(g *engine, e *entry) outcome {
	timeout := g.DrainTimeout(e)
	switch deadline := e.AdmittedAt.Add(timeout); {
	case g.State.Stopped(e.Queue) || g.Unable(e).Stop:
		return g.Requeue(e, "its command may not run now")
	case !g.Drains(e) || g.Now.Before(deadline):
		return g.WakeAt(deadline)
	}
	return g.RequeueWithBackoff(e, fmt.Sprintf("not drained within %s", timeout))
}

// runCommand asks for the operator of a command, if that can reach the machine.
func runCommand(g *engine, e *entry, command op.MachineCommand, operator cked.Operator) outcome {
	if out := admission.Address(g.admission, e); out.Stop {
		return out
	}
	return g.RunInBackground(e, command.Setting, operator)
}

// awaitCommand waits for the entry's command to end, and notes when it did. If it is not running
// and has no outcome, its leader has stopped.
func awaitCommand(g *engine, e *entry) outcome {
	run := e.Attempt.Run
	if out := awaitBackground(g, e); out.Stop || run == nil || !run.EndedAt.IsZero() {
		return out
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Attempt.Run.EndedAt, next.Attempt.Run.Command = g.Now.UTC(), cmp.Or(run.Command, cked.OutcomeUnknown)
	})
}

// mayRetry reports whether a failed command has tries left.
func mayRetry(run *cked.Run, limits cked.CommandLimits) bool {
	return run.Command == cked.OutcomeFailed && limits.CommandRetries != nil && run.Tries <= *limits.CommandRetries
}

// awaitRetry waits out command_interval.
func awaitRetry(setting string, limits cked.CommandLimits) stage {
	return func(g *engine, e *entry) outcome {
		run := e.Attempt.Run
		if run == nil || run.Command != cked.OutcomeFailed {
			return round.Proceed()
		}
		at := run.EndedAt.Add(round.Seconds(limits.CommandInterval, 0))
		if !g.Now.Before(at) {
			return round.Proceed()
		}
		return round.Wait(cked.ReasonHook, setting, "%s; it is run again at %s", run.Failure, round.Clock(at)).WakeAt(at)
	}
}
