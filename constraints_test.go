package cked

import (
	"fmt"
	"testing"
)

func TestEveryConstraintOutOfRangeIsNamed(t *testing.T) {
	for c, want := range map[Constraints]string{
		DefaultConstraints():                            "<nil>",
		{ControlPlaneCount: 3, MinimumWorkersRate: 100}: "<nil>",
		{ControlPlaneCount: 1, MinimumWorkersRate: 101}: "minimum-workers-rate is 101; use a percentage from 0 to 100",
		{0, -1, -2, -3, -4}: `control-plane-count is 0; use 1 or more
maximum-unreachable-nodes-for-reboot is -2; use 0 or more
maximum-repair-queue-entries is -3; use 0 or more
wait-seconds-to-repair-rebooting is -4; use 0 or more
minimum-workers-rate is -1; use a percentage from 0 to 100`,
	} {
		if got := fmt.Sprint(c.Validate()); got != want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
