package live

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Urgency is how soon a change calls for a decision.
type Urgency int

const (
	// Ignored changes cannot alter a decision.
	Ignored Urgency = iota
	// Debounced changes are gathered for a while, and then answered by one decision.
	Debounced
	// Urgent changes are answered at once, or after a short rest if decisions take long.
	Urgent
	// Immediate changes are Urgent, and cut that rest short.
	Immediate
)

// Focus is the part of the cluster whose changes call for a new decision at once.
type Focus struct {
	// Nodes are the names of nodes whose pods, and whose every change, matter.
	Nodes map[string]bool
	// Owners are controllers whose pods matter wherever they run.
	Owners map[types.UID]bool
	// Budgets are those that a pod waits on.
	Budgets map[BudgetID]bool
	// Draining says that volumes, workloads and what each PodDisruptionBudget selects matter.
	Draining bool
}

// NodeUrgency passes over the heartbeats of nodes that are not being worked on. Here and below,
// before is nil for a new object, and after is nil for a deleted one.
func NodeUrgency(f Focus, before, after *corev1.Node) Urgency {
	if before == nil || after == nil || f.Nodes[after.Name] {
		return Urgent
	}
	essence := func(n *corev1.Node) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{UID: n.UID, Labels: n.Labels, Annotations: n.Annotations, DeletionTimestamp: n.DeletionTimestamp},
			Spec:       n.Spec,
			Status:     corev1.NodeStatus{Addresses: n.Status.Addresses, NodeInfo: n.Status.NodeInfo, Allocatable: n.Status.Allocatable},
		}
	}
	// cked's own conditions count too: a patch that timed out may land after its entry has ended.
	sameCondition := func(a, b corev1.NodeCondition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.LastTransitionTime.Equal(&b.LastTransitionTime)
	}
	if slices.EqualFunc(before.Status.Conditions, after.Status.Conditions, sameCondition) && equality.Semantic.DeepEqual(essence(before), essence(after)) {
		return Ignored
	}
	return Urgent
}

// PodUrgency hurries for the pods of the nodes and owners in focus, and for surged pods.
func PodUrgency(f Focus, before, after *Pod) Urgency {
	for _, pod := range [...]*Pod{before, after} {
		if pod != nil && (f.Nodes[pod.Node] || f.Owners[pod.Owner.UID] || pod.Surged()) {
			return Urgent
		}
	}
	return Debounced
}

// BudgetUrgency hurries only when a pod that waits may now go. A status changes with every pod.
func BudgetUrgency(f Focus, before, after *Budget) Urgency {
	switch {
	case before == nil || after == nil || before.Generation != after.Generation:
		return f.urgentWhileDraining()
	case !f.Budgets[after.ID()]:
	case after.Allowed > 0:
		return Immediate
	case after.Intact() != before.Intact():
		return Urgent
	}
	return Debounced
}

// ObjectUrgency is for every other kind, all of which matter only to a drain.
func ObjectUrgency[T any](f Focus, before, after *T) Urgency {
	if reflect.DeepEqual(before, after) {
		return Ignored
	}
	return f.urgentWhileDraining()
}

func (f Focus) urgentWhileDraining() Urgency {
	if f.Draining {
		return Urgent
	}
	return Debounced
}
