package marks

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

var (
	id    = cked.EntryID{Queue: cked.Decommissions, Index: 7}
	owner = Owner{State: "ours"}
	now   = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
)

// step is a change, and the test by which a decision knows that it has been made.
type step struct {
	do   func(*corev1.Node)
	done func(*corev1.Node) bool
}

func reporting(complete bool) step {
	return step{
		func(n *corev1.Node) { Taint(n); SetDrained(n, complete, now) },
		func(n *corev1.Node) bool { return Tainted(n) && SaysDrained(n, complete) },
	}
}

var steps = map[string]step{
	"mark":     {func(n *corev1.Node) { Mark(n, id, owner, now) }, func(n *corev1.Node) bool { return Marked(n, id) }},
	"tie":      {func(n *corev1.Node) { Tie(n, id, owner) }, func(n *corev1.Node) bool { return Tied(n, id) }},
	"cordon":   {Cordon, cordon.present},
	"taint":    {Taint, Tainted},
	"drained":  reporting(true),
	"draining": reporting(false),
	"fence":    {Fence, func(n *corev1.Node) bool { fenced, _ := Fenced(n); return fenced }},
	"unfence":  {Unfence, func(n *corev1.Node) bool { _, ours := Fenced(n); return !ours }},
	"unwind":   {Unwind, Unwound},
	"undo":     {Undo, func(n *corev1.Node) bool { return Undone(n, id) }},
}

// usedNode returns a Node on which others may have put any of the marks.
func usedNode(t *rapid.T) *corev1.Node {
	node := live.Editable(&corev1.Node{})
	node.Spec.Unschedulable = rapid.Bool().Draw(t, "cordoned")
	if rapid.Bool().Draw(t, "excluded") {
		node.Labels[corev1.LabelNodeExcludeBalancers] = "theirs"
	}
	for _, taint := range []corev1.Taint{{Key: RetiringTaint, Effect: corev1.TaintEffectNoSchedule}, OutOfService, {Key: "db"}} {
		if taint.Value = "theirs"; rapid.Bool().Draw(t, taint.Key) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, planned, inProgress, drained} {
		if rapid.Bool().Draw(t, string(kind)) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "Theirs"})
		}
	}
	return node
}

func diff(a, b *corev1.Node) string { return cmp.Diff(a, b, cmpopts.EquateEmpty()) }

func TestUndoTakesAwayWhatCkedAddedAndNothingElse(t *testing.T) {
	names := rapid.SliceOf(rapid.SampledFrom(slices.Sorted(maps.Keys(steps))))
	rapid.Check(t, func(t *rapid.T) {
		original := usedNode(t)
		node := live.Editable(original)
		for _, name := range names.Draw(t, "steps") {
			s, before := steps[name], live.Editable(node)
			s.do(node)
			if changes := diff(before, node); s.done(before) != (changes == "") || !s.done(node) {
				t.Fatalf("%s was done before: %t, and after: %t; it changed: %s", name, s.done(before), s.done(node), changes)
			}
		}
		if rapid.Bool().Draw(t, "returned") {
			if KeepOut(node, id, owner); !KeptOut(node, id) {
				t.Fatal("it is not kept out")
			}
		}
		if Undo(node); diff(original, node) != "" {
			t.Fatal(diff(original, node))
		}
	})
}

func TestACordonThatWasLiftedAndPutBackIsOurs(t *testing.T) {
	node := live.Editable(&corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}})
	Cordon(node)
	node.Spec.Unschedulable = false
	Cordon(node)
	if Undo(node); node.Spec.Unschedulable {
		t.Error("it is still cordoned")
	}
}

func TestARequeueKeepsTheMarkAlone(t *testing.T) {
	marked := live.Editable(&corev1.Node{})
	Mark(marked, id, owner, now)
	node := live.Editable(marked)
	Cordon(node)
	Taint(node)
	SetDrained(node, false, now)
	if Unwind(node); diff(marked, node) != "" {
		t.Error(diff(marked, node))
	}
	if reboot := (cked.EntryID{Queue: cked.Reboots, Index: id.Index}); Marked(node, reboot) || !Undone(node, reboot) {
		t.Error("the marks pass for those of another entry")
	}
}
