package cked

import "time"

// Drain holds the settings for moving pods.
type Drain struct {
	Timeout   Duration  `json:"timeout"`
	OnTimeout OnTimeout `json:"on_timeout"`
	Surge     bool      `json:"surge"`
	Jobs      Jobs      `json:"jobs"`
	EmptyDir  EmptyDir  `json:"empty_dir"`
	// ScratchVolumes are globs of the names of emptyDir volumes whose content may be lost.
	ScratchVolumes []string `json:"scratch_volumes,omitempty"`
	// DaemonKinds are owners, besides DaemonSet, that run a pod on every node.
	DaemonKinds []GroupKind `json:"daemon_kinds,omitempty"`
}

func defaultDrain() Drain {
	return Drain{Timeout: Duration{30 * time.Minute}, OnTimeout: OnTimeoutRequeue, Jobs: JobsWait, EmptyDir: EmptyDirBlock}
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
