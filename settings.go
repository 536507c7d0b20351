package cked

import "time"

// Decommission holds the settings that govern how nodes are taken out.
type Decommission struct {
	Unlisted      Unlisted `json:"unlisted"`
	ApproveAbove  Share    `json:"approve_above"`
	MaxConcurrent Share    `json:"max_concurrent"`
	MaxPerZone    *Share   `json:"max_per_zone,omitempty"`
	ZoneLabel     string   `json:"zone_label"`
	MaxPerHour    *Share   `json:"max_per_hour,omitempty"`
	MaxUnhealthy  Share    `json:"max_unhealthy"`
	Windows       []Window `json:"windows,omitempty"`
	Alerts        *Alerts  `json:"alerts,omitempty"`
	CapacityCheck bool     `json:"capacity_check"`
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
		CapacityCheck: true,
		Settle:        Duration{time.Second},
		Drain: Drain{
			Timeout:   Duration{30 * time.Minute},
			OnTimeout: OnTimeoutRequeue,
			Jobs:      JobsWait,
			EmptyDir:  EmptyDirEvict,
		},
	}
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
	URL   string            `json:"url"`
	Match map[string]string `json:"match,omitempty"`
}

// Drain holds the settings for moving pods.
type Drain struct {
	Timeout   Duration  `json:"timeout"`
	OnTimeout OnTimeout `json:"on_timeout"`
	Surge     bool      `json:"surge"`
	Jobs      Jobs      `json:"jobs"`
	EmptyDir  EmptyDir  `json:"empty_dir"`
	// DaemonKinds are owners, besides DaemonSet, that run a pod on every node.
	DaemonKinds []GroupKind `json:"daemon_kinds,omitempty"`
}

// GroupKind names a kind of Kubernetes object.
type GroupKind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

// OnTimeout says what a stalled drain does about the entries that wait for its slot.
type OnTimeout string

// The values of OnTimeout.
const (
	OnTimeoutRequeue OnTimeout = "requeue"
	OnTimeoutWait    OnTimeout = "wait"
)

// Choices lists the valid values.
func (OnTimeout) Choices() []string { return choices(OnTimeoutRequeue, OnTimeoutWait) }

// Jobs says what a drain does about a running Job's pod.
type Jobs string

// The values of Jobs.
const (
	JobsWait  Jobs = "wait"
	JobsEvict Jobs = "evict"
)

// Choices lists the valid values.
func (Jobs) Choices() []string { return choices(JobsWait, JobsEvict) }

// EmptyDir says what a drain does about a pod whose emptyDir data would be lost.
type EmptyDir string

// The values of EmptyDir.
const (
	EmptyDirEvict EmptyDir = "evict"
	EmptyDirBlock EmptyDir = "block"
)

// Choices lists the valid values.
func (EmptyDir) Choices() []string { return choices(EmptyDirEvict, EmptyDirBlock) }

// HookPoint is a place in an entry's life where hooks and added steps run.
type HookPoint string

// The hook points.
const (
	PreDrain   HookPoint = "pre_drain"   // after the cordon, before the first eviction
	PostDrain  HookPoint = "post_drain"  // once the node is empty, before the point of no return
	PostRemove HookPoint = "post_remove" // after the Node is gone
	OnCancel   HookPoint = "on_cancel"   // on undoing, once PreDrain has started
	Fence      HookPoint = "fence"       // when a drain meets a dead node; done proves power-off
)

// Choices lists the valid values.
func (HookPoint) Choices() []string { return choices(PreDrain, PostDrain, PostRemove, OnCancel, Fence) }

// Hook is a program that runs at a HookPoint, with no shell.
type Hook struct {
	Command []string `json:"command"`
	// Timeout bounds one run. Zero means five minutes.
	Timeout Duration `json:"timeout,omitzero"`
}

func choices[T ~string](values ...T) []string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = string(v)
	}
	return words
}
