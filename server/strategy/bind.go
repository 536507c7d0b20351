package strategy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
)

// bind ties a reboot or repair, whose commands know only an address, to the Node that has it, and
// follows that Node through what they may do to it.
func (d *decision) bind(e *entry) bool {
	if e.Machine.Is(e.node) {
		return d.followAddress(e)
	}
	bound, same := e.Machine.UID != "", e.node != nil && e.Machine.Runs(e.node)
	if bound && !same && (e.Queue == cked.Reboots || e.node != nil) {
		d.lose(e)
		return true
	}
	found := d.roster.Find(e.Address)
	// A repair outlasts its Node, but never moves on to another machine.
	if known := e.Machine.SystemUUID != "" || e.Machine.MachineID != "" || e.Machine.ProviderID != ""; same {
		found = []*corev1.Node{e.node}
	} else if bound || known {
		found = slices.DeleteFunc(slices.Clone(found), func(node *corev1.Node) bool { return !e.Machine.Runs(node) })
	}
	switch {
	case len(found) > 1:
		return e.blockIf(stuck(cked.ReasonAddress, e.Address, "several Nodes have this address; cancel the entry, or delete the stale Node"))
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
			// Whoever gave its address knew of a spell that had begun by then.
			if spell := cked.NotReadySpellOf(found[0]); next.Named && spell != nil && !spell.Since.After(next.RequestedAt) {
				next.NamedDown = spell
			}
		})
	case e.Queue == cked.Reboots:
		return e.blockIf(stuck(cked.ReasonNodeUnreachable, e.Address,
			fmt.Sprintf("no Node has this name or address; `ckecli reboot-queue cancel %d` drops the entry", e.Index)))
	case bound:
		// The machine is still there to repair, though its Node is not.
		d.confirm(e, func(next *cked.Entry) { next.Machine.UID = "" })
		return true
	case e.Attempt == nil && d.retiredMeanwhile(e):
		return d.update(e, func(next *cked.Entry) { next.Cancel(cked.Event{At: d.now, Message: "the machine has been retired"}) })
	}
	return false
}

// retiredMeanwhile reports whether a repair would switch on a machine that was retired while it waited.
func (d *decision) retiredMeanwhile(e *entry) bool {
	return !e.RequestedAt.IsZero() && slices.ContainsFunc(d.State.Entries, func(past *cked.Entry) bool {
		return past.Retired() && past.FinishedAt.After(e.RequestedAt) && slices.Contains(roster.Names(past), e.Address)
	})
}
