package cked

import (
	"slices"
	"time"
)

// Decommission holds the settings that govern how nodes are taken out.
type Decommission struct {
	Unlisted      Unlisted `json:"unlisted"`
	ApproveAbove  Share    `json:"approve_above"`
	MaxConcurrent Share    `json:"max_concurrent"`
	// Budgets limit some nodes further, beside MaxConcurrent.
	Budgets      []SelectorBudget `json:"budgets,omitempty"`
	MaxPerZone   *Share           `json:"max_per_zone,omitempty"`
	ZoneLabel    string           `json:"zone_label"`
	MaxPerHour   *Share           `json:"max_per_hour,omitempty"`
	MaxUnhealthy Share            `json:"max_unhealthy"`
	// DeadAfter is how long a Node must have been not Ready to count as down without anyone saying so.
	DeadAfter     Duration `json:"dead_after"`
	Windows       []Window `json:"windows,omitempty"`
	Alerts        *Alerts  `json:"alerts,omitempty"`
	CapacityCheck bool     `json:"capacity_check"`
	// Autoscaler says that a Pending pod gets a new node, if one like its own could take it.
	Autoscaler bool `json:"autoscaler,omitempty"`
	// Settle is the least time between cordon and delete, for bindings under way to land.
	Settle Duration           `json:"settle"`
	Drain  Drain              `json:"drain"`
	Hooks  map[HookPoint]Hook `json:"hooks,omitempty"`
}

func defaultDecommission() Decommission {
	return Decommission{
		Unlisted:      UnlistedHold,
		ApproveAbove:  Percent(25),
		MaxConcurrent: Percent(10),
		ZoneLabel:     "topology.kubernetes.io/zone",
		MaxUnhealthy:  Percent(33),
		DeadAfter:     Duration{5 * time.Minute},
		CapacityCheck: true,
		Settle:        Duration{time.Second},
		Drain:         defaultDrain(),
	}
}

// SelectorBudget limits how many of the nodes that a label selector matches are out at once.
type SelectorBudget struct {
	Selector      string `json:"selector"`
	MaxConcurrent Share  `json:"max_concurrent"`
}

// Unlisted says what becomes of a Node that was never listed.
type Unlisted string

// The values of Unlisted.
const (
	UnlistedHold   Unlisted = "hold"
	UnlistedRemove Unlisted = "remove"
	UnlistedIgnore Unlisted = "ignore"
)

// Choices lists the valid values.
func (Unlisted) Choices() []string { return choices(UnlistedHold, UnlistedRemove, UnlistedIgnore) }

// Alerts names the Prometheus alerts that keep drains from starting while they fire.
type Alerts struct {
	URL   URL               `json:"url"`
	Match map[string]string `json:"match,omitempty"`
	// TokenFile holds a bearer token, and CAFile the certificates to trust. Both are read at each request.
	TokenFile string `json:"token_file,omitempty"`
	CAFile    string `json:"ca_file,omitempty"`
}

// HookPoint is a place in an entry's life where hooks and added steps run.
type HookPoint string

// The hook points.
const (
	PreDrain   HookPoint = "pre_drain"   // after the cordon, before the first eviction
	PostDrain  HookPoint = "post_drain"  // once the node is empty, before the point of no return
	PostRemove HookPoint = "post_remove" // after the Node is gone
	PreReturn  HookPoint = "pre_return"  // once the machine is back, before the uncordon
	PostReturn HookPoint = "post_return" // after the uncordon
	OnCancel   HookPoint = "on_cancel"   // on undoing, once PreDrain has started
	Fence      HookPoint = "fence"       // when a drain meets a dead node; done proves power-off
)

// Choices lists the valid values.
func (HookPoint) Choices() []string {
	return choices(PreDrain, PostDrain, PostRemove, PreReturn, PostReturn, OnCancel, Fence)
}

// Hook is a program that runs at a HookPoint, with no shell.
type Hook struct {
	Command CommandLine `json:"command"`
	// Timeout bounds one run. Zero means five minutes.
	Timeout Duration `json:"timeout,omitzero"`
	// Queues are those for whose entries it runs. Nil stands for its point's DefaultQueues.
	Queues []Queue `json:"queues,omitempty"`
}

// Queues returns the queues whose entries pass the point.
func (p HookPoint) Queues() []Queue {
	switch p {
	case PostRemove, Fence:
		return []Queue{Decommissions}
	case PreReturn, PostReturn:
		return []Queue{Reboots, Repairs, Maintenances}
	default:
		return Queues()
	}
}

// DefaultQueues returns the queues for which a step at the point runs, unless a hook names others.
func (p HookPoint) DefaultQueues() []Queue {
	if all := p.Queues(); !slices.Contains(all, Decommissions) {
		return all
	}
	return []Queue{Decommissions}
}

func choices[T ~string](values ...T) []string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = string(v)
	}
	return words
}
