package drain

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// surgeable returns why a pod cannot be surged, or nil. The answer is shared by its siblings on the node.
func (d *Drainer) surgeable(pod *live.Pod) error {
	if err := pods.Surgeable(d.r.View, pod); err != nil {
		return err
	}
	key := ownerOnNode{pod.Owner.UID, pod.Node}
	err, known := d.surgeObstacles[key]
	if !known {
		err = d.surgeModel.CanSurge(pod)
		d.surgeObstacles[key] = err
	}
	return err
}

type ownerOnNode struct {
	owner types.UID
	node  string
}

// startSurge hands a pod to its Deployment, so that its ReplicaSet starts a replacement.
func (d *Drainer) startSurge(e *round.Entry, pod *live.Pod, h *health) nextMove {
	view := d.r.View
	deployment, own := view.DeploymentOf(pod), view.ReplicaSetOf(pod)
	rollingOut := slices.ContainsFunc(view.ReplicaSetsOf(h.Workload), func(rs *live.ReplicaSet) bool { return rs != own && rs.Replicas > 0 })
	next := nextMove{surges: true}
	switch budgets := d.PDBs.BudgetsOf(pod); {
	// It could never be evicted afterwards.
	case len(budgets) > 1:
		next.wait = overlap(pod, budgets)
	case rollingOut && deployment.Stuck:
		next.wait = d.replicas.surgeWait(e, h, true, "its rollout is stuck, so a replacement cannot be started first; finish or undo the rollout")
	case rollingOut || !deployment.Observed || own.Replicas == 0:
		next.wait = d.replicas.surgeWait(e, h, false, "it is being rolled out or scaled, and is surged afterwards; waiting for "+d.replicas.laggard(h))
	case own.Failure != "":
		next.wait = d.replicas.surgeWait(e, h, true, "waiting for "+d.replicas.laggard(h))
	case h.surged >= deployment.MaxSurge:
		next.wait = d.replicas.surgeWait(e, h, false, fmt.Sprintf("its maxSurge of %d is in use; waiting for %s", deployment.MaxSurge, d.replicas.laggard(h)))
	default:
		next.Move = work.Move{Pod: pod, Method: work.Surge, Controller: h.Workload, Mark: &live.SurgeMark{ReplicaSet: own.Name, Generation: deployment.Generation, State: d.r.State.ID}}
	}
	return next
}

func (c *replicas) surgeWait(e *round.Entry, h *health, needsAction bool, why string) round.Outcome {
	if !e.Unrecorded {
		why += "; " + e.Approve("--surge=false").String() + " evicts the pod without waiting for a replacement"
	}
	return c.recoveryWait(e, h, round.Block(&cked.Blocker{Reason: cked.ReasonSurge, Object: h.String(), Message: why, NeedsAction: needsAction}))
}

// finishSurge evicts a surged pod once its workload can do without it.
func (d *Drainer) finishSurge(e *round.Entry, pod *live.Pod) (next nextMove) {
	deployment := d.r.View.DeploymentOf(pod)
	switch {
	case pod.SurgedInFormat1():
		return nextMove{wait: round.Stop()}
	case deployment == nil:
		return d.PDBs.evictOrAsk(e, pod)
	case pod.SurgeMark().Generation != deployment.Generation:
		return d.settle(pod)
	}
	h, rules := d.replicas.healthOf(&deployment.Workload), d.Pods.Rules(e)
	stranded, wake := d.knownStranded(e, h)
	givenUp := !rules.AllowsSurge(pod) || stranded || d.r.Down(e) || e.Allows(cked.ReasonRecovery) && !rules.AsksForSurge(pod)
	switch {
	case !givenUp && d.replicas.availableBeside(h, pod) < d.replicas.surgeTarget(h):
		next.wait = d.replicas.surgeWait(e, h, d.replicas.replicaFailure(h.Workload) != "", "waiting for "+d.replicas.laggard(h)).And(wake)
	case givenUp && !stranded && d.Paced(e, pod):
		if next.wait = d.awaitPace(e, pod, h); !next.wait.Stop {
			next = d.PDBs.evictOrAsk(e, pod)
		}
	default:
		next = d.PDBs.evictOrAsk(e, pod)
	}
	next.surges, next.Paced, next.Baseline = !givenUp, true, d.replicas.baselineFor(h, stranded)
	return next
}

// surgeTarget is how many replicas must be available beside a surged pod.
func (c *replicas) surgeTarget(h *health) int {
	if target, known := c.target(h); known {
		return max(target, min(1, h.Replicas))
	}
	return h.Replicas
}
