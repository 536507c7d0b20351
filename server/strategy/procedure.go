package strategy

import (
	"cmp"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

func procedureCommand(e *entry, setting string, args cked.CommandLine, timeout time.Duration) op.MachineCommand {
	return op.MachineCommand{Setting: setting, Args: args, Timeout: timeout, Node: e.Live, LikeHook: true}
}

const (
	// questionTimeout bounds one run of skip_if or check, and maxQuestions how many skip_if run at once.
	questionTimeout = 5 * time.Minute
	maxQuestions    = 16
)

// askSkipIf ends an entry whose node needs no work, before it is so much as marked.
func askSkipIf(g *engine, e *entry) outcome {
	args := procedureOf(g.Round, e).SkipIf
	switch owner := g.Owner(e.Node); {
	case len(args) == 0, owner == e && e.Maintenance.Needed:
		return round.Proceed()
	// The entry that has the node may be doing the very same work, so the question is for afterwards.
	case owner != e && e.Maintenance.Needed:
		return round.Update(e, func(next *cked.Entry) { next.Maintenance.Needed = false })
	case owner != e && !g.Paused(e.Queue).Stop:
		return admission.Busy(owner)
	}
	const setting = "skip_if"
	if out := g.run(e, paused, recheck(admission.NotBefore), awaitBackground); out.Stop {
		return out
	}
	if g.Ledger.InBackground(setting) >= maxQuestions {
		return round.Wait(cked.ReasonHook, setting, "at most %d nodes run it at a time, and this one waits for its turn", maxQuestions)
	}
	command := procedureCommand(e, setting, args, questionTimeout)
	return runCommand(g, e, command, op.AskSkipIf(e.Entry, g.Finish(e, cked.Done, cked.Skipped).Save, command))
}

func checkProcedure(g *engine, e *entry) outcome {
	p, run := procedureOf(g.Round, e), e.Attempt.Run
	switch {
	case run == nil || e.Maintenance.Ended || run.Check == cked.OutcomeOK:
		return round.Proceed()
	case run.Check == cked.OutcomeFailed:
		return procedureFailed(e, "check", run.Failure)
	case len(p.Check) == 0:
		return g.Unable(e)
	}
	deadline := e.Attempt.BackAt.Add(cmp.Or(p.CheckTimeout.Duration, 10*time.Minute))
	check := procedureCommand(e, "check", p.Check, questionTimeout)
	return runCommand(g, e, check, op.CheckProcedure(e.Entry, check, !g.Now.Before(deadline))).And(g.WakeAt(deadline))
}

func maintenanceResult(g *engine, e *entry) cked.Result {
	p, run := procedureOf(g.Round, e), e.Attempt.Run
	switch {
	case run == nil:
		return cked.Maintained
	case run.Command != cked.OutcomeOK, run.Check == cked.OutcomeFailed:
		return cked.GivenBack
	// Someone has cut short the wait for the boot or for the check.
	case e.Maintenance.Ended && (p.Reboots && !restarted(e) || len(p.Check) > 0 && run.Check != cked.OutcomeOK):
		return cked.GivenBack
	}
	return cked.Maintained
}
