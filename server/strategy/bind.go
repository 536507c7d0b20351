package strategy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/server/strategy/round"
)

// The commands of a reboot or repair know only an address. These stages tie such an entry to the Node
// that has it, and follow that Node through what the commands may do to it.

// bindToNode is for an entry that cannot do without a Node.
func bindToNode(g *engine, e *entry) outcome {
	switch {
	case e.Bound():
		return followAddress(g, e)
	case e.Machine.UID != "" && (e.Live == nil || !e.Machine.Runs(e.Live)):
		return handleNodeChanged(g, e)
	}
	if out := bindByAddress(g, e); out.Stop {
		return out
	}
	return round.Stuck(cked.ReasonNodeUnreachable, e.Address, "no Node has this name or address; %s drops the entry", e.CancelCommand())
}

// bindToMachine is for an entry that outlasts its Node, but never moves on to another machine.
func bindToMachine(g *engine, e *entry) outcome {
	switch {
	case e.Bound():
		return followAddress(g, e)
	case identified(e.Machine) && e.Live != nil && !e.Machine.Runs(e.Live):
		return handleNodeChanged(g, e)
	}
	switch out := bindByAddress(g, e); {
	case out.Stop:
		return out
	case e.Machine.UID != "":
		return round.Update(e, func(next *cked.Entry) { next.Machine.UID = "" }).AfterRead()
	case e.Attempt == nil && retiredMeanwhile(g, e):
		return round.Update(e, func(next *cked.Entry) { next.Cancel(cked.Event{At: g.Now, Message: "the machine has been retired"}) })
	}
	return round.Proceed()
}

// bindByAddress proceeds if the entry's machine has no Node.
func bindByAddress(g *engine, e *entry) outcome {
	found := g.Roster.Find(e.Address)
	if m := e.Machine; e.Live != nil && m.Runs(e.Live) {
		found = []*corev1.Node{e.Live}
	} else if identified(m) {
		found = slices.DeleteFunc(slices.Clone(found), func(node *corev1.Node) bool { return !m.Runs(node) })
	}
	if len(found) == 0 {
		return round.Proceed()
	}
	node := found[0]
	switch owner := g.Owner(node.Name); {
	case len(found) > 1:
		return round.Stuck(cked.ReasonAddress, e.Address, "several Nodes have this address; delete the stale Node, or drop the entry with %s", e.CancelCommand())
	case owner != nil && owner != e && owner.Started() && e.Attempt != nil:
		return round.Wait(cked.ReasonBudget, node.Name, "the machine has registered as this Node, which a %s is working on; it waits until that ends", owner.Queue)
	case e.Attempt == nil && !g.Roster.Manages(node):
		return round.Stuck(cked.ReasonNodeUnreachable, node.Name, "node_selector leaves this Node out; widen the selector, or drop the entry with %s", e.CancelCommand())
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Node, next.Machine = node.Name, cked.MachineOf(node)
		if next.RequestedAt.IsZero() {
			next.RequestedAt = g.Now.UTC()
			next.Note(g.Event(cked.EventRequested, "found in the queue"))
		}
		// Whoever gave its address knew of a spell that had begun by then. A spell is dated in whole
		// seconds, so one of the request's own second may have begun after it.
		asked := next.RequestedAt.Truncate(time.Second)
		if spell := cked.NotReadySpellOf(node); next.Named && spell != nil && spell.Since.Before(asked) {
			next.NamedDown = spell
		}
	})
}

// retiredMeanwhile reports whether an entry's machine has been retired since the entry was asked for.
func retiredMeanwhile(g *engine, e *entry) bool {
	return !e.RequestedAt.IsZero() && slices.ContainsFunc(g.State.Entries, func(past *cked.Entry) bool {
		return past.Retired() && past.FinishedAt.After(e.RequestedAt) && slices.Contains(roster.Names(past), e.Address)
	})
}

// identified reports whether an entry has ever been tied to a machine.
func identified(m cked.Machine) bool {
	return m.UID != "" || m.SystemUUID != "" || m.MachineID != "" || m.ProviderID != ""
}
