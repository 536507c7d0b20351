package cked

import (
	"slices"
	"time"
)

// Drain holds the settings for moving pods.
type Drain struct {
	Timeout   Duration  `json:"timeout"`
	OnTimeout OnTimeout `json:"on_timeout"`
	Surge     bool      `json:"surge"`
	Jobs      Jobs      `json:"jobs"`
	EmptyDir  EmptyDir  `json:"empty_dir"`
	// WithoutPDB says how the workloads are treated that no PodDisruptionBudget selects.
	WithoutPDB WithoutPDB `json:"without_pdb"`
	// RecoveryTimeout is how long a replacement may take before that needs action.
	RecoveryTimeout Duration `json:"recovery_timeout"`
	// LoadBalancerPause is how long load balancers get to stop sending traffic to pods that stay.
	LoadBalancerPause Duration `json:"load_balancer_pause"`
	// JobKinds are owners, besides Job, whose running pods are waited for. Nil stands for the usual ones.
	JobKinds []GroupKind `json:"job_kinds,omitzero"`
	// ScratchVolumes are globs of the names of emptyDir volumes whose content may be lost.
	ScratchVolumes []string `json:"scratch_volumes,omitempty"`
	// DaemonKinds are owners, besides DaemonSet, that run a pod on every node.
	DaemonKinds []GroupKind `json:"daemon_kinds,omitempty"`
}

func defaultDrain() Drain {
	return Drain{
		Timeout: Duration{30 * time.Minute}, OnTimeout: OnTimeoutRequeue, Jobs: JobsWait, EmptyDir: EmptyDirBlock,
		WithoutPDB: WithoutPDBProtect, RecoveryTimeout: Duration{10 * time.Minute}, LoadBalancerPause: Duration{30 * time.Second},
	}
}

var usualJobKinds = []GroupKind{
	{"argoproj.io", "Workflow"}, {"tekton.dev", "TaskRun"},
	{"kubeflow.org", "TFJob"}, {"kubeflow.org", "PyTorchJob"}, {"kubeflow.org", "MPIJob"}, {"kubeflow.org", "XGBoostJob"},
	{"kubeflow.org", "PaddleJob"}, {"kubeflow.org", "JAXJob"}, {"kubeflow.org", "MXJob"},
	{"sparkoperator.k8s.io", "SparkApplication"}, {"spark.apache.org", "SparkApplication"},
	{"ray.io", "RayJob"}, {"ray.io", "RayCluster"}, {"batch.volcano.sh", "Job"},
}

// RunsToCompletion reports whether the pods of an owner are batch work.
func (d *Drain) RunsToCompletion(owner GroupKind) bool {
	kinds := d.JobKinds
	if kinds == nil {
		kinds = usualJobKinds
	}
	return owner == GroupKind{"batch", "Job"} || slices.Contains(kinds, owner)
}

// WithoutPDB says how a drain treats a workload that no PodDisruptionBudget selects.
type WithoutPDB string

// The values of WithoutPDB.
const (
	WithoutPDBProtect WithoutPDB = "protect"
	WithoutPDBEvict   WithoutPDB = "evict"
)

// Choices lists the valid values.
func (WithoutPDB) Choices() []string { return choices(WithoutPDBProtect, WithoutPDBEvict) }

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
