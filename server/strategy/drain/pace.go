package drain

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// guarded returns the workload whose recovery an entry has to see to if it moves a pod, or nil.
func (d *Drainer) guarded(e *round.Entry, pod *live.Pod) *live.Workload {
	if d.r.Down(e) || d.r.Settings.Drain.WithoutPDB == cked.WithoutPDBEvict && len(d.PDBs.BudgetsOf(pod)) == 0 && !d.Pods.Rules(e).AsksForSurge(pod) {
		return nil
	}
	return d.Pods.cache.workloadOf(pod)
}

// unguarded reports whether the settings have given up the recovery of a workload that has a baseline.
func (d *Drainer) unguarded(h *health) bool {
	return d.r.Settings.Drain.WithoutPDB == cked.WithoutPDBEvict && len(h.unready) > 0 &&
		!slices.ContainsFunc(h.unready, func(pod *live.Pod) bool { return len(d.PDBs.BudgetsOf(pod)) > 0 })
}

// Paced reports whether a pod leaves only as fast as its workload recovers, for want of a PodDisruptionBudget.
func (d *Drainer) Paced(e *round.Entry, pod *live.Pod) bool {
	return pod.Ready && d.r.Settings.Drain.WithoutPDB == cked.WithoutPDBProtect && len(d.PDBs.BudgetsOf(pod)) == 0 &&
		!e.Allows(cked.ReasonRecovery) && d.guarded(e, pod) != nil
}

// paceOf returns how many replicas of a workload cked may have taken at once.
func paceOf(w *live.Workload) int {
	if w.Kind == cked.KindStatefulSet {
		return 1
	}
	return max(w.Replicas/4, 1)
}

// awaitPace stops a Paced pod while too many of its workload's replicas have yet to recover.
func (d *Drainer) awaitPace(e *round.Entry, pod *live.Pod, h *health) round.Outcome {
	target, known := d.replicas.target(h)
	switch {
	// Nothing tells what was unready beforehand from what has been taken.
	case h.Kind == cked.KindStatefulSet, e.Unrecorded, d.otherStateHasNodeOut():
		target = h.Replicas
	case !known:
		target = min(h.available, h.Replicas)
	default:
		target = max(target, min(h.available, h.Replicas))
	}
	left := d.replicas.availableBeside(h, pod)
	// Evictions that were booked before a scale-down may exceed the pace, and would wait for each other.
	if h.evicting > paceOf(h.Workload) && pod == h.firstEvicting {
		left += h.evicting - 1
	}
	// The last replica goes only when no other is on its way back.
	if out := target - left; out <= paceOf(h.Workload) && (left > 0 || out <= 1) {
		return round.Proceed()
	}
	return d.replicas.recoveryWait(e, h, round.Wait(cked.ReasonRecovery, h.Describe(),
		"it has no PodDisruptionBudget, so at most %d of its %s may be out at once; waiting for %s%s",
		paceOf(h.Workload), phrase.Count(h.Replicas, "replica"), d.replicas.laggard(h), e.Waiver(cked.ReasonRecovery)))
}

func (c *replicas) recoveryWait(e *round.Entry, h *health, wait round.Outcome) round.Outcome {
	timeout := c.r.Settings.Drain.RecoveryTimeout.Duration
	// An earlier attempt may have waited under another reason, so its wait counts from its last move.
	if e.Requeues > 0 && e.Baseline(h.UID) != nil && !slices.ContainsFunc(e.Timeline, func(event cked.Event) bool {
		return event.Kind == cked.EventMoved && c.r.Now.Before(event.At.Add(timeout))
	}) {
		timeout = 0
	}
	return c.r.NeedsActionAfter(e, wait, timeout).And(h.watch)
}

// baselineFor returns what has to be stored before a pod of a workload is moved.
func (c *replicas) baselineFor(h *health, stranded bool) *cked.Baseline {
	// A surged pod is a replica until its replacement is Ready, which its own baseline tells.
	target, _ := c.target(h)
	ready := max(h.ready-h.surgedReady, min(h.ready, target))
	return &cked.Baseline{WorkloadRef: h.Ref(), Ready: min(ready, h.Replicas), Stranded: stranded}
}

// AwaitRecovery waits until each workload that an entry has moved pods of is back at its baseline.
// A baseline that has been met is dropped, so that another node's evictions cannot hold this one
// up again. Until the node is back in service, stranded workloads are not waited for.
func (d *Drainer) AwaitRecovery(e *round.Entry, inService bool) (out round.Outcome) {
	// The replicas on a dead node may be unable to start elsewhere before it is gone.
	if len(e.Baselines) == 0 || e.Allows(cked.ReasonRecovery) || e.Status == cked.Removing || d.r.Down(e) {
		return out
	}
	var kept []cked.Baseline
	for _, b := range e.Baselines {
		w := d.r.View.Workload(b.WorkloadRef)
		if w == nil {
			continue
		}
		h := d.replicas.healthOf(w)
		want, available := min(b.Ready, h.Replicas), h.available
		// The clock alone makes a pod available, so a view that lags may count one that was evicted before then.
		if h.MinReady > 0 {
			available -= h.evicting
		}
		if available >= want || d.unguarded(h) {
			continue
		}
		stranded, wake := d.strandedByNow(e, h)
		b.Stranded = b.Stranded || stranded
		kept, out = append(kept, b), out.And(h.watch).And(wake)
		if !b.Stranded || inService {
			out = out.And(d.replicas.recoveryWait(e, h, round.Wait(cked.ReasonRecovery, h.Describe(), "%d of %s available; waiting for %s%s",
				available, phrase.Count(want, "replica"), d.replicas.laggard(h), e.Waiver(cked.ReasonRecovery))))
		}
	}
	if !slices.Equal(kept, e.Baselines) {
		return out.And(round.Update(e, func(next *cked.Entry) { next.Baselines = kept }))
	}
	return out
}
