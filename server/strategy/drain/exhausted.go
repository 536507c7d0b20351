package drain

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// exhaustedPDB is one version of a budget that has no room, as the Ready pods of one owner find it.
type exhaustedPDB struct {
	budget *live.Budget
	// pod is one of those pods, and blocker says why they wait.
	pod     *live.Pod
	blocker cked.Blocker
	// watch holds the budget's ID.
	watch [1]live.BudgetID
	// unready are the pods that the blocker names, and owners is the view's WorkloadNames.
	unready []*live.Pod
	owners  live.Digest
	// checked is the last round in which it was found to hold.
	checked int
}

type budgetAndOwner struct {
	budget live.Key
	owner  types.UID
}

// awaitRoom stops a pod at a budget that has no room for it.
func (c *Cache) awaitRoom(pod *live.Pod, b *live.Budget) round.Outcome {
	x := c.explain(pod, b)
	// The blocker names other pods, so their changes matter too, though less urgently.
	out := round.Block(&x.blocker)
	out.Blockers[0].Pod, out.Budgets, out.Watch = pod.String(), x.watch[:], round.WatchCluster
	return out
}

// explain words a budget once for all the like pods that wait for it.
func (c *Cache) explain(pod *live.Pod, b *live.Budget) *exhaustedPDB {
	if !pod.Ready || pod.Owner.UID == "" {
		return c.newExhaustedPDB(pod, b)
	}
	g := c.groupOf(pod)
	if g.exhausted == nil || g.exhausted.budget != b || c.outdated(g.exhausted) {
		key := budgetAndOwner{b.Key, pod.Owner.UID}
		if x := c.exhausted[key]; x == nil || c.outdated(x) {
			c.exhausted[key] = c.newExhaustedPDB(pod, b)
		}
		g.exhausted = c.exhausted[key]
	}
	return g.exhausted
}

func (c *Cache) newExhaustedPDB(pod *live.Pod, b *live.Budget) *exhaustedPDB {
	return &exhaustedPDB{
		budget: b, pod: pod, watch: [...]live.BudgetID{b.ID()}, checked: c.round,
		unready: slices.Clone(c.view.UnreadyPodsOf(pod.Owner.UID)), owners: c.view.WorkloadNames(),
		blocker: cked.Blocker{
			Reason: cked.ReasonPDB, Object: b.String(), Workload: c.view.DescribeOwner(pod),
			Message: pods.Explain(c.view, pod, b), NeedsAction: pods.NeverLetsGo(c.view, pod, b),
		},
	}
}

// outdated reports whether a budget, or something that its blocker names, has changed. The advice
// on a budget that never opens rests on more than that, and so lasts for one round.
func (c *Cache) outdated(x *exhaustedPDB) bool {
	if x.checked == c.round {
		return false
	}
	view := c.view
	if pods.NeverOpens(x.budget) || view.Budgets.Get(x.budget.Key) != x.budget || !slices.Equal(view.UnreadyPodsOf(x.pod.Owner.UID), x.unready) ||
		x.owners != view.WorkloadNames() && view.DescribeOwner(x.pod) != x.blocker.Workload {
		return true
	}
	x.checked, x.owners = c.round, view.WorkloadNames()
	return false
}
