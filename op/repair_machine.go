package op

import (
	"context"
	"time"

	"github.com/cked/cked"
)

// RepairMachine runs the command of a repair step. drained is given if the step needs an empty node.
func RepairMachine(e *cked.Entry, c MachineCommand, drained *Removal, now time.Time) cked.Operator {
	return programOperator("repair-machine", "run-repair-command", e, c.Args, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		return c.disrupt(ctx, inf, leaderKey, e, cked.Repairing, drained, now)
	})
}

// CheckHealth asks once whether a repair step has worked. If this is the last time, "no" is final.
func CheckHealth(e *cked.Entry, c MachineCommand, last bool) cked.Operator {
	return c.operator("check-health", "run-health-check-command", e, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		err := c.check(ctx, inf, e)
		if err != nil && !last {
			return c.refusal(err, true)
		}
		return c.conclude(ctx, inf, leaderKey, e, err, checkPart)
	})
}

// FinishRepair runs the success command of a machine that is healthy again.
func FinishRepair(e *cked.Entry, c MachineCommand) cked.Operator {
	return c.operator("finish-repair", "run-success-command", e, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		_, err := runProgram(ctx, inf, c.program(e))
		return c.conclude(ctx, inf, leaderKey, e, err, func(run *cked.Run) *cked.Outcome { return &run.Success })
	})
}
