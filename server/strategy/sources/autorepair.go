package sources

import (
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// autoRepair queues a repair of each machine that sabakan reports as ailing. When too many are, the
// fault is more likely in a switch or a power feed than in each, so it queues none.
func autoRepair(r *round.Round) (w wants) {
	if _, asked := r.State.Polls[state.AutoRepair]; !asked || len(r.Ailing.Value) == 0 {
		return w
	}
	machines, queued := unrepaired(r)
	if limit := r.State.Constraints.MaximumRepairQueueEntries; queued+len(machines) > limit {
		for _, m := range machines {
			w.notice(state.RepairWithheld, m.Address, fmt.Sprintf(
				"%s, but %s beside the %d in the queue would exceed maximum-repair-queue-entries: %d; delete finished entries, or raise it",
				stateOf(m), phrase.Count(len(machines), "new repair"), queued, limit))
		}
		return w
	}
	if !r.Now.Before(r.Ailing.At.Add(round.FreshFor)) {
		return w
	}
	for _, m := range machines {
		order := cked.RepairOrder{Operation: m.State.Lower(), MachineType: m.BMCType, Serial: m.Serial}
		w.create = append(w.create, cked.NewRepair(0, m.Address, order, cked.FromSabakan, cked.Event{At: r.Now, Message: stateOf(m)}))
	}
	return w
}

// unrepaired returns the ailing machines that are due for a repair, and the length of the queue.
func unrepaired(r *round.Round) (machines []*inventory.Machine, queued int) {
	grace := time.Duration(r.State.Constraints.WaitSecondsToRepairRebooting) * time.Second
	taken, rebooting := map[string]bool{}, map[string]bool{}
	note := func(set map[string]bool, e *cked.Entry) {
		for _, name := range append(roster.Names(e), e.Address) {
			set[name] = true
		}
	}
	for _, e := range r.State.Entries {
		switch {
		case e.Repair != nil && e.Status != cked.Cancelled:
			queued++
			note(taken, e)
		// The reply may be older than the repair that has just been deleted.
		case e.Repair != nil && e.FinishedAt.After(r.State.Polls[state.AutoRepair].LastSuccess):
			note(taken, e)
		// A machine that has been retired and switched off is not to be switched on again.
		case e.Retired() || underWay(e) && !r.EntryOf(e).Policy.Returns:
			note(taken, e)
		// sabakan is slower than the Node to see that a machine is back.
		case e.Status == cked.Rebooting, e.Result == cked.Rebooted && e.FinishedAt.Add(grace).After(r.State.Polls[state.AutoRepair].LastSuccess):
			note(rebooting, e)
		}
	}
	for i := range r.Ailing.Value {
		m := &r.Ailing.Value[i]
		// cked cannot tell a crash from a reboot of a machine that is no Node.
		mayReboot := rebooting[m.Address] || len(r.Roster.Find(m.Address)) == 0
		if !taken[m.Address] && (!mayReboot || m.InState >= grace) {
			machines = append(machines, m)
		}
	}
	return machines, queued
}
