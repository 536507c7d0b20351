package drain

import (
	"github.com/cked/cked/internal/model/live"
)

// podGroup is the pods of one controller that share their labels. What is looked up for one holds
// for them all.
type podGroup struct {
	// pod is one of them.
	pod *live.Pod
	// checked is the round that the rest is of.
	checked int
	// budgets select them, for as long as the view's BudgetSelectors are selectors.
	budgets   []*live.Budget
	selectors live.Digest
	// exhausted is the last explanation that one of them has needed, or nil.
	exhausted *exhaustedPDB
	// owned says that workload has been looked up. serving is -1 until it is counted.
	owned    bool
	workload *live.Workload
	serving  int
}

// groupOf returns a pod's group, as it is in this round.
func (c *Cache) groupOf(pod *live.Pod) *podGroup {
	if pod == c.lastPod {
		return c.lastGroup
	}
	view, g := c.view, c.groups[pod.LabelSetID()]
	switch {
	case g == nil || g.pod.Owner != pod.Owner || g.pod.Surged() != pod.Surged():
		g = &podGroup{pod: pod, budgets: view.BudgetsOf(pod)}
		c.groups[pod.LabelSetID()] = g
	case g.checked == c.round:
	case g.selectors != view.BudgetSelectors():
		g.budgets = view.BudgetsOf(pod)
	default:
		for i, b := range g.budgets {
			g.budgets[i] = view.Budgets.Get(b.Key)
		}
	}
	if g.checked != c.round {
		g.checked, g.selectors, g.owned, g.serving = c.round, view.BudgetSelectors(), false, -1
	}
	c.lastPod, c.lastGroup = pod, g
	return g
}

// workloadOf is the view's WorkloadOf.
func (c *Cache) workloadOf(pod *live.Pod) *live.Workload {
	g := c.groupOf(pod)
	if !g.owned {
		g.workload, g.owned = c.view.WorkloadOf(pod), true
	}
	return g.workload
}

// servingReplicas counts the Ready, running pods of a pod's workload, which it must have.
func (c *Cache) servingReplicas(pod *live.Pod) int {
	g := c.groupOf(pod)
	if g.serving < 0 {
		w := c.workloadOf(pod)
		g.serving = c.view.ServingPodsOf(w.UID)
		for _, rs := range c.view.ReplicaSetsOf(w) {
			g.serving += c.view.ServingPodsOf(rs.UID)
		}
	}
	return g.serving
}
