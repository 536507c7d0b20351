package strategy

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/rules/marks"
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
	// emptying are the admitted entries whose pods need room elsewhere.
	emptying []*entry
	// admissions are the times of those in the last hour, oldest first.
	admissions []time.Time
	// controlPlane is the admitted entry of a control-plane node, if there is one.
	controlPlane *entry
	// schedulable counts the Ready, uncordoned nodes that have not been admitted.
	schedulable int
	window      *window
	room        *capacity.Model
	// needed holds, for each queued node that an admitted drain has to move pods to, that drain.
	needed map[string]*entry
}

// admit lets queued entries start as far as the gates allow, and makes stalled ones give way.
func (d *decision) admit() {
	if len(d.candidates) == 0 {
		return
	}
	// Drains under way go first, then repairs, control-plane reboots last, and those that have had a turn behind the rest.
	place := func(e *entry) int {
		switch {
		case d.revived(e):
			return -2
		case e.Queue == cked.Reboots && d.controlPlane(e):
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
		if d.revived(e) {
			d.readmit(f, e)
			continue
		}
		blockers := d.checkGates(f, e)
		if len(blockers) == 0 {
			blockers = d.checkCapacity(f, e)
		}
		e.progress = state.Progress{PodsLeft: d.movable(e), Blockers: blockers}
		if len(blockers) > 0 {
			d.makeWay(f, e, asked)
			continue
		}
		// Even if a task keeps it from starting this moment, its place is kept.
		d.count(f, e)
		f.admissions = append(f.admissions, d.now)
		d.update(e, func(next *cked.Entry) {
			next.Status, next.Attempt, next.AdmittedAt = d.firstStatus(next), &cked.Attempt{Slot: !d.down(e)}, d.now.UTC()
			if e.Machine.Is(e.node) {
				next.Machine = cked.MachineOf(e.node)
				next.Machine.ControlPlane = d.isControlPlane(e.node)
			}
			next.Note(d.event(cked.EventAdmitted, ""))
		})
	}
}

// keepSlot has a drain give up its slot when its node is down, and wait for one when that is back.
func (d *decision) keepSlot(e *entry) bool {
	if d.revived(e) {
		d.candidates = append(d.candidates, e)
		return true
	}
	return e.Status == cked.Draining && e.Attempt.Slot && d.down(e) && !e.takenDown() &&
		d.update(e, func(next *cked.Entry) { next.Attempt.Slot = false })
}

// readmit lets the drain of a node that is Ready again go on, if the gates that it skipped are open.
func (d *decision) readmit(f *fleet, e *entry) {
	sick := !e.Allows(cked.ReasonUnhealthyCluster) && healthGate(d, f, e) != nil
	indispensable := e.Queue == cked.Decommissions && (lastNodeGate(d, f, e) != nil || controlPlaneCountGate(d, f, e) != nil)
	goesOn := !d.lacksSlot(f, e) && !sick && !indispensable && len(d.checkCapacity(f, e)) == 0
	d.count(f, e)
	d.update(e, func(next *cked.Entry) {
		if next.Attempt.Slot = goesOn; !goesOn {
			next.Status = cked.Queued
			next.Note(d.event(cked.EventRequeued, "the node is no longer down, and has to wait for its turn"))
		}
	})
}

func (d *decision) lacksSlot(f *fleet, e *entry) bool {
	return controlPlaneGate(d, f, e) != nil ||
		!e.Allows(cked.ReasonBudget) && (concurrencyGate(d, f, e) != nil || zoneGate(d, f, e) != nil)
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
		if wanted(holder) && d.yields(holder, e) && d.fitsWithout(f, e, holder) {
			asked[holder] = d.requeue(holder, "it has stalled, and "+e.Node+" waits for its slot")
			return
		}
	}
}

// census counts the nodes, and not yet the entries.
func (d *decision) census() *fleet {
	f := &fleet{total: len(d.roster.Managed), zoneSizes: map[string]int{}, zoneSlots: map[string]int{}, admitted: map[cked.Queue]int{}}
	for _, node := range d.roster.Managed {
		if d.settings.MaxPerZone != nil {
			f.zoneSizes[d.zone(node)]++
		}
		if d.retired(node) {
			continue
		}
		if live.Ready(node) {
			// Or a broken health check would have every node cordoned in turn.
			if d.cordoner(node) != nil {
				f.unhealthy++
			}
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
	return f
}

func (d *decision) newFleet() *fleet {
	f := d.census()
	for _, e := range d.State.Entries {
		if d.now.Sub(e.AdmittedAt) < time.Hour {
			f.admissions = append(f.admissions, e.AdmittedAt)
		}
	}
	slices.SortFunc(f.admissions, time.Time.Compare)
	for _, e := range d.open {
		if e.Attempt != nil && (!d.revived(e) || !slices.Contains(d.candidates, e)) {
			d.count(f, e)
		}
	}
	return f
}

// count takes an admitted entry into the fleet's tallies.
func (d *decision) count(f *fleet, e *entry) {
	if d.controlPlane(e) {
		f.controlPlane = e
	}
	if f.admitted[e.Queue]++; e.node == nil || d.handedBack(e) {
		return
	}
	f.emptying = append(f.emptying, e)
	// A drain whose node has just died has its slot until it is stored that it has none.
	if d.down(e) && !e.takenDown() && (e.Status != cked.Draining || !e.Attempt.Slot) {
		return
	}
	f.slots = append(f.slots, e)
	f.zoneSlots[d.zone(e.node)]++
	if takesPods(e.node) {
		f.schedulable--
	}
}

// handedBack reports whether an attempt is undone but for OnCancel, which must hold up no other node.
func (d *decision) handedBack(e *entry) bool {
	return e.Attempt != nil && e.Attempt.Prepared && (e.Status == cked.Queued || e.Status == cked.Cancelling) &&
		marks.Unwound(e.node) && !d.busy(work.Lane{Node: e.Node})
}

// revived reports whether a drain that has no slot, as its node was down, needs one now.
func (d *decision) revived(e *entry) bool {
	return e.Status == cked.Draining && !e.Attempt.Slot && !d.down(e)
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
