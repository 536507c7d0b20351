package strategy

import (
	"fmt"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/roster"
)

// bind ties a reboot or repair, whose commands know only an address, to the Node that has it, and
// follows that Node through what they may do to it.
func (d *decision) bind(e *entry) bool {
	if e.Machine.Is(e.node) {
		return d.followAddress(e)
	}
	bound, same := e.Machine.UID != "", e.sameHardware()
	if bound && !same && e.Queue == cked.Reboots {
		d.lose(e)
		return true
	}
	found := d.roster.Find(e.Address)
	if bound && (same || slices.Contains(found, e.node)) {
		found = append(found[:0:0], e.node)
	}
	switch {
	case len(found) > 1:
		return e.blockIf(sharedAddress(e))
	case len(found) == 1 && d.byNode[found[0].Name] != nil && d.byNode[found[0].Name] != e && e.Attempt != nil:
		return e.block(cked.ReasonBudget, found[0].Name, "the machine has registered as a Node that another entry has")
	case len(found) == 1 && e.Attempt == nil && !d.roster.Manages(found[0]):
		return e.blockIf(stuck(cked.ReasonNodeUnreachable, found[0].Name, "node_selector leaves this Node out; drop the entry, or widen the selector"))
	case len(found) == 1:
		return d.update(e, func(next *cked.Entry) {
			next.Node, next.Machine = found[0].Name, cked.MachineOf(found[0])
			if next.RequestedAt.IsZero() {
				next.RequestedAt = d.now.UTC()
				next.Note(d.event(cked.EventRequested, "found in the queue"))
			}
		})
	case e.Queue == cked.Reboots:
		return e.blockIf(stuck(cked.ReasonNodeUnreachable, e.Address,
			fmt.Sprintf("no Node has this name or address; `ckecli reboot-queue cancel %d` drops the entry", e.Index)))
	case bound:
		// The machine is still there to repair, though its Node is not.
		d.confirm(e, func(next *cked.Entry) { next.Machine = cked.Machine{} })
		return true
	case e.Attempt == nil && d.retiredMeanwhile(e):
		return d.update(e, func(next *cked.Entry) { next.Cancel(cked.Event{At: d.now, Message: "the machine has been retired"}) })
	}
	return false
}

// sameHardware is Machine.Runs, but allows for a netbooted host, which has a new machine ID at each boot.
func (e *entry) sameHardware() bool {
	m := e.Machine
	if e.Attempt != nil && e.Attempt.Run != nil && m.SystemUUID != "" {
		m.MachineID = ""
	}
	return e.node != nil && m.Runs(e.node)
}

// followAddress keeps a command from reaching a machine that has taken the address of the drained one.
func (d *decision) followAddress(e *entry) bool {
	if !roster.MayHave(e.node, e.Address) {
		return d.update(e, func(next *cked.Entry) {
			next.Machine = cked.MachineOf(e.node)
			next.Address = next.Machine.Addresses[0]
			next.Note(d.event(cked.EventStep, "the Node has moved from "+e.Address+" to "+next.Address))
		})
	}
	return e.Attempt == nil && len(d.roster.Find(e.Address)) > 1 && e.blockIf(sharedAddress(e))
}

func sharedAddress(e *entry) *cked.Blocker {
	return stuck(cked.ReasonNodeUnreachable, e.Address, "several Nodes have this address; cancel the entry, or delete the stale Node")
}

// retiredMeanwhile reports whether a repair would switch on a machine that was retired while it waited.
func (d *decision) retiredMeanwhile(e *entry) bool {
	return !e.RequestedAt.IsZero() && slices.ContainsFunc(d.State.Entries, func(past *cked.Entry) bool {
		return past.Retired() && past.FinishedAt.After(e.RequestedAt) && slices.Contains(roster.Names(past), e.Address)
	})
}
