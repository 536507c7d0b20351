package strategy

import (
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
)

// autoRepair queues a repair of each machine that sabakan reports as ailing. When too many are, the
// fault is more likely in a switch or a power feed than in each, so it queues none.
func (d *decision) autoRepair() {
	if _, asked := d.State.Polls[state.AutoRepair]; !asked || len(d.Ailing.Value) == 0 || d.State.Halt() != nil {
		return
	}
	machines, queued := d.unrepaired()
	if limit := d.State.Constraints.MaximumRepairQueueEntries; queued+len(machines) > limit {
		for _, m := range machines {
			d.notice(state.RepairWithheld, m.Address, fmt.Sprintf(
				"%s, but %s beside the %d in the queue would exceed maximum-repair-queue-entries: %d; delete finished entries, or raise it",
				stateOf(m), phrase.Count(len(machines), "new repair"), queued, limit))
		}
		return
	}
	if !d.now.Before(d.Ailing.At.Add(freshFor)) {
		return
	}
	for i, m := range machines {
		order := cked.RepairOrder{Operation: m.State.Lower(), MachineType: m.BMCType, Serial: m.Serial}
		index := d.State.NextIndex[cked.Repairs] + int64(i)
		d.Entries = append(d.Entries, cked.NewRepair(index, m.Address, order, cked.FromSabakan, cked.Event{At: d.now, Message: stateOf(m)}))
	}
}

// unrepaired returns the ailing machines that are due for a repair, and the length of the queue.
func (d *decision) unrepaired() (machines []*inventory.Machine, queued int) {
	grace := time.Duration(d.State.Constraints.WaitSecondsToRepairRebooting) * time.Second
	taken, rebooting := map[string]bool{}, map[string]bool{}
	note := func(set map[string]bool, e *cked.Entry) {
		for _, name := range append(roster.Names(e), e.Address) {
			set[name] = true
		}
	}
	for _, e := range d.State.Entries {
		switch {
		case e.Queue == cked.Repairs && e.Status != cked.Cancelled:
			queued++
			note(taken, e)
		// The reply may be older than the repair that has just been deleted.
		case e.Queue == cked.Repairs && e.FinishedAt.After(d.State.Polls[state.AutoRepair].LastSuccess):
			note(taken, e)
		// A machine that has been retired and switched off is not to be switched on again.
		case e.Queue == cked.Decommissions && (underWay(e) || e.Retired()):
			note(taken, e)
		// sabakan is slower than the Node to see that a machine is back.
		case e.Status == cked.Rebooting, e.Result == cked.Rebooted && e.FinishedAt.Add(grace).After(d.State.Polls[state.AutoRepair].LastSuccess):
			note(rebooting, e)
		}
	}
	for i := range d.Ailing.Value {
		m := &d.Ailing.Value[i]
		// cked cannot tell a crash from a reboot of a machine that is no Node.
		mayReboot := rebooting[m.Address] || len(d.roster.Find(m.Address)) == 0
		if !taken[m.Address] && (!mayReboot || m.InState >= grace) {
			machines = append(machines, m)
		}
	}
	return machines, queued
}
