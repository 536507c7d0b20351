// Package drain empties a node: it judges each pod, moves those that may move now, and says what
// each of the others waits for. The plan asks the same questions, and moves nothing.
package drain

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// Drainer drains the nodes of one round.
type Drainer struct {
	r        *round.Round
	Pods     *Judge
	PDBs     *PDBs
	replicas *replicas
	// surgeObstacles holds what keeps pods from surging.
	surgeObstacles map[ownerOnNode]error
	// surgeModel finds those. No room is ever taken in it.
	surgeModel *capacity.Model
	// model foresees which pods fit nowhere else. strandedPods and misfits hold its answers, and
	// stranding the workloads that this round has begun to take as such.
	model        *capacity.Model
	strandedPods map[*round.Entry][]*live.Pod
	misfits      map[*round.Entry]map[*live.Workload]bool
	stranding    map[entryAndWorkload]bool
	// whyStranded holds the model's grounds.
	whyStranded map[*live.Pod]string
	// evacuating are the pods that a declared taint is moving.
	evacuating map[types.UID]bool
	// otherStateOut is nil until otherStateHasNodeOut has looked.
	otherStateOut *bool
	// staying holds the pods that each drain will leave on its node.
	staying map[*round.Entry][]*live.Pod
}

// New returns the drainer of a round.
func New(r *round.Round, cache *Cache) *Drainer {
	cache.renew(r.View)
	pdbs := newPDBs(r, cache)
	return &Drainer{
		r: r, Pods: &Judge{r: r, cache: cache}, PDBs: pdbs, replicas: newReplicas(r, pdbs),
		surgeObstacles: map[ownerOnNode]error{}, surgeModel: capacity.New(r.View, r.Leaving),
		strandedPods: map[*round.Entry][]*live.Pod{}, misfits: map[*round.Entry]map[*live.Workload]bool{},
		stranding: map[entryAndWorkload]bool{}, whyStranded: map[*live.Pod]string{},
		evacuating: map[types.UID]bool{}, staying: make(map[*round.Entry][]*live.Pod, len(r.Open)),
	}
}

// Drain moves every pod that may move now. It proceeds once none is left to go.
func (d *Drainer) Drain(e *round.Entry) round.Outcome {
	if e.PoweredOff != nil {
		return d.awaitFenced(e)
	}
	if blocked := d.stillBlocked(e); blocked != nil {
		d.staying[e] = blocked.staying
		return blocked.outcome
	}
	d.Pods.judgement(e).blocked = nil
	going := d.sortOut(e)
	if len(going) == 0 {
		return round.Proceed()
	}
	out := round.Outcome{Stop: true, PodsLeft: len(going)}
	if !marks.SaysDrained(e.Live, false) {
		return out.And(d.r.Run(e, op.ReportDrained(e.Live, false, d.r.Now)))
	}
	unreachable := Unreachable(e)
	out.Blockers = append(make([]cked.Blocker, 0, len(going)+1), unreachable.Blockers...)
	out.Budgets = make([]live.BudgetID, 0, len(going))
	first := slices.MinFunc(going, func(a, b *podVerdict) int { return a.rank.Compare(b.rank) }).rank

	batch := d.newBatch(e, e.Node)
	// A pod that has yet to be migrated has no owner, so its workload's maxSurge and pace would leave it out.
	migrating := slices.ContainsFunc(going, func(v *podVerdict) bool { return v.pod.SurgedInFormat1() && v.pod.Running() })
	batch.open = batch.open && d.r.RequestPrepared(e) && !migrating
	var last []*live.Pod
	// turn counts the pods that have to go before those of a later rank.
	turn := 0
	for _, v := range going {
		if v.rank == first || v.pod.Surged() {
			turn++
		}
		switch {
		case v.Reason == cked.ReasonTerminating && unreachable.Stop:
		case v.Action != pods.Evict:
			out.Blockers = append(out.Blockers, podBlocker(e, v))
			out.Add(new(d.r.WakeAt(v.Until)))
		case v.rank == first || v.pod.Surged():
			if next := d.nextMove(e, v.pod); goesLast(e, &next) {
				last = append(last, v.pod)
				// A replacement that finds a node after all lets the pod go sooner.
				out.Add(&d.replicas.healthOf(d.r.View.Workload(next.Baseline.WorkloadRef)).watch)
			} else {
				out.Add(new(d.offer(batch, &next)))
			}
		}
	}
	if len(last) == turn {
		out.Add(new(d.offerLast(batch, last)))
	}
	out.Add(new(d.launch(batch)))
	// Pods that go last wait for other workloads, which a blockedDrain does not follow.
	if len(last) == 0 {
		d.noteIfBlocked(e, first, batch, out)
	}
	return out
}

// sortOut returns the pods that have to leave an entry's node, and notes those that may stay.
func (d *Drainer) sortOut(e *round.Entry) (going []*podVerdict) {
	verdicts := d.Pods.verdicts(e)
	going = make([]*podVerdict, 0, len(verdicts))
	var staying []*live.Pod
	for i := range verdicts {
		if v := d.judgeReturn(e, &verdicts[i]); v.Action == pods.Leave {
			staying = append(staying, v.pod)
		} else {
			going = append(going, v)
		}
	}
	d.staying[e] = staying
	return going
}

// Unreachable stops a drain that a dead node holds up.
func Unreachable(e *round.Entry) round.Outcome {
	if e.Ready() || e.PoweredOff != nil {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonNodeUnreachable, e.Node,
		"the Node is not Ready, and its pods may still be running; bring it back, or %s", e.Policy.IfUnreachable(e))
}

// awaitFenced waits for Kubernetes to delete the pods of a node that is out of service.
func (d *Drainer) awaitFenced(e *round.Entry) (out round.Outcome) {
	for _, pod := range d.r.View.PodsOn(e.Node) {
		if pods.Fixture(pod) || pod.Outlasts(marks.OutOfService) {
			d.staying[e] = append(d.staying[e], pod)
			continue
		}
		out.PodsLeft++
		out = out.And(round.Wait(cked.ReasonTerminating, pod.String(), "the node is out of service, and kube-controller-manager is about to delete this pod"))
	}
	return out
}

// Removal returns this round's finding that an entry's node is empty, for an operator to confirm.
func (d *Drainer) Removal(e *round.Entry) op.Removal {
	r := op.Removal{Entry: e.Entry, Node: e.Live, Staying: map[types.UID]bool{}, Now: d.r.Now}
	for _, pod := range d.staying[e] {
		r.Staying[pod.UID] = true
	}
	if e.Live != nil {
		for _, volume := range LocalVolumes(d.r.View, e.Live) {
			r.Claims = append(r.Claims, volume.Claim.String())
		}
	}
	return r
}
