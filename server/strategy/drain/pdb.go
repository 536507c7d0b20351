package drain

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// allowance returns the PodDisruptionBudget that an eviction of pod would draw on, if any, or else
// why the API server would refuse it now. It follows that server's rules, so that few evictions are
// refused; the server stays the judge.
func (d *Drainer) allowance(pod *live.Pod) (*live.Budget, round.Outcome) {
	if pods.Exempt(pod) {
		return nil, round.Proceed()
	}
	budgets := d.BudgetsOf(pod)
	switch {
	case len(budgets) > 1:
		return nil, overlap(pod, budgets)
	case len(budgets) == 0 || pods.Free(pod, budgets[0]):
		return nil, round.Proceed()
	case d.r.Ledger.Allowance(budgets[0]) > 0:
		return budgets[0], round.Proceed()
	}
	// The blocker names other pods, so their changes matter too, though less urgently.
	out := round.Block(d.explain(pod, budgets[0])).Watching(round.WatchCluster)
	out.Budgets = []live.Key{budgets[0].Key}
	return nil, out
}

// BudgetsOf matches the PodDisruptionBudgets once for all the replicas of a workload.
func (d *Drainer) BudgetsOf(pod *live.Pod) []*live.Budget {
	budgets, known := d.budgets[pod.LabelSetID()]
	if !known {
		budgets = d.r.View.BudgetsOf(pod)
		d.budgets[pod.LabelSetID()] = budgets
	}
	return budgets
}

type budgetAndOwner struct {
	budget *live.Budget
	owner  types.UID
}

// explain words a budget once for all the like pods that wait for it.
func (d *Drainer) explain(pod *live.Pod, b *live.Budget) *cked.Blocker {
	key := budgetAndOwner{b, pod.Owner.UID}
	if known := d.explanations[key]; known != nil && pod.Ready {
		return known
	}
	blocker := &cked.Blocker{Reason: cked.ReasonPDB, Object: b.String(), Message: pods.Explain(d.r.View, pod, b), NeedsAction: pods.NeverOpens(b)}
	if pod.Ready {
		d.explanations[key] = blocker
	}
	return blocker
}

// discountNodeless takes from each budget the pods that went down with their Node. Its status
// counts them as healthy until Kubernetes collects them, which takes a minute.
func (d *Drainer) discountNodeless() {
	if len(d.r.Open) == 0 {
		return
	}
	for _, pod := range d.r.View.StrandedPods() {
		if pod.Ready && pod.Running() {
			d.nodeless[pod.UID] = true
			for _, b := range d.BudgetsOf(pod) {
				d.r.Ledger.Spend(b)
			}
		}
	}
}

// discountGoingDown takes from each budget the pods that were left on a node whose hook or command
// has started. They may be gone at any moment, and their budget's status is slow to show it.
func (d *Drainer) discountGoingDown() {
	for _, e := range d.r.Open {
		if e.Attempt == nil || e.Live == nil || !e.Live.Spec.Unschedulable {
			continue
		}
		if e.Attempt.Run == nil && !e.HandedOver() && (d.r.Memory.Running(e.BackgroundLane()) == nil || !marks.SaysDrained(e.Live, true)) {
			continue
		}
		for _, pod := range d.r.View.PodsOn(e.Node) {
			if _, moved := e.Attempt.Owners[pod.Owner.UID]; moved && pod.Running() {
				d.discounted[pod.UID] = true
				for _, b := range d.BudgetsOf(pod) {
					d.r.Ledger.Spend(b)
				}
			}
		}
	}
}

func overlap(pod *live.Pod, budgets []*live.Budget) round.Outcome {
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = b.String()
	}
	return round.Stuck(cked.ReasonPDBOverlap, pod.String(),
		"PodDisruptionBudgets %s select it, and Kubernetes evicts no pod that has more than one; delete or narrow all but one", phrase.List(names))
}
