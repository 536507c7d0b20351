package op

import (
	"context"
	"strconv"

	"github.com/cked/cked"
)

// RebootNode runs the reboot command on an empty node, unless it has rebooted since an earlier try.
func RebootNode(r Removal, c MachineCommand) cked.Operator {
	return programOperator("reboot-node", "run-reboot-command", r.Entry, c.Args, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		return c.disrupt(ctx, inf, leaderKey, r.Entry, cked.Rebooting, &r, r.Now)
	})
}

// CheckBoot asks once whether a rebooted machine is back.
func CheckBoot(e *cked.Entry, c MachineCommand) cked.Operator {
	return c.operator("check-boot", "run-boot-check-command", e, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		if err := c.check(ctx, inf, e, strconv.FormatInt(e.Attempt.Run.StartedAt.Unix(), 10)); err != nil {
			return c.refusal(err, true)
		}
		return c.conclude(ctx, inf, leaderKey, e, nil, checkPart)
	})
}
