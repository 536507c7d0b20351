package drain

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// PDBs says what the PodDisruptionBudgets allow in one round.
type PDBs struct {
	r     *round.Round
	cache *Cache
	// nodeless are the pods whose Node is gone, and discounted those whose nodes are going down. Both
	// have been taken from their budgets.
	nodeless, discounted map[types.UID]bool
	turns                turns
}

func newPDBs(r *round.Round, cache *Cache) *PDBs {
	p := &PDBs{
		r: r, cache: cache, turns: turnsAmong(r.Open),
		nodeless: map[types.UID]bool{}, discounted: map[types.UID]bool{},
	}
	p.discountNodeless()
	p.discountGoingDown()
	return p
}

// allowance returns the PodDisruptionBudget that an eviction of pod would draw on, if any, or else
// why the API server would refuse it now. It follows that server's rules, so that few evictions are
// refused; the server stays the judge.
func (p *PDBs) allowance(pod *live.Pod) (*live.Budget, round.Outcome) {
	if pods.Exempt(pod) {
		return nil, round.Proceed()
	}
	budgets := p.BudgetsOf(pod)
	switch {
	case len(budgets) > 1:
		return nil, overlap(pod, budgets)
	case len(budgets) == 0 || pods.Free(pod, budgets[0]):
		return nil, round.Proceed()
	case p.r.Ledger.Allowance(budgets[0]) > 0:
		return budgets[0], round.Proceed()
	}
	return nil, p.cache.awaitRoom(pod, budgets[0])
}

// BudgetsOf matches the PodDisruptionBudgets once for all the replicas of a workload. The result is good for this round.
func (p *PDBs) BudgetsOf(pod *live.Pod) []*live.Budget { return p.cache.groupOf(pod).budgets }

// discountNodeless takes from each budget the pods that went down with their Node. Its status
// counts them as healthy until Kubernetes collects them, which takes a minute.
func (p *PDBs) discountNodeless() {
	if len(p.r.Open) == 0 {
		return
	}
	for _, pod := range p.r.View.StrandedPods() {
		if pod.Ready && pod.Running() {
			p.nodeless[pod.UID] = true
			for _, b := range p.BudgetsOf(pod) {
				p.r.Ledger.Spend(b)
			}
		}
	}
}

// discountGoingDown takes from each budget the pods that were left on a node whose hook or command
// has started. They may be gone at any moment, and their budget's status is slow to show it.
func (p *PDBs) discountGoingDown() {
	for _, e := range p.r.Open {
		if e.Attempt == nil || e.Live == nil || !e.Live.Spec.Unschedulable {
			continue
		}
		if e.Attempt.Run == nil && !e.HandedOver() && (p.r.Memory.Running(e.BackgroundLane()) == nil || !marks.SaysDrained(e.Live, true)) {
			continue
		}
		for _, pod := range p.r.View.PodsOn(e.Node) {
			if _, moved := e.Attempt.Owners[pod.Owner.UID]; moved && pod.Running() {
				p.discounted[pod.UID] = true
				for _, b := range p.BudgetsOf(pod) {
					p.r.Ledger.Spend(b)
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

// eviction evicts a pod if its PodDisruptionBudget allows that.
func (p *PDBs) eviction(pod *live.Pod) nextMove {
	budget, wait := p.allowance(pod)
	if wait.Stop {
		return nextMove{wait: wait}
	}
	return nextMove{Move: work.Move{Pod: pod, Method: work.Evict, Budget: budget}}
}

// askAfter is how long a PodDisruptionBudget has to stay closed before an eviction is requested all the same.
const askAfter = 5 * time.Second

// evictOrAsk is eviction for a drain. Admission webhooks run before the API server looks at the
// budget, and some operators move a pod only when its eviction is requested. So a budget that makes
// no progress is asked for real.
func (p *PDBs) evictOrAsk(e *round.Entry, pod *live.Pod) nextMove {
	next := p.eviction(pod)
	if p.mayDelete(e, pod, next.wait.Stop) {
		return nextMove{Move: work.Move{Pod: pod, Method: work.Delete}}
	}
	budgets := p.BudgetsOf(pod)
	if !next.wait.Stop || e.Attempt == nil || len(budgets) != 1 || budgets[0].Allowed > 0 {
		return next
	}
	since := e.Attempt.CordonedAt
	if closed := budgets[0].ClosedSince; closed.After(since) {
		since = closed
	}
	due := since.Add(askAfter)
	if p.r.Now.Before(due) {
		next.wait.Wake = due
		return next
	}
	next.Move = work.Move{Pod: pod, Method: work.Evict, Probe: true}
	next.notBefore = p.turnToAsk(e, budgets[0], due, p.r.Memory.Backoff(next.Subject()))
	return next
}

// mayDelete reports whether a pod's eviction is refused, in a namespace that the settings of a
// reboot or repair leave unprotected.
func (p *PDBs) mayDelete(e *round.Entry, pod *live.Pod, refused bool) bool {
	if e.Policy.Eviction == nil {
		return false
	}
	protected := e.Policy.Eviction(p.r.State.Cluster).ProtectedNamespaces
	if namespace := p.r.View.Namespaces.Get(live.Key{Name: pod.Namespace}); namespace == nil || protects(protected, namespace.Labels) {
		return false
	}
	backoff := p.r.Memory.Backoff(work.Subject{Node: e.Node, Pod: pod.UID})
	return refused || backoff != nil && (backoff.Reason == cked.ReasonPDB || backoff.Reason == cked.ReasonEvictionDenied)
}
