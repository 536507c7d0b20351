package cked

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// NotReadySpell is one unbroken period in which a Node is not Ready. What a person or a program
// says about a dead machine is stored as the spell in which it was said, and ends with that spell.
type NotReadySpell struct {
	// Since is the last transition of the Node's Ready condition.
	Since time.Time `json:"down_since"`
}

// NotReadySpellOf returns the spell that a Node is in, or nil if it is Ready.
func NotReadySpellOf(node *corev1.Node) *NotReadySpell {
	switch ready := readyCondition(node); {
	case ready == nil:
		return &NotReadySpell{}
	case ready.Status == corev1.ConditionTrue:
		return nil
	default:
		return &NotReadySpell{Since: ready.LastTransitionTime.UTC()}
	}
}

// Holds reports whether there is a spell, and node has shown no sign of life since it began.
func (s *NotReadySpell) Holds(node *corev1.Node) bool {
	if s == nil {
		return false
	}
	now := NotReadySpellOf(node)
	return now != nil && now.Since.Equal(s.Since)
}

// DeadAt returns when a Node that is not Ready will have been so for deadAfter. It returns false if
// that cannot be told yet.
func DeadAt(node *corev1.Node, deadAfter time.Duration) (time.Time, bool) {
	ready := readyCondition(node)
	if ready == nil || ready.LastTransitionTime.IsZero() {
		return node.CreationTimestamp.Add(deadAfter), true
	}
	since, heartbeat := ready.LastTransitionTime.Time, ready.LastHeartbeatTime
	// The status False is dated by the node's own clock, which may be behind. So it counts only if the
	// kubelet has seen that much time pass, or from when Kubernetes tainted the Node for it.
	if ready.Status != corev1.ConditionFalse || heartbeat.IsZero() || heartbeat.Sub(since) >= deadAfter {
		return since.Add(deadAfter), true
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady && taint.TimeAdded != nil {
			if taint.TimeAdded.After(since) {
				since = taint.TimeAdded.Time
			}
			return since.Add(deadAfter), true
		}
	}
	return time.Time{}, false
}

func readyCondition(node *corev1.Node) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if c := &node.Status.Conditions[i]; c.Type == corev1.NodeReady {
			return c
		}
	}
	return nil
}

// NameNode records that a person has asked for the entry's node by name. If its Node, which may be
// nil, is not Ready, they are taken to know that, and it counts as down.
func (e *Entry) NameNode(node *corev1.Node) {
	e.Named = true
	if e.Machine.Is(node) {
		e.NamedDown = NotReadySpellOf(node)
	}
}

// NoteFence is for a step that has succeeded. If it is a fence step, it holds for the spell that node
// was in when the step started.
func (e *Entry) NoteFence(point HookPoint, node *corev1.Node) {
	if point == Fence {
		e.FencedIn = NotReadySpellOf(node)
	}
}
