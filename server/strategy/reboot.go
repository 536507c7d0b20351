package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// reboot empties a node, reboots it, and gives it back once it is up on a new boot.
var reboot = workflow{
	Policy: round.Policy{
		Returns: true, Rank: 1, SparesOwnHost: true,
		AdmissionOrder:  rebootOrder,
		FirstStatus:     func(*round.Round, *entry) cked.Status { return cked.Draining },
		Unable:          missingRebootCommand,
		Concurrency:     func(c *cked.Cluster) (*int, string) { return c.Reboot.MaxConcurrentReboots, "max_concurrent_reboots" },
		Eviction:        func(c *cked.Cluster) *cked.Eviction { return &c.Reboot.Eviction },
		RestartsDaemons: func(c *cked.Cluster) bool { return c.Reboot.RestartOnDeleteDaemonSets },
		Cancel:          cancelByIndex,
		IfUnreachable:   func(*entry) string { return "repair it" },
	},
	gates:         func(*engine, *entry) []admission.Gate { return rebootGates },
	guards:        sharedGuards,
	lastGuards:    append([]stage{recheck(admission.NoneOverdue)}, returningLastGuards...),
	onNodeChanged: sequence(when(nodeDeletedMeanwhile, bindByAddress, reportOverdue, yieldToRepair, awaitMachine), bindToNode),
	stages: map[cked.Status][]stage{
		cked.Held:      {hold},
		cked.Queued:    queueStages,
		cked.Draining:  {awaitBackground, giveUpDrain, prepareForCommand, restartDaemons, runRebootCommand},
		cked.Rebooting: {reportOverdue, awaitCommand, yieldToRepair, awaitBoot, when(booted, halted, returnToService(always(cked.Rebooted), checkBoot)), retryReboot},
	},
	cancel: sequence(interruptSteps, when(mayBeDown, giveUpOnDeleted, reportOverdue, yieldToRepair, awaitEffect), cancel),
}

var rebootGates = slices.Concat(everyEntryGates, disruptionGates, returningGates, []admission.Gate{
	admission.OwnState, admission.NoneOverdue, admission.Waivable(admission.UnattendedNodes), admission.ControlPlanesLast, admission.OwnHostLast,
})

// rebootOrder puts control-plane nodes behind the workers, and the server's own host behind them all.
func rebootOrder(r *round.Round, e *entry) int {
	switch {
	case admission.HoldsState(r, e):
		return 2
	case r.OfControlPlane(e):
		return 1
	}
	return 0
}

func missingRebootCommand(r *round.Round, _ *entry) outcome {
	if len(r.State.Cluster.Reboot.RebootCommand) > 0 {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonHook, "reboot_command", "cluster.yml has no reboot.reboot_command; set one, or cancel the entry")
}

func rebootCommand(g *engine, e *entry, setting string, args []string) op.MachineCommand {
	return op.MachineCommand{Setting: setting, Args: args, Timeout: round.Seconds(g.State.Cluster.Reboot.CommandTimeoutSeconds, 0), Node: e.Live}
}

func restartDaemons(g *engine, e *entry) outcome { return g.drainer.RestartDaemons(e) }

func runRebootCommand(g *engine, e *entry) outcome {
	command := rebootCommand(g, e, "reboot_command", g.State.Cluster.Reboot.RebootCommand)
	return runCommand(g, e, command, op.RebootNode(g.drainer.Removal(e), command))
}

func booted(_ *engine, e *entry) bool { return restarted(e) }

// yieldToRepair cancels a reboot that has not worked for the sake of a repair of that node, or of its
// decommission once the machine is known to be off or is overdue.
func yieldToRepair(g *engine, e *entry) (out outcome) {
	grace := time.Duration(g.State.Constraints.WaitSecondsToRepairRebooting) * time.Second
	if e.Ready() {
		grace = max(grace, g.DrainTimeout(e))
	}
	due := e.Attempt.Run.StartedAt.Add(grace)
	for _, other := range g.Open {
		if other.Status != cked.Queued || !e.SharesMachine(other) || g.Paused(other.Queue).Stop || g.Unable(other).Stop {
			continue
		}
		retired := !other.Policy.Returns && e.Live != nil && (other.PoweredOff.Holds(e.Live) || e.Attempt.Run.Overdue)
		if retired || other.Repair != nil && !g.Now.Before(due) {
			return giveWay(g, e, other)
		}
		out = g.WakeAt(due)
	}
	return out
}

// giveWay cancels an entry whose command has run, and stops waiting for its machine.
func giveWay(g *engine, e, to *entry) outcome {
	return round.Update(e, func(next *cked.Entry) {
		next.Cancel(cked.Event{At: g.Now, Message: "it gives way to a " + string(to.Queue)})
		next.Attempt.Run.Abandoned = true
	})
}

// awaitBoot waits for a node that is down. One that the reboot took down keeps its slot however
// long that takes, so that a bad update stops there.
func awaitBoot(g *engine, e *entry) outcome {
	run := e.Attempt.Run
	// A failed command did not take down a node that was down already.
	if e.Ready() || !e.Attempt.Slot && run.Command == cked.OutcomeFailed && !booted(g, e) {
		return round.Proceed()
	}
	out := round.Wait(cked.ReasonNodeUnreachable, e.Node,
		"it is rebooting, and not Ready yet; if it stays down, repair it, or give up on it with %s%s", e.CancelCommand(), onceOverdue(e))
	if e.Attempt.Slot {
		return out
	}
	if deadline := run.EndedAt.Add(g.DrainTimeout(e)); g.Now.Before(deadline) {
		return out.WakeAt(deadline)
	}
	return g.RequeueWithBackoff(e, "it was down before, and has not come back")
}

// onceOverdue ends a sentence about a cancel, which does not free a slot any earlier.
func onceOverdue(e *entry) string {
	if e.Attempt.Slot && !e.Attempt.Run.Overdue {
		return " once it is overdue"
	}
	return ""
}

func checkBoot(g *engine, e *entry) outcome {
	args := g.State.Cluster.Reboot.BootCheckCommand
	if len(args) == 0 || e.Attempt.Run.Check == cked.OutcomeOK {
		return round.Proceed()
	}
	check := rebootCommand(g, e, "boot_check_command", args)
	return runCommand(g, e, check, op.CheckBoot(e.Entry, check))
}

// retryReboot deals with a node that is still on its old boot. It may go down at any moment, so it
// stays cordoned.
func retryReboot(g *engine, e *entry) outcome {
	limits := g.State.Cluster.Reboot.CommandLimits
	if !mayRetry(e.Attempt.Run, limits) {
		return g.run(e, secure, awaitShutdown)
	}
	return g.run(e, secure, able, awaitRetry("reboot_command", limits), prepareForCommand, restartDaemons, runRebootCommand)
}

// awaitShutdown waits for a node that is still on its old boot, with no try left to make.
func awaitShutdown(g *engine, e *entry) outcome {
	run := e.Attempt.Run
	deadline := run.EndedAt.Add(g.DrainTimeout(e))
	failure := run.Failure
	if run.Command == cked.OutcomeUnknown {
		failure = "the server stopped while reboot_command ran"
	}
	switch late := !g.Now.Before(deadline); {
	case run.Command == cked.OutcomeOK:
		return round.Block(&cked.Blocker{Reason: cked.ReasonHook, Object: "reboot_command", NeedsAction: late, Command: string(e.CancelCommand()), Message: fmt.Sprintf(
			"it exited 0 at %s, but the Node has no new bootID yet; reboot the machine, or give up on it with %s%s", round.Clock(run.EndedAt), e.CancelCommand(), onceOverdue(e)),
		}).And(g.WakeAt(deadline))
	case late:
		return g.RequeueWithBackoff(e, failure)
	}
	// A command often fails just because the machine went down under it, and its Node is Ready for a while yet.
	return round.Wait(cked.ReasonHook, "reboot_command", "%s; the node stays cordoned for eviction_timeout_seconds, in case it reboots all the same", failure).WakeAt(deadline)
}

// mayBeDown reports whether a command has run on a machine that was up, and somebody still waits for
// its effect. Until that is known the entry keeps its slot, whatever becomes of it or of its Node.
// A machine that has been retired since will not come back.
func mayBeDown(g *engine, e *entry) bool {
	switch {
	case e.Attempt == nil || !e.Attempt.Slot || e.Attempt.Run == nil || e.Attempt.Run.Abandoned:
		return false
	case e.Live == nil:
		return !retiredMeanwhile(g, e)
	}
	return e.Machine.Runs(e.Live)
}

func nodeDeletedMeanwhile(g *engine, e *entry) bool {
	return e.Live == nil && e.Status == cked.Rebooting && mayBeDown(g, e)
}

func awaitMachine(g *engine, e *entry) outcome {
	return round.Wait(cked.ReasonRebooting, e.Node, "its command has run, so it keeps its slot until the machine is back; it is overdue at %s",
		round.Clock(e.Attempt.Run.ReturnDue(g.State.Cluster.Reboot.ReturnWithin())))
}

// giveUpOnDeleted stops waiting for the machine of a cancelled reboot once it is overdue and has no
// Node. Nothing is left to keep cordoned, and nobody wants the entry any more.
func giveUpOnDeleted(g *engine, e *entry) outcome {
	if e.Live != nil || g.Now.Before(e.Attempt.Run.ReturnDue(g.State.Cluster.Reboot.ReturnWithin())) {
		return round.Proceed()
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Attempt.Run.Abandoned = true
		next.Note(g.Event(cked.EventCancelling, "the machine is overdue and its Node is gone, so it is no longer waited for"))
	}).AfterRead()
}

// awaitEffect keeps a cancelled reboot's node cordoned until it works again, or surely did not go down.
func awaitEffect(g *engine, e *entry) outcome {
	run := e.Attempt.Run
	deadline := cmp.Or(run.EndedAt, run.StartedAt).Add(g.DrainTimeout(e))
	switch {
	case e.Live != nil && e.Back(), e.Ready() && restarted(e):
		return awaitNodeWorks(g, e)
	case e.Ready() && run.Command != cked.OutcomeOK && !g.Now.Before(deadline):
		return round.Proceed()
	}
	return when(sameMachine, secure)(g, e).And(awaitMachine(g, e)).And(g.WakeAt(deadline))
}
