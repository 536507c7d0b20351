package sim

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// mark is one thing on a Node that someone may have put there.
type mark struct {
	kind markKind
	key  string
	// detail is a taint's effect, or a condition's status.
	detail string
}

type markKind int

const (
	annotationMark markKind = iota
	cordonMark
	taintMark
	labelMark
	conditionMark
)

var (
	cordon     = mark{kind: cordonMark, key: "unschedulable"}
	drainTaint = mark{taintMark, "cked/retiring", string(corev1.TaintEffectNoSchedule)}
)

func (m mark) String() string { return strings.TrimSuffix(m.key+":"+m.detail, ":") }

// marksOf lists a Node's marks, without the notes that cked keeps about them.
func marksOf(node *corev1.Node) []mark {
	if node == nil {
		return nil
	}
	marks := make([]mark, 0, 12)
	if _, ok := node.Annotations["cked/decommission"]; ok {
		marks = append(marks, mark{kind: annotationMark, key: "cked/decommission"})
	}
	if node.Spec.Unschedulable {
		marks = append(marks, cordon)
	}
	for _, t := range node.Spec.Taints {
		marks = append(marks, mark{taintMark, t.Key, string(t.Effect)})
	}
	for key := range node.Labels {
		if key != corev1.LabelHostname && key != corev1.LabelTopologyZone {
			marks = append(marks, mark{kind: labelMark, key: key})
		}
	}
	for _, c := range node.Status.Conditions {
		marks = append(marks, mark{conditionMark, string(c.Type), string(c.Status)})
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.key, b.key)) })
	return marks
}

// edit is what one write did to a Node's marks.
type edit struct{ added, removed []mark }

func editOf(before, after *corev1.Node) edit {
	was, is := marksOf(before), marksOf(after)
	return edit{without(is, was), without(was, is)}
}

func without(marks, others []mark) []mark {
	var rest []mark
	for _, m := range marks {
		if !slices.Contains(others, m) {
			rest = append(rest, m)
		}
	}
	return rest
}

func spell(sign string, marks []mark) string {
	var text strings.Builder
	for _, m := range marks {
		text.WriteString(" " + sign + m.String())
	}
	return text.String()
}

func (w *world) logEdit(m *machine, e edit, by *task) {
	if w.shown < operators {
		return
	}
	who, level := "Node", everything
	if by != nil {
		who = by.name
		if m.node == nil || slices.ContainsFunc(slices.Concat(e.added, e.removed), func(m mark) bool { return m.kind != conditionMark }) {
			level = operators
		}
	}
	if m.node == nil {
		w.logf(level, "%s %s: deleted", who, m.name)
	} else {
		w.logf(level, "%s %s:%s%s", who, m.name, spell("+", e.added), spell("-", e.removed))
	}
}
