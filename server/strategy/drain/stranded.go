package drain

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// A workload is stranded if a replica on the node can run on no other. Waiting for it to recover
// would be waiting for this node to return, or for ever. So where the node returns, or where
// someone has waived the blocker that says so, its replicas leave together and with no surge.

// unschedulableFor is how long a replacement must have found no node for that to be believed. The
// scheduler's first answers are often about pods that are still terminating.
const unschedulableFor = 30 * time.Second

func mayStrand(e *round.Entry) bool {
	return e.Policy.Returns || e.Allows(cked.ReasonCapacity) || e.Allows(cked.ReasonLocalVolume) || len(e.MayLose) > 0
}

// knownStranded reports whether an entry has begun to take a workload as a stranded one.
func (d *Drainer) knownStranded(e *round.Entry, h *health) (bool, round.Outcome) {
	if b := e.Baseline(h.UID); b != nil && b.Stranded || d.stranding[entryAndWorkload{e, h.UID}] {
		return true, round.Proceed()
	}
	return d.strandedByNow(e, h)
}

type entryAndWorkload struct {
	entry    *round.Entry
	workload types.UID
}

// strandedByNow reports whether the scheduler has shown a workload to be stranded, against the model.
func (d *Drainer) strandedByNow(e *round.Entry, h *health) (bool, round.Outcome) {
	if e.Baseline(h.UID) == nil || !e.Allows(cked.ReasonCapacity) && (!e.Policy.Returns || d.r.Settings.Autoscaler) {
		return false, round.Proceed()
	}
	if slices.ContainsFunc(d.r.View.PodsOf(h.UID), func(pod *live.Pod) bool { return pod.Node == e.Node && d.surgesRegardless(e, pod) }) {
		return false, round.Proceed()
	}
	var wake round.Outcome
	for _, pod := range h.unready {
		if pod.Node != "" || pod.Unschedulable == "" || !replaces(e, pod) {
			continue
		}
		if believed := pod.Since.Add(unschedulableFor); d.r.Now.Before(believed) {
			wake = wake.WakeAt(believed)
		} else if !d.awaitsAnotherNode(e, h) {
			return true, round.Proceed()
		}
	}
	return false, wake
}

// replaces reports whether a Pending pod may be the replacement of one that this attempt has moved. One
// of another revision, or from long before, says nothing about the pods that are still to go.
func replaces(e *round.Entry, pod *live.Pod) bool {
	const clockSkew = time.Minute
	return hasMoved(e, pod) && pod.Since.After(e.AdmittedAt.Add(-clockSkew))
}

// hasMoved reports whether this attempt has moved a pod of the same controller.
func hasMoved(e *round.Entry, pod *live.Pod) bool {
	if e.Attempt == nil {
		return false
	}
	_, moved := e.Attempt.Owners[pod.Owner.UID]
	return moved
}

// surgesRegardless reports whether a pod waits for its replacement although that has no node yet.
// Waiving capacity does not take back a request for a surge, since a node may be on its way.
func (d *Drainer) surgesRegardless(e *round.Entry, pod *live.Pod) bool {
	return !e.Policy.Returns && d.Pods.Rules(e).AsksForSurge(pod) && (pod.Surged() || d.surgeable(pod) == nil)
}

// awaitsAnotherNode reports whether a workload is stranded by another entry, whose node will return.
func (d *Drainer) awaitsAnotherNode(e *round.Entry, h *health) bool {
	return slices.ContainsFunc(d.r.Open, func(other *round.Entry) bool {
		b := other.Baseline(h.UID)
		return other != e && b != nil && b.Stranded && other.Policy.Returns && other.Attempt != nil && !other.Back()
	})
}

// foreseenStranded asks the capacity model, which is costly, once for all the workloads of a node.
func (d *Drainer) foreseenStranded(e *round.Entry, w *live.Workload) bool {
	if !mayStrand(e) {
		return false
	}
	if d.misfits[e] == nil {
		d.misfits[e] = map[*live.Workload]bool{}
		stranded := d.StrandedPods(e)
		for _, pod := range stranded {
			d.misfits[e][d.r.View.WorkloadOf(pod)] = true
		}
		// A waiver of capacity is for the pods that do not fit. Their siblings keep to the pace, until
		// the scheduler shows that the room has run out.
		if len(stranded) > 0 && !e.Policy.Returns && e.Allows(cked.ReasonCapacity) {
			for _, pod := range d.Pods.Rescheduled(e) {
				if !slices.Contains(stranded, pod) {
					delete(d.misfits[e], d.r.View.WorkloadOf(pod))
				}
			}
		}
	}
	return d.misfits[e][w]
}

// goesLast reports whether a move would be the first to strand a workload on a node that returns.
// Such a workload is down from then on, and the replacements of others may need it to get Ready.
func goesLast(e *round.Entry, next *nextMove) bool {
	b := next.Baseline
	return e.Policy.Returns && next.Method != "" && b != nil && b.Stranded && (e.Baseline(b.UID) == nil || !e.Baseline(b.UID).Stranded)
}

// offerLast offers such moves once every other workload has recovered.
func (d *Drainer) offerLast(b *batch, last []*live.Pod) (out round.Outcome) {
	if out = d.AwaitRecovery(b.entry, false); len(out.Blockers) > 0 {
		out.Save = nil
		return out
	}
	out = round.Proceed()
	for _, pod := range last {
		out.Add(new(d.offer(b, new(d.nextMove(b.entry, pod)))))
	}
	return out
}

// StrandedPods returns the pods of an entry's node that will stay Pending once they are evicted.
func (d *Drainer) StrandedPods(e *round.Entry) (found []*live.Pod) {
	if known, asked := d.strandedPods[e]; asked || !mayStrand(e) {
		return known
	}
	local := d.Pods.abandonedVolumes(e)
	for _, v := range d.Pods.verdicts(e) {
		if v.Action == pods.Evict && !v.Daemon && v.pod.Owner.UID != "" && d.Pods.usesAny(v.pod, local) {
			found = append(found, v.pod)
		}
	}
	if moving := d.Pods.Rescheduled(e); len(moving) > 0 {
		if d.model == nil {
			d.model = capacity.New(d.r.View, d.r.Leaving)
		}
		trusted := d.r.Settings.CapacityCheck && (e.Policy.Returns || e.Allows(cked.ReasonCapacity))
		for _, misfit := range d.model.Reserve(e.Live, moving) {
			if misfit.Pinned || trusted && !d.surgesRegardless(e, misfit.Pod) && (!d.r.Settings.Autoscaler || !d.model.FitsNewNode(misfit)) {
				found, d.whyStranded[misfit.Pod] = append(found, misfit.Pod), misfit.Why
			}
		}
	}
	d.strandedPods[e] = found
	return found
}
