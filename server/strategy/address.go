package strategy

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
)

// followAddress keeps the addresses of an entry as its Node reports them.
func (d *decision) followAddress(e *entry) bool {
	if len(e.node.Status.Addresses) == 0 {
		return false
	}
	now := cked.MachineOf(e.node).Addresses
	moved := e.Address != "" && !roster.Reports(e.node, e.Address)
	if !moved && slices.Equal(now, e.Machine.Addresses) {
		return false
	}
	return d.update(e, func(next *cked.Entry) {
		next.Machine.Addresses = now
		if moved {
			next.Address = now[0]
			next.Note(d.event(cked.EventStep, "the Node has moved from "+e.Address+" to "+next.Address))
		}
	})
}

// addressBlocker returns why a hook or command could not be sure to reach an entry's machine, or nil.
func (d *decision) addressBlocker(e *entry) *cked.Blocker {
	address, err := roster.CommandAddress(e.Entry)
	switch {
	case err != nil:
	case e.node != nil && e.Machine.Runs(e.node) && !roster.Reports(e.node, address):
		err = roster.ErrNoAddress
	default:
		err = roster.CheckSoleHolder(e.Entry, address, d.roster.WithAddress(address))
	}
	if err == nil {
		return nil
	}
	return stuck(cked.ReasonAddress, e.Node, err.Error())
}

// addressGate keeps a node from being drained for a command that could not run.
func addressGate(d *decision, _ *fleet, e *entry) *cked.Blocker { return d.addressBlocker(e) }

// runCommand asks for the operator of a reboot's or a repair's command, if that can reach the machine.
func (d *decision) runCommand(e *entry, setting string, operator cked.Operator) {
	if !e.blockIf(d.addressBlocker(e)) {
		d.background(e, setting, operator)
	}
}
