package strategy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// maintenance empties a node and lends it out, to a person or to a procedure, and then gives it back.
var maintenance = workflow{
	Policy: round.Policy{
		Returns: true, Rank: 1,
		AdmissionOrder: func(*round.Round, *entry) int { return 0 },
		FirstStatus:    func(*round.Round, *entry) cked.Status { return cked.Draining },
		Unable: func(r *round.Round, e *entry) outcome {
			return missingProcedure(r, e).And(triggeredWipe(r, e)).And(unapprovedWipe(r, e))
		},
		DestroysData:  func(r *round.Round, e *entry) bool { return procedureOf(r, e).DestroysData },
		AwaitsPerson:  func(e *entry) bool { return e.Maintenance.Procedure == "" || e.ProcedureFailed() },
		IfUnreachable: func(*entry) string { return "repair it" },
		Cancel:        cancelByName,
	},
	gates: func(_ *engine, e *entry) []admission.Gate {
		if e.Maintenance.Procedure == "" {
			return maintenanceGates
		}
		return procedureGates
	},
	guards:     sharedGuards,
	lastGuards: append([]stage{when(hasProcedure, recheck(admission.NoneOverdue))}, returningLastGuards...),
	onNodeChanged: sequence(
		park, when(nodeDeletedInMaintenance, bindByAddress, when(awaitedBack, reportOverdue), awaitRegistration), followNewHardware, bindToNode,
	),
	stages: map[cked.Status][]stage{
		cked.Held:          {hold},
		cked.Queued:        {unwind, holdOptedOut, able, askSkipIf, awaitNode, markAndAsk},
		cked.Draining:      {awaitBackground, reportStall, able, prepareForCommand, handOver},
		cked.InMaintenance: {reportLate, awaitCommand, secure, retryProcedure, awaitEnd},
		cked.Returning: {
			reportLate, when(awaitedBack, when(notBeingChecked, reportOverdue), when(needsNoCheck, yieldToRepair)), awaitBackground, retryProcedure,
			awaitMachineBack, halted, returnToService(maintenanceResult, checkProcedure),
		},
	},
	cancel: sequence(interruptSteps, when(mayBeRebooting, reportOverdue, yieldToRepair, awaitEffect), cancel),
}

var (
	maintenanceGates = slices.Concat(everyEntryGates, disruptionGates, []admission.Gate{
		admission.OwnState, admission.ControlPlanePeers, admission.OutageKeepsQuorum,
	})
	procedureGates = slices.Concat(maintenanceGates, []admission.Gate{admission.Address, admission.NoneOverdue})
)

func hasProcedure(_ *engine, e *entry) bool { return e.Maintenance.Procedure != "" }

// procedureOf returns the zero Procedure if the entry has none, or cluster.yml has lost it.
func procedureOf(r *round.Round, e *entry) cked.Procedure {
	return r.State.Cluster.Procedures[e.Maintenance.Procedure]
}

func missingProcedure(r *round.Round, e *entry) outcome {
	if name := e.Maintenance.Procedure; name != "" {
		if _, err := r.State.Cluster.FindProcedure(name); err != nil {
			return round.Stuck(cked.ReasonHook, "procedures", "%s", phrase.Clip(err.Error()))
		}
	}
	return round.Proceed()
}

// unapprovedWipe stops a NodeRequest's entry whose procedure has come to destroy data since it was made.
func unapprovedWipe(r *round.Round, e *entry) outcome {
	if e.Source != cked.FromNodeRequest || e.Approved || !procedureOf(r, e).DestroysData || e.HandedOver() && !e.Retrying() {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonHold, "destroys_data", "its procedure now destroys data; set spec.approved on its NodeRequest, or run %s", e.Approve())
}

// triggeredWipe stops a trigger's entry whose procedure has come to destroy data since it was made.
func triggeredWipe(r *round.Round, e *entry) outcome {
	if e.Source != cked.FromTrigger || !procedureOf(r, e).DestroysData || e.HandedOver() && !e.Retrying() {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonHook, "destroys_data",
		"a trigger made this entry, and its procedure now destroys data; ask for it yourself with %s, or drop it with %s",
		round.Command(e.Queue.Command()+" start "+e.Node+" --procedure "+e.Maintenance.Procedure), e.CancelCommand())
}

// handOver runs the procedure, or tells whoever asked that the node is theirs.
func handOver(g *engine, e *entry) outcome {
	if hasProcedure(g, e) {
		p := procedureOf(g.Round, e)
		command := procedureCommand(e, "procedure", p.Command, cmp.Or(p.Timeout.Duration, 20*time.Minute))
		return runCommand(g, e, command, op.RunProcedure(g.drainer.Removal(e), command))
	}
	lent := round.Transition(e, cked.InMaintenance, func(next *cked.Entry) { next.Note(g.Event(cked.EventInMaintenance, "")) })
	return g.Run(e, op.HandOver(g.drainer.Removal(e), lent.Save))
}

// retryProcedure runs a procedure again, which happens only if someone has asked.
var retryProcedure = when(func(_ *engine, e *entry) bool { return e.Retrying() }, able, prepareForCommand, handOver)

// park frees the slot of a node that will be out for long.
func park(_ *engine, e *entry) outcome {
	if !e.Parked() || !e.HandedOver() || !e.Attempt.Slot {
		return round.Proceed()
	}
	return round.Update(e, func(next *cked.Entry) { next.Attempt.Slot = false })
}

func endCommand(e *entry) round.Command { return round.Command(e.Queue.Command() + " end " + e.Node) }

// reportLate says when a node is out for longer than was announced. No timer gives it back.
func reportLate(g *engine, e *entry) outcome {
	until := e.Maintenance.Until
	if until.IsZero() || e.Maintenance.Ended || g.Now.Before(until) {
		return g.WakeAt(until)
	}
	return outcome{Blockers: round.Stuck(cked.ReasonMaintenance, "until", "it was to be back by %s; %s gives it back", round.Clock(until), endCommand(e)).Blockers}
}

// awaitEnd keeps the node out until its procedure has succeeded, or someone ends the entry.
func awaitEnd(g *engine, e *entry) outcome {
	switch run := e.Attempt.Run; {
	case e.Maintenance.Ended || run != nil && run.Command == cked.OutcomeOK:
		return round.Transition(e, cked.Returning, func(next *cked.Entry) { next.Note(g.Event(cked.EventReturning, "")) })
	case run == nil:
		return round.Wait(cked.ReasonMaintenance, e.Node, "the node is drained and yours; %s gives it back", endCommand(e))
	case run.Command == cked.OutcomeUnknown:
		return procedureFailed(e, "procedure", "the server stopped while the procedure ran, so it may be half done")
	default:
		return procedureFailed(e, "procedure", run.Failure)
	}
}

func procedureFailed(e *entry, setting, why string) outcome {
	return round.Stuck(cked.ReasonHook, setting, "%s; the node stays cordoned. %s runs the procedure again, and %s gives the node back as it is",
		strings.TrimPrefix(why, setting+": "), e.Approve("--retry"), endCommand(e))
}

// awaitedBack reports whether a procedure has run, and its machine is expected to work again by itself.
func awaitedBack(_ *engine, e *entry) bool {
	run := e.Attempt.Run
	return run != nil && run.Command == cked.OutcomeOK && run.Check != cked.OutcomeFailed && !e.Maintenance.Retry
}

// needsNoCheck reports whether a node may be uncordoned unchecked, as it is if its entry gives way to another.
func needsNoCheck(g *engine, e *entry) bool {
	p, known := g.State.Cluster.Procedures[e.Maintenance.Procedure]
	return known && len(p.Check) == 0 || e.Attempt.Run.Check == cked.OutcomeOK || e.Maintenance.Ended
}

// notBeingChecked is false while check_timeout, and not return_timeout, bounds the wait.
func notBeingChecked(g *engine, e *entry) bool { return !e.Back() || needsNoCheck(g, e) }

// followNewHardware keeps a node out whose identity has changed in maintenance, as with a new mainboard.
// Only a person can say that it is the machine which they meant to give back.
func followNewHardware(g *engine, e *entry) outcome {
	if !e.HandedOver() || e.Live == nil || e.Machine.Runs(e.Live) || !marks.BelongTo(e.Live, e.ID()) {
		return round.Proceed()
	}
	if !e.Maintenance.Ended {
		return round.Stuck(cked.ReasonMaintenance, "hardware", "the Node reports another machine now, and stays cordoned; %s gives it back", endCommand(e))
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Machine = cked.MachineOf(e.Live)
		next.Note(g.Event(cked.EventRestarted, "the Node is another machine now"))
	}).AfterRead()
}

// mayBeRebooting takes a procedure for one that reboots while the settings cannot be read.
func mayBeRebooting(g *engine, e *entry) bool {
	reboots := procedureOf(g.Round, e).Reboots || g.State.ClusterUnreadable()
	return mayBeDown(g, e) && reboots && e.Attempt.Run.Command != cked.OutcomeFailed && e.Attempt.Run.Check == ""
}

func nodeDeletedInMaintenance(_ *engine, e *entry) bool { return e.Live == nil && e.HandedOver() }

func awaitRegistration(g *engine, e *entry) outcome {
	return g.NeedsActionAfter(e, round.Wait(cked.ReasonNodeUnreachable, e.Node,
		"its Node has been deleted, and the entry keeps its slot until the machine registers again; %s gives up on it", e.CancelCommand()),
		g.State.Cluster.Reboot.ReturnWithin())
}

// awaitMachineBack keeps the node closed until it is Ready, and on a new boot if its procedure reboots.
func awaitMachineBack(g *engine, e *entry) outcome {
	wait := round.Proceed()
	switch {
	case e.Back():
	case awaitedBack(g, e) && procedureOf(g.Round, e).Reboots && !restarted(e) && !e.Maintenance.Ended:
		wait = g.NeedsActionAfter(e, round.Wait(cked.ReasonRebooting, e.Node,
			"its procedure has run, and the Node has no new bootID yet; %s stops waiting for one", endCommand(e)), g.State.Cluster.Reboot.ReturnWithin())
	case !e.Ready() && !e.Allows(cked.ReasonNodeNotWorking):
		wait = g.NeedsActionAfter(e, round.Wait(cked.ReasonNodeNotWorking, e.Node, "the Node is not Ready%s", e.Waiver(cked.ReasonNodeNotWorking)),
			g.State.Cluster.Reboot.ReturnWithin())
	}
	if !wait.Stop {
		return wait
	}
	return secure(g, e).And(wait)
}
