package v1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The types of a NodeRequest's conditions.
const (
	// ConditionDrained is true while the node is empty and out of service for this request.
	ConditionDrained = "Drained"
	// ConditionComplete is true once the request has finished, however that was. It never acts again.
	ConditionComplete = "Complete"
)

// Phase is the status of a request's entry, or one of the words below.
type Phase string

// The phases that no entry has.
const (
	// PhaseRefused is that of a request for which no entry was made. It is final.
	PhaseRefused Phase = "refused"
	// PhaseEnded is that of a request that has ended while others keep its entry open. It is final.
	PhaseEnded Phase = "ended"
)

// NodeRequestStatus is what has come of a request.
type NodeRequestStatus struct {
	// Phase is the status of the request's entry: held, queued, draining, removing, rebooting,
	// in-maintenance, returning, done, cancelling or cancelled. It is refused if no entry could be
	// made, and ended if the request has ended while others keep the node out.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Result says how a request came to be done, such as removed, rebooted, maintained or skipped.
	// +optional
	Result string `json:"result,omitempty"`
	// Message says why the request, or the latest change to it, was refused.
	// +optional
	Message string `json:"message,omitempty"`
	// WaitingOn lists the reasons of the blockers.
	// +optional
	WaitingOn string `json:"waitingOn,omitempty"`
	// Blockers say what the request waits for. At most 20 are listed, those that need action first.
	// +optional
	Blockers []Blocker `json:"blockers,omitempty"`
	// Conditions are Drained, which says that the node is empty and yours, and Complete, which says
	// that the request has finished.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// NodeUID is the UID of the Node to which the request is bound.
	// +optional
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// EntryIndex is the index of the request's entry in the queue of its action.
	// +optional
	EntryIndex *int64 `json:"entryIndex,omitempty"`
	// AdmittedAt is when the latest drain started.
	// +optional
	AdmittedAt *metav1.Time `json:"admittedAt,omitempty"`
	// FinishedAt is when the entry finished.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Timeline is the latest 20 events of the entry, oldest first. It never has a command's output.
	// +optional
	Timeline []Event `json:"timeline,omitempty"`
}

// Complete reports whether the request has finished.
func (s *NodeRequestStatus) Complete() bool {
	return meta.IsStatusConditionTrue(s.Conditions, ConditionComplete)
}

// Blocker is one thing that a request waits for.
type Blocker struct {
	// Reason is the stable word for this kind of blocker, such as pdb, budget or window.
	Reason string `json:"reason"`
	// Object names what is in the way.
	// +optional
	Object string `json:"object,omitempty"`
	// Message says what is wrong, and what would release the request.
	// +optional
	Message string `json:"message,omitempty"`
	// Since is when the blocker appeared.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
	// NeedsAction says that waiting will not help: someone has to change something.
	// +optional
	NeedsAction bool `json:"needsAction,omitempty"`
	// Workload is whose pods are in the way.
	// +optional
	Workload string `json:"workload,omitempty"`
	// Pod is one of those pods.
	// +optional
	Pod string `json:"pod,omitempty"`
	// Command releases the request, or shows what is in the way.
	// +optional
	Command string `json:"command,omitempty"`
}

// Event is one step in the life of a request's entry.
type Event struct {
	// At is when it happened.
	At metav1.Time `json:"at"`
	// Kind is what happened, such as requested, approved or done.
	Kind string `json:"kind"`
	// By is who caused it, unless the server did.
	// +optional
	By string `json:"by,omitempty"`
	// Message has the details.
	// +optional
	Message string `json:"message,omitempty"`
}
