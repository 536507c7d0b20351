package marks

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

const (
	planned          corev1.NodeConditionType = "MaintenancePlanned"
	underMaintenance corev1.NodeConditionType = "MaintenanceInProgress"
	inProgress       corev1.NodeConditionType = "DrainInProgress"
	drained          corev1.NodeConditionType = "Drained"

	// conditionReason tells cked's conditions from those of other tools, which are left alone.
	conditionReason = "CkedEntry"
)

// SetDrained says on a Node whether its drain is complete.
func SetDrained(node *corev1.Node, complete bool, now time.Time) {
	if complete {
		setCondition(node, inProgress, corev1.ConditionFalse, now)
		setCondition(node, drained, corev1.ConditionTrue, now)
	} else {
		setCondition(node, inProgress, corev1.ConditionTrue, now)
		dropConditions(node, drained)
	}
}

// SaysDrained reports whether SetDrained has nothing to do.
func SaysDrained(node *corev1.Node, complete bool) bool {
	if complete {
		return hasCondition(node, drained, corev1.ConditionTrue) && hasCondition(node, inProgress, corev1.ConditionFalse)
	}
	return !ourCondition(node, drained) && hasCondition(node, inProgress, corev1.ConditionTrue)
}

func condition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if c := &node.Status.Conditions[i]; c.Type == kind {
			return c
		}
	}
	return nil
}

func ourCondition(node *corev1.Node, kind corev1.NodeConditionType) bool {
	c := condition(node, kind)
	return c != nil && c.Reason == conditionReason
}

// hasCondition reports whether a condition has this status, or is not cked's to set.
func hasCondition(node *corev1.Node, kind corev1.NodeConditionType, status corev1.ConditionStatus) bool {
	c := condition(node, kind)
	return c != nil && (c.Status == status || c.Reason != conditionReason)
}

func setCondition(node *corev1.Node, kind corev1.NodeConditionType, status corev1.ConditionStatus, now time.Time) {
	if hasCondition(node, kind, status) {
		return
	}
	dropConditions(node, kind)
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
		Type: kind, Status: status, Reason: conditionReason, Message: conditionMessage(node),
		LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	})
}

// conditionMessage names the command that shows the entry whose marks the Node bears.
func conditionMessage(node *corev1.Node) string {
	queue := cked.Decommissions
	if name, _, found := strings.Cut(node.Annotations[EntryAnnotation], "/"); found {
		queue = cked.Queue(name)
	}
	return "see `" + queue.Command() + " show " + node.Name + "`"
}

// SetBlockers has the condition that every marked Node bears say what needs action. It gives only
// reasons, objects and workloads: a message may hold a hook's output.
func SetBlockers(node *corev1.Node, blockers []cked.Blocker) {
	if ourCondition(node, planned) {
		condition(node, planned).Message = blockedMessage(node, blockers)
	}
}

// SaysBlockers reports whether SetBlockers has nothing to do.
func SaysBlockers(node *corev1.Node, blockers []cked.Blocker) bool {
	if !ourCondition(node, planned) {
		return true
	}
	message := condition(node, planned).Message
	if len(blockers) == 0 {
		return !strings.HasPrefix(message, needsAction)
	}
	return message == blockedMessage(node, blockers)
}

const needsAction = "needs action: "

func blockedMessage(node *corev1.Node, blockers []cked.Blocker) string {
	if len(blockers) == 0 {
		return conditionMessage(node)
	}
	names := make([]string, len(blockers))
	for i, b := range blockers {
		names[i] = strings.TrimSpace(string(b.Reason) + " " + b.Subject())
	}
	return needsAction + phrase.Clip(phrase.List(names)) + "; " + conditionMessage(node)
}

// rewordConditions has the conditions that an earlier entry has left name the one that has the Node now.
func rewordConditions(node *corev1.Node) {
	for i := range node.Status.Conditions {
		if c := &node.Status.Conditions[i]; c.Reason == conditionReason {
			c.Message = conditionMessage(node)
		}
	}
}

func dropConditions(node *corev1.Node, kinds ...corev1.NodeConditionType) {
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Reason == conditionReason && slices.Contains(kinds, c.Type)
	})
}
