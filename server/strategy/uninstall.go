package strategy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// Cleanup is what is left for an uninstall to do.
type Cleanup struct {
	Nodes []NodeCleanup
	// Surged are the surged pods. Settle holds the tasks for those that can be settled now, and
	// Waits says what the others wait for.
	Surged []*live.Pod
	Settle []work.Task
	Waits  []state.Notice
	// Others are the Nodes that another state has marked, which are left alone.
	Others []*corev1.Node
}

// NodeCleanup takes cked's traces from one Node.
type NodeCleanup struct {
	Before, After *corev1.Node
	// KeepsCordon says why the Node stays cordoned, if it does for cked's sake.
	KeepsCordon string
	Operator    cked.Operator
}

// Uninstall works out how to take from the cluster what a state has put there. For a state that is
// unused, that is all that any has. claimed says that no other state has the claim, so that the notes
// on declared attributes go too.
func Uninstall(st *state.State, view *live.View, claimed bool, now time.Time) (c Cleanup) {
	// With no open entry, no drain wants a surge any more.
	ended := *st
	ended.Entries = slices.DeleteFunc(slices.Clone(st.Entries), func(e *cked.Entry) bool { return !e.Status.Finished() })
	g := newEngine(round.Snapshot{State: &ended, View: view, Memory: work.NewMemory()}, nil, now)
	ours := func(pod *live.Pod) bool {
		return st.Unused() || g.drainer.OwnsSurge(pod) && !unstampedByOther(st, view.Node(pod.Node))
	}
	c.Surged = slices.DeleteFunc(slices.Clone(view.SurgedPods()), func(pod *live.Pod) bool { return !ours(pod) })
	g.drainer.SettleSurgesOf(ours)
	c.Waits = g.Notices()
	c.Settle = g.Decision(false).Tasks
	for _, node := range view.AllNodes() {
		if !st.Unused() && (g.OtherOwner(node) != nil || unstampedByOther(st, node)) {
			c.Others = append(c.Others, node)
			continue
		}
		why, keepDeclaredCordon := cordonStays(st, node), g.KeepDeclaredCordon(node)
		clean := func(n *corev1.Node) {
			if cordoned := n.Spec.Unschedulable; marks.Bears(n) {
				marks.Undo(n)
				if st.Declared {
					keepDeclaredCordon(n)
				}
				n.Spec.Unschedulable = n.Spec.Unschedulable || cordoned && why != ""
			}
			if st.ID != "" || st.Unused() {
				marks.DropAdoptions(n, st.ID)
			}
			if claimed {
				delete(n.Annotations, declare.AddedAnnotation)
			}
		}
		after := live.Editable(node)
		clean(after)
		if marks.Bears(node) || !declare.Same(node, after) {
			c.Nodes = append(c.Nodes, NodeCleanup{node, after, why, op.CleanNode(node, clean)})
		}
	}
	return c
}

// unstampedByOther reports whether a Node bears marks that name no owner, and are of no entry of this state.
func unstampedByOther(st *state.State, node *corev1.Node) bool {
	return marks.Unstamped(node) && !slices.ContainsFunc(st.Entries, func(e *cked.Entry) bool { return marks.LeftUnstampedBy(node, e) })
}

// cordonStays returns why a Node must not get pods again, or nothing.
func cordonStays(st *state.State, node *corev1.Node) string {
	if !node.Spec.Unschedulable || !marks.Bears(node) {
		return ""
	}
	for _, e := range st.Entries {
		switch {
		case !e.Machine.Is(node):
		case e.KeepsCordon && e.Status == cked.Done:
			return "its repair has failed"
		case e.Queue == cked.Maintenances && e.HandedOver():
			return "it is out for maintenance"
		case e.Status == cked.Removing:
			return "it was being removed"
		}
	}
	if marks.OutForMaintenance(node) {
		return "it is out for maintenance, a reboot or a repair, or its repair has failed"
	}
	return ""
}
