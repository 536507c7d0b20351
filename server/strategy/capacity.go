package strategy

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/capacity"
	drain "github.com/cked/cked/internal/rules/pods"
)

// checkCapacity is the last gate, because passing it takes room.
func (d *decision) checkCapacity(f *fleet, e *entry) []cked.Blocker {
	// The pods of a dead node need a new home whether it is retired or not.
	if d.down(e) {
		return nil
	}
	if blocker := d.roomForOthers(f, e); blocker != nil {
		d.Patient = true
		return []cked.Blocker{*blocker}
	}
	return d.misfitBlockers(e, d.place(f, e))
}

func (d *decision) misfitBlockers(e *entry, misfits []capacity.Misfit) (blockers []cked.Blocker) {
	for _, misfit := range misfits {
		d.Patient = true
		blockers = append(blockers, *stuck(cked.ReasonCapacity, misfit.Pod.String(), misfit.Why+waiver(e, cked.ReasonCapacity)))
	}
	return blockers
}

// place takes room for the pods of an entry's node, unless some do not fit. Those of a node that
// comes back may wait for it.
func (d *decision) place(f *fleet, e *entry) []capacity.Misfit {
	if !d.settings.CapacityCheck || e.Queue != cked.Decommissions {
		return nil
	}
	pods := d.rescheduled(e)
	if len(pods) == 0 {
		return nil
	}
	d.modelRoom(f)
	if e.Allows(cked.ReasonCapacity) {
		f.room.Reserve(e.node, pods)
		return nil
	}
	return f.room.Place(e.node, pods)
}

// modelRoom takes room for the pods of the admitted drains, once. If some fit only on nodes that have
// been queued since, it notes those nodes as needed.
func (d *decision) modelRoom(f *fleet) {
	if f.room != nil {
		return
	}
	f.room = capacity.New(d.View, func(node string) bool {
		owner := d.byNode[node]
		return owner != nil && (owner.Attempt != nil || owner.planned || owner.Queue == cked.Decommissions && owner.Status != cked.Held)
	})
	misfits := d.reserve(f.room, f.emptying)
	if misfits == 0 {
		return
	}
	withQueued := capacity.New(d.View, d.admitted)
	if d.reserve(withQueued, f.emptying) >= misfits {
		return
	}
	f.needed = map[string]*entry{}
	for _, e := range d.open {
		if e.node == nil || e.Attempt != nil {
			continue
		}
		for _, pod := range withQueued.Guests(e.Node) {
			if origin := d.byNode[pod.Node]; origin != nil {
				f.needed[e.Node] = origin
			}
		}
	}
}

func (d *decision) admitted(node string) bool {
	return d.byNode[node] != nil && d.byNode[node].Attempt != nil
}

// reserve returns how many pods do not fit, of those that the capacity gate has vouched for.
func (d *decision) reserve(room *capacity.Model, drains []*entry) (misfits int) {
	for _, e := range drains {
		left := room.Reserve(e.node, d.rescheduled(e))
		if e.Queue == cked.Decommissions && !e.Allows(cked.ReasonCapacity) && !d.down(e) {
			misfits += len(left)
		}
	}
	return misfits
}

// bindingTime is how long a replacement is given to be made and bound, once its drain has ended.
const bindingTime = 5 * time.Second

// roomForOthers keeps a node in service while an admitted drain has nowhere else to move its pods.
func (d *decision) roomForOthers(f *fleet, e *entry) *cked.Blocker {
	if !d.settings.CapacityCheck || e.Queue != cked.Decommissions || e.Allows(cked.ReasonCapacity) {
		return nil
	}
	// An evicted pod is nowhere until its replacement is bound, so the wait lasts as long as that drain.
	for _, b := range d.State.Progress[e.ID()].Blockers {
		if b.Reason == cked.ReasonCapacity && slices.ContainsFunc(d.State.Entries, func(other *cked.Entry) bool {
			return other.Node == b.Object && other.Queue == e.Queue &&
				(other.Status == cked.Draining || other.Status == cked.Removing || d.before(other.FinishedAt.Add(bindingTime)))
		}) {
			return &b
		}
	}
	if len(f.emptying) == 0 {
		return nil
	}
	d.modelRoom(f)
	other := f.needed[e.Node]
	if other == nil {
		return nil
	}
	return wait(cked.ReasonCapacity, other.Node, "that node is being drained, and its pods fit only if this one stays; it is judged again when they have moved%s",
		waiver(e, cked.ReasonCapacity))
}

// capacityRechecked is in an entry's StepsDone once its pods have been found to fit after PreDrain.
const capacityRechecked = "draining/capacity"

// recheckCapacity asks the capacity gate again after PreDrain, which may have taken hours.
func (d *decision) recheckCapacity(e *entry) bool {
	if !d.settings.CapacityCheck || len(d.steps(cked.PreDrain)) == 0 || e.Status != cked.Draining || d.down(e) ||
		e.Allows(cked.ReasonCapacity) || slices.Contains(e.StepsDone, capacityRechecked) || d.movable(e) == 0 {
		return false
	}
	blockers := d.misfitBlockers(e, capacity.New(d.View, d.admitted).Place(e.node, d.rescheduled(e)))
	if len(blockers) == 0 {
		return d.update(e, func(next *cked.Entry) { next.StepsDone = append(next.StepsDone, capacityRechecked) })
	}
	e.progress = state.Progress{PodsLeft: d.movable(e), Blockers: blockers}
	return true
}

// fitsWithout reports whether an entry would pass the capacity gate if another gave way.
func (d *decision) fitsWithout(f *fleet, e, holder *entry) bool {
	others := slices.DeleteFunc(slices.Clone(f.emptying), func(other *entry) bool { return other == holder })
	return len(d.checkCapacity(&fleet{emptying: others}, e)) == 0
}

// rescheduled returns the pods of an entry's node that will be started again, and have not been
// yet. One that a waived local volume ties to the node is known to fit nowhere.
func (d *decision) rescheduled(e *entry) (pods []*live.Pod) {
	local := d.abandonedVolumes(e)
	for _, f := range d.fates(e) {
		switch pod := f.pod; {
		case f.Action == drain.Leave, f.Daemon, pod.Owner.UID == "", pod.Surged():
		case f.Action == drain.Wait && pod.Owner.Is("batch", "Job"):
		// Only a StatefulSet waits for a pod to be gone before it makes the next.
		case pod.Terminating() && pod.Owner.Kind != "StatefulSet":
		case local != nil && slices.ContainsFunc(d.View.VolumesOf(pod), func(v *live.Volume) bool { return slices.Contains(local, v) }):
		default:
			pods = append(pods, pod)
		}
	}
	return pods
}
