// Package marks knows what an entry puts on its Node, and how to take exactly that away again.
// The functions that change a Node expect one from live.Editable, and are idempotent.
package marks

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

const (
	// EntryAnnotation names the entry that a Node's marks belong to.
	EntryAnnotation = "cked/decommission"
	// AddedAnnotation lists the marks that were not there before. It changes in the same write as
	// they do, so no crash can make cked forget or invent one.
	AddedAnnotation = "cked/added"
	// RetiringTaint is the key of cked's taints.
	RetiringTaint = "cked/retiring"
)

// OutOfService makes Kubernetes delete a dead node's pods and detach its volumes.
var OutOfService = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}

// mark is one thing that can be put on a Node.
type mark struct {
	name    string
	present func(*corev1.Node) bool
	set     func(node *corev1.Node, on bool)
}

var (
	avoid        = taint(corev1.Taint{Key: RetiringTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	forbid       = taint(corev1.Taint{Key: RetiringTaint, Effect: corev1.TaintEffectNoSchedule})
	outOfService = taint(OutOfService)
	cordon       = mark{
		name:    "cordon",
		present: func(n *corev1.Node) bool { return n.Spec.Unschedulable },
		set:     func(n *corev1.Node, on bool) { n.Spec.Unschedulable = on },
	}
)

func taint(t corev1.Taint) mark {
	return mark{
		name:    t.Key + ":" + string(t.Effect),
		present: func(n *corev1.Node) bool { return live.TaintIndex(n, t.Key, t.Effect) >= 0 },
		set: func(n *corev1.Node, on bool) {
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(old corev1.Taint) bool { return t.MatchTaint(&old) })
			if on {
				n.Spec.Taints = append(n.Spec.Taints, t)
			}
		},
	}
}

func added(node *corev1.Node) []string { return listIn(node, AddedAnnotation) }

func listIn(node *corev1.Node, annotation string) []string {
	return strings.FieldsFunc(node.Annotations[annotation], func(r rune) bool { return r == ',' })
}

func (m mark) ours(node *corev1.Node) bool { return anyOurs(node, m) }

func anyOurs(node *corev1.Node, marks ...mark) bool {
	for name := range strings.SplitSeq(node.Annotations[AddedAnnotation], ",") {
		if slices.ContainsFunc(marks, func(m mark) bool { return m.name == name }) {
			return true
		}
	}
	return false
}

func (m mark) note(node *corev1.Node, ours bool) {
	names := slices.DeleteFunc(added(node), func(name string) bool { return name == m.name })
	if ours {
		names = append(names, m.name)
	}
	slices.Sort(names)
	if node.Annotations[AddedAnnotation] = strings.Join(names, ","); len(names) == 0 {
		delete(node.Annotations, AddedAnnotation)
	}
}

func put(node *corev1.Node, marks ...mark) {
	for _, m := range marks {
		if !m.present(node) {
			m.set(node, true)
			m.note(node, true)
		}
	}
}

func lift(node *corev1.Node, marks ...mark) {
	for _, m := range marks {
		if m.ours(node) {
			m.set(node, false)
			m.note(node, false)
		}
	}
}

// Mark is Tie, and also says in a condition that maintenance is planned.
func Mark(node *corev1.Node, id cked.EntryID, owner Owner, now time.Time) {
	Tie(node, id, owner)
	setCondition(node, planned, corev1.ConditionTrue, now)
}

// Marked reports whether Mark has nothing to do.
func Marked(node *corev1.Node, id cked.EntryID) bool { return Tied(node, id) && SaysPlanned(node) }

// SaysPlanned reports whether a Node has the condition that Mark sets.
func SaysPlanned(node *corev1.Node) bool { return hasCondition(node, planned, corev1.ConditionTrue) }

// Tie ties a Node to an entry and steers new pods away from it.
func Tie(node *corev1.Node, id cked.EntryID, owner Owner) {
	node.Annotations[EntryAnnotation] = id.String()
	Stamp(node, owner)
	put(node, avoid)
	rewordConditions(node)
}

// Tied reports whether Tie has nothing to do.
func Tied(node *corev1.Node, id cked.EntryID) bool { return BelongTo(node, id) && avoid.present(node) }

// BelongTo reports whether a Node's marks are those of an entry. Every state counts its entries from
// zero, so this means nothing on a Node that has an OtherOwner.
func BelongTo(node *corev1.Node, id cked.EntryID) bool {
	return node.Annotations[EntryAnnotation] == id.String()
}

// Cordon makes a Node unschedulable.
func Cordon(node *corev1.Node) { put(node, cordon) }

// Taint keeps off the pods that tolerate a cordon.
func Taint(node *corev1.Node) { put(node, forbid) }

// Tainted reports whether Taint has nothing to do.
func Tainted(node *corev1.Node) bool { return forbid.present(node) }

// Fence adds the OutOfService taint. It is only for a machine proved to be off.
func Fence(node *corev1.Node) { put(node, outOfService) }

// Fenced reports whether a Node has the OutOfService taint, and whether cked added it.
func Fenced(node *corev1.Node) (fenced, byUs bool) {
	fenced = outOfService.present(node)
	return fenced, fenced && outOfService.ours(node)
}

// Unfence undoes Fence.
func Unfence(node *corev1.Node) { lift(node, outOfService) }

// KeepOut cordons and taints the Node of a machine that an entry has retired.
func KeepOut(node *corev1.Node, id cked.EntryID, owner Owner) {
	node.Annotations[EntryAnnotation] = id.String()
	Stamp(node, owner)
	put(node, cordon, forbid)
	Exclude(node)
	dropConditions(node, planned, inProgress, drained)
}

// KeptOut reports whether KeepOut has nothing to do.
func KeptOut(node *corev1.Node, id cked.EntryID) bool {
	return BelongTo(node, id) && cordon.present(node) && forbid.present(node) && Excluded(node)
}

// Unwind undoes all but Mark.
func Unwind(node *corev1.Node) {
	lift(node, cordon, forbid, outOfService)
	lift(node, noTraffic...)
	Shield(node, false, time.Time{})
	dropConditions(node, inProgress, drained)
}

// Unwound reports whether Unwind has nothing to do.
func Unwound(node *corev1.Node) bool {
	return !anyOurs(node, cordon, forbid, outOfService) && !anyOurs(node, noTraffic...) && Shielded(node, false) &&
		!ourCondition(node, inProgress) && !ourCondition(node, drained)
}

// Undo takes away all that cked added.
func Undo(node *corev1.Node) {
	Unwind(node)
	lift(node, avoid)
	dropConditions(node, planned)
	delete(node.Annotations, EntryAnnotation)
	delete(node.Annotations, OwnerAnnotation)
}

// Undone reports whether a Node bears nothing of an entry. A mark that was cut short may have
// left a condition and no annotation.
func Undone(node *corev1.Node, id cked.EntryID) bool {
	if _, marked := node.Annotations[EntryAnnotation]; marked {
		return !BelongTo(node, id)
	}
	return Unwound(node) && !avoid.ours(node) && !ourCondition(node, planned) && node.Annotations[OwnerAnnotation] == ""
}
