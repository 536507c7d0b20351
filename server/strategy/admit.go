package strategy

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/capacity"
	"github.com/cked/cked/internal/live"
	"github.com/cked/cked/internal/state"
)

// fleet is what the gates count: the nodes, and the entries that have been admitted.
type fleet struct {
	// total and unhealthy count the managed nodes, and those of them that are down unasked.
	total, unhealthy int
	zoneSizes        map[string]int
	// unattended names the nodes that are down and in no queue.
	unattended []string
	// admitted counts the entries of each queue.
	admitted map[cked.Queue]int
	// slots are the entries that hold one, and zoneSlots their number in each zone.
	slots     []*entry
	zoneSlots map[string]int
	// admissions are the times of those in the last hour, oldest first.
	admissions []time.Time
	// controlPlane is the admitted entry of a control-plane node, if there is one.
	controlPlane *entry
	// schedulable counts the Ready, uncordoned nodes that have not been admitted.
	schedulable int
	window      *window
	room        *capacity.Model
}

// admit lets queued entries start as far as the gates allow, and makes stalled ones give way.
func (d *decision) admit() {
	if len(d.candidates) == 0 {
		return
	}
	// Repairs go first, control-plane reboots last, and those that have had a turn behind the rest.
	place := func(e *entry) int {
		switch {
		case e.Queue == cked.Reboots && e.Machine.ControlPlane:
			return 1
		case e.Queue == cked.Repairs && e.AdmittedAt.IsZero():
			return -1
		}
		return 0
	}
	slices.SortStableFunc(d.candidates, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), a.AdmittedAt.Compare(b.AdmittedAt))
	})
	f := d.newFleet()
	asked := map[*entry]bool{}
	for _, e := range d.candidates {
		blockers := d.checkGates(f, e)
		if len(blockers) == 0 {
			blockers = d.checkCapacity(f, e)
		}
		e.progress = state.Progress{PodsLeft: len(d.movable(e)), Blockers: blockers}
		if len(blockers) > 0 {
			d.makeWay(f, e, asked)
			continue
		}
		// Even if a task keeps it from starting this moment, its place is kept.
		d.count(f, e)
		f.admissions = append(f.admissions, d.now)
		d.update(e, func(next *cked.Entry) {
			next.Status, next.Attempt, next.AdmittedAt = d.firstStatus(next), &cked.Attempt{Slot: e.ready()}, d.now.UTC()
			if e.node != nil {
				next.Machine = cked.MachineOf(e.node)
			}
			next.Note(d.event(cked.EventAdmitted, ""))
		})
	}
}

// makeWay requeues a stalled drain whose slot is all that e waits for. asked are the holders that
// are giving way to an earlier candidate.
func (d *decision) makeWay(f *fleet, e *entry, asked map[*entry]bool) {
	wanted := func(holder *entry) bool {
		for _, b := range e.progress.Blockers {
			switch b.Object {
			case maxConcurrent:
			case maxPerZone:
				if d.zone(holder.node) != d.zone(e.node) {
					return false
				}
			default:
				if b.Reason != cked.ReasonControlPlane || b.Object != holder.Node || holder != f.controlPlane {
					return false
				}
			}
		}
		return !asked[holder]
	}
	// A slot that is already being given up will do.
	for _, holder := range f.slots {
		if (holder.Status == cked.Queued && holder.Attempt != nil || holder.Status == cked.Cancelling) && wanted(holder) {
			asked[holder] = true
			return
		}
	}
	for _, holder := range f.slots {
		if d.yields(holder) && wanted(holder) {
			asked[holder] = d.requeue(holder, "it has stalled, and "+e.Node+" waits for its slot")
			return
		}
	}
}

func (d *decision) newFleet() *fleet {
	f := &fleet{total: len(d.roster.Managed), zoneSizes: map[string]int{}, zoneSlots: map[string]int{}, admitted: map[cked.Queue]int{}}
	for _, node := range d.roster.Managed {
		if d.settings.MaxPerZone != nil {
			f.zoneSizes[d.zone(node)]++
		}
		if live.Ready(node) || d.retired(node) {
			continue
		}
		e := d.byNode[node.Name]
		if e == nil || !e.takenDown() {
			f.unhealthy++
		}
		if e == nil || e.Status == cked.Held {
			f.unattended = append(f.unattended, node.Name)
		}
	}
	for _, node := range d.View.AllNodes() {
		if takesPods(node) {
			f.schedulable++
		}
	}
	for _, e := range d.State.Entries {
		if d.now.Sub(e.AdmittedAt) < time.Hour {
			f.admissions = append(f.admissions, e.AdmittedAt)
		}
	}
	slices.SortFunc(f.admissions, time.Time.Compare)
	for _, e := range d.open {
		if e.Attempt != nil {
			d.count(f, e)
		}
	}
	return f
}

// count takes an admitted entry into the fleet's tallies.
func (d *decision) count(f *fleet, e *entry) {
	if e.Machine.ControlPlane || e.node != nil && cked.IsControlPlane(e.node) {
		f.controlPlane = e
	}
	if f.admitted[e.Queue]++; !e.ready() && !e.takenDown() {
		return
	}
	f.slots = append(f.slots, e)
	f.zoneSlots[d.zone(e.node)]++
	if takesPods(e.node) {
		f.schedulable--
	}
}

func (e *entry) ready() bool { return e.node != nil && live.Ready(e.node) }

// takenDown reports whether a node that is down is so because of its entry's command.
func (e *entry) takenDown() bool {
	return e.node != nil && e.Attempt != nil && e.Attempt.Slot && (e.Attempt.Run != nil || e.Repair != nil && e.Repair.Step > 0)
}

func (d *decision) zone(node *corev1.Node) string {
	if node == nil {
		return ""
	}
	return node.Labels[d.settings.ZoneLabel]
}

func takesPods(node *corev1.Node) bool {
	return live.Ready(node) && !node.Spec.Unschedulable && node.DeletionTimestamp == nil
}

// checkCapacity is the last gate, because passing it takes room.
func (d *decision) checkCapacity(f *fleet, e *entry) []cked.Blocker {
	// The pods of a dead node need a new home whether it is retired or not.
	// Those of a node that comes back may wait for it.
	if !d.settings.CapacityCheck || !e.ready() || e.Queue != cked.Decommissions {
		return nil
	}
	pods := d.rescheduled(e)
	if len(pods) == 0 {
		return nil
	}
	if f.room == nil {
		f.room = capacity.New(d.View, func(node string) bool {
			owner := d.byNode[node]
			return owner != nil && (owner.Attempt != nil || owner.Queue == cked.Decommissions && owner.Status != cked.Held)
		})
		for _, admitted := range f.slots {
			f.room.Reserve(admitted.node, d.rescheduled(admitted))
		}
	}
	if e.Allows(cked.ReasonCapacity) {
		f.room.Reserve(e.node, pods)
		return nil
	}
	var blockers []cked.Blocker
	for _, misfit := range f.room.Place(e.node, pods) {
		d.Patient = true
		blockers = append(blockers, *stuck(cked.ReasonCapacity, misfit.Pod.String(), misfit.Why+waiver(e, cked.ReasonCapacity)))
	}
	return blockers
}

// rescheduled returns the movable pods that will be started again, and have not been yet. One that
// a waived local volume ties to the node is known to fit nowhere.
func (d *decision) rescheduled(e *entry) []*live.Pod {
	var local []*live.Volume
	if e.Allows(cked.ReasonLocalVolume) {
		local = d.localVolumes(e)
	}
	return slices.DeleteFunc(d.movable(e), func(pod *live.Pod) bool {
		waitedFor := d.rules(e).Judge(pod).Reason == cked.ReasonJob
		return pod.Owner.UID == "" || pod.Surged() || waitedFor ||
			local != nil && slices.ContainsFunc(d.View.VolumesOf(pod), func(v *live.Volume) bool { return slices.Contains(local, v) })
	})
}
