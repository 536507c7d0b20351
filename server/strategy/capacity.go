package strategy

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/capacity"
	"github.com/cked/cked/internal/drain"
	"github.com/cked/cked/internal/live"
)

// checkCapacity is the last gate, because passing it takes room.
func (d *decision) checkCapacity(f *fleet, e *entry) (blockers []cked.Blocker) {
	// The pods of a dead node need a new home whether it is retired or not.
	if !e.ready() {
		return nil
	}
	for _, misfit := range d.place(f, e) {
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
	if f.room == nil {
		f.room = capacity.New(d.View, func(node string) bool {
			owner := d.byNode[node]
			return owner != nil && (owner.Attempt != nil || owner.planned || owner.Queue == cked.Decommissions && owner.Status != cked.Held)
		})
		for _, other := range f.emptying {
			f.room.Reserve(other.node, d.rescheduled(other))
		}
	}
	if e.Allows(cked.ReasonCapacity) {
		f.room.Reserve(e.node, pods)
		return nil
	}
	return f.room.Place(e.node, pods)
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
