package strategy

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	drain "github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
)

// room returns the budget whose room an eviction of pod would use up, if any, or else why the API
// server would refuse it now. It follows that server's rules, so that few evictions are refused;
// the server stays the judge.
func (d *decision) room(pod *live.Pod) (*live.Budget, *cked.Blocker) {
	if drain.Exempt(pod) {
		return nil, nil
	}
	budgets := d.budgetsOf(pod)
	if len(budgets) > 1 {
		return nil, overlap(pod, budgets)
	}
	if len(budgets) == 0 || drain.Free(pod, budgets[0]) {
		return nil, nil
	}
	b := budgets[0]
	if b.Current && b.Allowed > d.spent[b.Key] {
		return b, nil
	}
	return nil, d.noRoom(pod, b)
}

// budgetsOf matches the budgets once for all the replicas of a workload.
func (d *decision) budgetsOf(pod *live.Pod) []*live.Budget {
	budgets, known := d.budgets[pod.Kin()]
	if !known {
		budgets = d.View.BudgetsOf(pod)
		d.budgets[pod.Kin()] = budgets
	}
	return budgets
}

// noRoom explains a budget once for all the like pods that wait for it.
func (d *decision) noRoom(pod *live.Pod, b *live.Budget) *cked.Blocker {
	key := explanation{b, pod.Owner.UID}
	if known := d.explanations[key]; known != nil && pod.Ready {
		return known
	}
	blocker := &cked.Blocker{Reason: cked.ReasonPDB, Object: b.String(), Message: drain.Explain(d.View, pod, b), NeedsAction: drain.NeverOpens(b)}
	if pod.Ready {
		d.explanations[key] = blocker
	}
	d.awaitRoom(b)
	return blocker
}

// awaitRoom asks for a decision as soon as a budget has room, and in due course for its blocker's sake.
func (d *decision) awaitRoom(b *live.Budget) { d.Focus.Budgets[b.Key], d.Patient = true, true }

type explanation struct {
	budget *live.Budget
	owner  types.UID
}

func (d *decision) spend(b *live.Budget) {
	if b != nil {
		d.spent[b.Key]++
	}
}

// discountStranded takes from each budget the pods that went down with their Node. Its status
// counts them as healthy until Kubernetes collects them, which takes a minute.
func (d *decision) discountStranded() {
	if len(d.open) == 0 {
		return
	}
	for _, pod := range d.View.StrandedPods() {
		if pod.Ready && pod.Running() {
			for _, b := range d.budgetsOf(pod) {
				d.spend(b)
			}
		}
	}
}

func overlap(pod *live.Pod, budgets []*live.Budget) *cked.Blocker {
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = b.String()
	}
	return stuck(cked.ReasonPDBOverlap, pod.String(), fmt.Sprintf(
		"PodDisruptionBudgets %s select it, and Kubernetes evicts no pod that has more than one; delete or narrow all but one", phrase.List(names)))
}
