package cked

import "k8s.io/apimachinery/pkg/types"

// WorkloadKind is a kind of controller whose replicas cked keeps up.
type WorkloadKind string

// The kinds of workload.
const (
	KindDeployment  WorkloadKind = "Deployment"
	KindReplicaSet  WorkloadKind = "ReplicaSet"
	KindStatefulSet WorkloadKind = "StatefulSet"
)

// WorkloadRef identifies a workload.
type WorkloadRef struct {
	Kind WorkloadKind `json:"kind"`
	ObjectName
	UID types.UID `json:"uid"`
}

// Baseline is how many Ready replicas a workload had before an entry moved one. The entry keeps it
// until the workload is back at that number.
type Baseline struct {
	WorkloadRef
	Ready int `json:"ready"`
	// Stranded says that a replica can run on no other node.
	Stranded bool `json:"stranded,omitempty"`
}

// Baseline returns the entry's baseline of a workload, or nil.
func (e *Entry) Baseline(workload types.UID) *Baseline {
	for i := range e.Baselines {
		if e.Baselines[i].UID == workload {
			return &e.Baselines[i]
		}
	}
	return nil
}

// RaiseBaseline stores a baseline, unless the entry has one that asks for as much. It reports whether it did.
func (e *Entry) RaiseBaseline(b Baseline) bool {
	old := e.Baseline(b.UID)
	if old == nil {
		e.Baselines = append(e.Baselines, b)
		return true
	}
	raised := b.Ready > old.Ready || b.Stranded && !old.Stranded
	old.Ready, old.Stranded = max(old.Ready, b.Ready), old.Stranded || b.Stranded
	return raised
}
