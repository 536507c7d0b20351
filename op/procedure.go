package op

import (
	"context"
	"time"

	"github.com/cked/cked"
)

// HandOver stores that a node is in maintenance, once fresh reads show that it is empty and that etcd
// can do without it.
func HandOver(r Removal, next *cked.Entry) cked.Operator {
	return newOperator(drainNode, next.Node, cked.Command{Name: "confirm-empty", Target: next.Node},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			if _, err := r.inspect(ctx, inf); err != nil {
				return err
			}
			if err := confirmQuorum(ctx, inf, next); err != nil {
				return err
			}
			return inf.Entries().Save(ctx, leaderKey, next)
		})
}

// RunProcedure runs a procedure's command on an empty node.
func RunProcedure(r Removal, c MachineCommand) cked.Operator {
	return programOperator("run-procedure", "run-procedure-command", r.Entry, c.Args, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		// A request to try again is used up by the write that starts the try.
		e := r.Entry.Clone()
		e.Maintenance.Retry, e.Attempt.BackAt = false, time.Time{}
		return c.disrupt(ctx, inf, leaderKey, e, cked.InMaintenance, &r, r.Now)
	})
}

// AskSkipIf runs a procedure's skip_if. It stores skipped if that exits 0, and else that there is work to do.
func AskSkipIf(e, skipped *cked.Entry, c MachineCommand) cked.Operator {
	return c.operator("ask-skip-if", "run-skip-if", e, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		exit, err := inf.Run(ctx, c.program(e))
		switch {
		case err != nil:
			return c.refusal(err, false)
		case exit.Status == 0:
			return inf.Entries().Save(ctx, leaderKey, skipped)
		}
		return amend(ctx, inf, leaderKey, e, func(e *cked.Entry) { e.Maintenance.Needed = true })
	})
}

// CheckProcedure asks once whether a procedure has worked. If this is the last time, "no" is final.
func CheckProcedure(e *cked.Entry, c MachineCommand, last bool) cked.Operator {
	return c.operator("check-procedure", "run-check", e, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		_, err := runProgram(ctx, inf, c.program(e))
		if err != nil && !last {
			return c.refusal(err, true)
		}
		return c.conclude(ctx, inf, leaderKey, e, err, checkPart)
	})
}
