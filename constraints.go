package cked

import (
	"errors"
	"fmt"
)

// Constraints are CKE's cluster-wide limits.
type Constraints struct {
	// ControlPlaneCount is the fewest Ready control-plane nodes that a removal may leave.
	ControlPlaneCount int `json:"control-plane-count"`
	// MinimumWorkersRate is the least percentage of sabakan's machines that must be Ready nodes.
	MinimumWorkersRate int `json:"minimum-workers-rate"`
	// MaximumUnreachableNodesForReboot is the most nodes that may be down when a reboot starts.
	MaximumUnreachableNodesForReboot int `json:"maximum-unreachable-nodes-for-reboot"`
	// MaximumRepairQueueEntries is the most entries that auto-repair lets the queue hold.
	MaximumRepairQueueEntries int `json:"maximum-repair-queue-entries"`
	// WaitSecondsToRepairRebooting is how long auto-repair leaves a rebooting machine alone.
	WaitSecondsToRepairRebooting int `json:"wait-seconds-to-repair-rebooting"`
}

// DefaultConstraints returns the constraints that apply until others are set.
func DefaultConstraints() Constraints {
	return Constraints{ControlPlaneCount: 1, MinimumWorkersRate: 80}
}

// Validate reports every constraint that is out of range.
func (c Constraints) Validate() error {
	var errs []error
	atLeast := func(name string, value, least int) {
		if value < least {
			errs = append(errs, fmt.Errorf("%s is %d; use %d or more", name, value, least))
		}
	}
	atLeast("control-plane-count", c.ControlPlaneCount, 1)
	atLeast("maximum-unreachable-nodes-for-reboot", c.MaximumUnreachableNodesForReboot, 0)
	atLeast("maximum-repair-queue-entries", c.MaximumRepairQueueEntries, 0)
	atLeast("wait-seconds-to-repair-rebooting", c.WaitSecondsToRepairRebooting, 0)
	if c.MinimumWorkersRate < 0 || c.MinimumWorkersRate > 100 {
		errs = append(errs, fmt.Errorf("minimum-workers-rate is %d; use a percentage from 0 to 100", c.MinimumWorkersRate))
	}
	return errors.Join(errs...)
}
