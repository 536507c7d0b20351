package drain

import (
	"errors"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/strategy/round"
)

// nextMove is what is to be done now about a pod that the rules let go. It has no Method if the pod
// has to wait. The drain acts on it and the plan words it, so that the two cannot disagree.
type nextMove struct {
	work.Move
	wait round.Outcome
	// surges says that the pod leaves only after its replacement is available, and noSurge why it
	// does not although that was wanted.
	surges  bool
	noSurge error
}

// nextMove changes nothing.
func (d *Drainer) nextMove(e *round.Entry, pod *live.Pod) nextMove {
	switch {
	case pod.Surged() && !d.OwnsSurge(pod):
		return nextMove{wait: round.Wait(cked.ReasonSurge, pod.Key.String(), "another state has surged this pod, and has yet to settle it")}
	case pod.Surged():
		return d.finishSurge(e, pod)
	// Most pods wait for a budget, and then nothing need be known about their workload.
	case len(d.BudgetsOf(pod)) > 0 && !d.Rules(e).AsksForSurge(pod):
		next := d.evictOrAsk(e, pod)
		if w := d.guarded(e, pod); w != nil && next.Method != "" {
			next.Baseline = d.baselineFor(d.healthOf(w), !hasMoved(e, pod) && d.foreseenStranded(e, w))
		}
		return next
	}
	w := d.guarded(e, pod)
	if w == nil {
		return d.evictOrAsk(e, pod)
	}
	return d.moveReplica(e, pod, d.healthOf(w))
}

func (d *Drainer) moveReplica(e *round.Entry, pod *live.Pod, h *health) (next nextMove) {
	rules, paced := d.Rules(e), d.Paced(e, pod)
	stranded, wake := d.knownStranded(e, h)
	var pace round.Outcome
	if paced && !stranded {
		pace = d.awaitPace(e, pod, h)
	}
	asked := rules.AsksForSurge(pod)
	// The first replica of a stranded workload keeps to the pace if its node returns, as what it
	// waits for then is on other nodes.
	if !stranded && !hasMoved(e, pod) && (!pace.Stop || asked || !e.Policy.Returns) {
		stranded = d.foreseenStranded(e, h.Workload)
	}
	last := paced && !pace.Stop && h.Kind == cked.KindDeployment && rules.AllowsSurge(pod) && d.availableBeside(h, pod) <= 0
	var noSurge error
	switch {
	case stranded && (asked || last):
		noSurge = errStranded
	case asked || last:
		noSurge = d.surgeable(pod)
	}
	switch {
	case (asked || last) && noSurge == nil:
		next = d.startSurge(e, pod, h)
	case pace.Stop && (!stranded || e.Policy.Returns):
		next.wait = pace
	default:
		next = d.evictOrAsk(e, pod)
	}
	next.noSurge, next.Baseline, next.Paced, next.wait = noSurge, d.baselineFor(h, stranded), paced, next.wait.And(wake)
	return next
}

var errStranded = errors.New("a replacement could run on no other node")

// eviction evicts a pod if its PodDisruptionBudget allows that.
func (d *Drainer) eviction(pod *live.Pod) nextMove {
	budget, wait := d.allowance(pod)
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
func (d *Drainer) evictOrAsk(e *round.Entry, pod *live.Pod) nextMove {
	next := d.eviction(pod)
	if d.mayDelete(e, pod, next.wait.Stop) {
		return nextMove{Move: work.Move{Pod: pod, Method: work.Delete}}
	}
	budgets := d.BudgetsOf(pod)
	if !next.wait.Stop || e.Attempt == nil || len(budgets) != 1 || budgets[0].Allowed > 0 {
		return next
	}
	since := e.Attempt.CordonedAt
	if closed := budgets[0].ClosedSince; closed.After(since) {
		since = closed
	}
	if due := since.Add(askAfter); d.r.Now.Before(due) {
		next.wait.Wake = due
	} else {
		next.Move = work.Move{Pod: pod, Method: work.Evict, Probe: true}
	}
	return next
}

// mayDelete reports whether a pod's eviction is refused, in a namespace that the settings of a
// reboot or repair leave unprotected.
func (d *Drainer) mayDelete(e *round.Entry, pod *live.Pod, refused bool) bool {
	if e.Policy.Eviction == nil {
		return false
	}
	protected := e.Policy.Eviction(d.r.State.Cluster).ProtectedNamespaces
	if namespace := d.r.View.Namespaces.Get(live.Key{Name: pod.Namespace}); namespace == nil || protects(protected, namespace.Labels) {
		return false
	}
	backoff := d.r.Memory.Backoff(work.Subject{Node: e.Node, Pod: pod.UID})
	return refused || backoff != nil && (backoff.Reason == cked.ReasonPDB || backoff.Reason == cked.ReasonEvictionDenied)
}
