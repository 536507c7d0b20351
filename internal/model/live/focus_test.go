package live

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyHeartbeatsOfANodeOutOfFocusAreIgnored(t *testing.T) {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
	node := func(conditions ...corev1.NodeCondition) *corev1.Node {
		return &corev1.Node{Status: corev1.NodeStatus{Conditions: conditions}}
	}
	heartbeat, lost, readyAgain := ready, ready, ready
	heartbeat.LastHeartbeatTime, lost.Status, readyAgain.LastTransitionTime = metav1.Unix(1, 0), corev1.ConditionUnknown, metav1.Unix(1, 0)
	for name, c := range map[string]struct {
		after *corev1.Node
		want  Urgency
	}{
		"a heartbeat":         {node(heartbeat), Ignored},
		"no longer Ready":     {node(lost), Urgent},
		"a new transition":    {node(readyAgain), Urgent},
		"a condition of ours": {node(ready, corev1.NodeCondition{Type: "MaintenancePlanned", Status: corev1.ConditionTrue}), Urgent},
	} {
		if got := NodeUrgency(Focus{}, node(ready), c.after); got != c.want {
			t.Errorf("%s has the urgency %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyRoomInABudgetThatAPodWaitsOnIsImmediate(t *testing.T) {
	closed := Budget{Key: Key{"shop", "web"}, Healthy: 1, Required: 2}
	open, intact, counted := closed, closed, closed
	open.Allowed, intact.Healthy, counted.Expected = 1, 2, 3
	waiting := Focus{Budgets: map[BudgetID]bool{closed.ID(): true}}
	for name, c := range map[string]struct {
		focus Focus
		after Budget
		want  Urgency
	}{
		"room":                   {waiting, open, Immediate},
		"room that no pod needs": {Focus{}, open, Debounced},
		"enough healthy pods":    {waiting, intact, Urgent},
		"another count":          {waiting, counted, Debounced},
	} {
		if got := BudgetUrgency(c.focus, &closed, &c.after); got != c.want {
			t.Errorf("%s has the urgency %d, want %d", name, got, c.want)
		}
	}
}
