package drain

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// WouldWait returns all that a drain of an entry's node would wait for now. It moves nothing, and
// asks for no change.
func (d *Drainer) WouldWait(e *round.Entry) round.Outcome {
	found := Unreachable(e).And(d.AwaitDetach(e)).And(d.AwaitRecovery(e, false))
	verdicts := d.Pods.verdicts(e)
	for i := range verdicts {
		switch v := &verdicts[i]; v.Action {
		case pods.Leave:
		case pods.Evict:
			found = found.And(d.nextMove(e, v.pod).wait)
		default:
			found = found.And(round.Block(new(podBlocker(e, v)))).And(d.r.WakeAt(v.Until))
		}
	}
	return round.Outcome{Blockers: slices.Clone(found.Blockers), Wake: found.Wake, Watch: found.Watch, Budgets: found.Budgets, Owners: found.Owners}
}

// AwaitsEviction reports whether the pod of a name has yet to be evicted from an entry's node.
func (d *Drainer) AwaitsEviction(e *round.Entry, name string) bool {
	return slices.ContainsFunc(d.Pods.verdicts(e), func(v podVerdict) bool { return v.Action == pods.Evict && v.pod.String() == name })
}

// HasPodsOf reports whether an entry's node has a pod to evict of an owner such as "ReplicaSet shop/web-5d9c7".
func (d *Drainer) HasPodsOf(e *round.Entry, owner string) bool {
	return slices.ContainsFunc(d.Pods.verdicts(e), func(v podVerdict) bool { return v.Action == pods.Evict && ownerOf(v.pod) == owner })
}

func ownerOf(pod *live.Pod) string {
	return pod.Owner.Kind + " " + pod.Namespace + "/" + pod.Owner.Name
}

// turnWithin is how soon after its back-off a pod is tried again, if only the tries of its siblings are in its way.
const turnWithin = 10 * time.Second

// blameFailure has a pod whose eviction keeps failing say so while it waits for its next try. The
// tries themselves use up its budget and its pace, which are not what holds it.
func (d *Drainer) blameFailure(pod *live.Pod, wait round.Outcome) round.Outcome {
	failure := d.r.Memory.Backoff(work.Subject{Node: pod.Node, Pod: pod.UID})
	if failure == nil || failure.Quiet || failure.Reason == cked.ReasonPDB || len(wait.Blockers) == 0 ||
		slices.ContainsFunc(d.PDBs.BudgetsOf(pod), func(b *live.Budget) bool { return b.Allowed == 0 }) {
		return wait
	}
	until := failure.RetryAt.Add(turnWithin)
	if d.r.Now.Before(until) || d.r.Memory.Running(work.Lane{Node: pod.Node}) != nil {
		wait.Blockers = []cked.Blocker{failure.Blocker}
	}
	return wait.And(d.r.WakeAt(until))
}
