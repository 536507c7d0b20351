package strategy

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

type (
	entry   = round.Entry
	outcome = round.Outcome
)

// workflow is the whole life of a queue's entries.
type workflow struct {
	round.Policy
	// gates must be open for an entry to be admitted.
	gates func(*engine, *entry) []admission.Gate
	// guards are asked again before every disruptive act, retries included. lastGuards are asked once
	// the node is empty, just before the act that takes the machine down or away.
	guards, lastGuards []stage
	// onNodeChanged runs first in each round. It deals with a Node that is gone, replaced or registered again.
	onNodeChanged stage
	// stages are run in order, until one stops.
	stages map[cked.Status][]stage
	// cancel undoes what an entry did, and ends it.
	cancel stage
}

// workflows holds the workflow of every queue.
var workflows = map[cked.Queue]*workflow{
	cked.Decommissions: &decommission,
	cked.Reboots:       &reboot,
	cked.Repairs:       &repair,
	cked.Maintenances:  &maintenance,
}

// stage returns what an entry wants at one point of its life. It changes nothing but the round's ledger.
type stage func(*engine, *entry) outcome

// run asks stages in order, until one stops.
func (g *engine) run(e *entry, stages ...stage) (out outcome) {
	for _, s := range stages {
		next := s(g, e)
		out.Add(&next)
		if out.Stop {
			break
		}
	}
	return out
}

// sequence makes one stage of several.
func sequence(stages ...stage) stage {
	return func(g *engine, e *entry) outcome { return g.run(e, stages...) }
}

// when runs stages only for the entries that meet a condition.
func when(condition func(*engine, *entry) bool, stages ...stage) stage {
	return func(g *engine, e *entry) outcome {
		if !condition(g, e) {
			return round.Proceed()
		}
		return g.run(e, stages...)
	}
}

// recheck asks a gate again, for an entry that has been admitted.
func recheck(gate admission.Gate) stage {
	return func(g *engine, e *entry) outcome { return gate(g.admission, e) }
}

func askGuards(g *engine, e *entry) outcome     { return g.run(e, g.workflowOf(e).guards...) }
func askLastGuards(g *engine, e *entry) outcome { return g.run(e, g.workflowOf(e).lastGuards...) }

// The gates that workflows share.
var (
	// everyEntryGates apply even to a node that is down already.
	everyEntryGates = []admission.Gate{admission.Paused, admission.NotBefore, admission.RolloutWave, admission.Waivable(admission.Backoff), admission.OneControlPlane, admission.Data}
	// disruptionGates limit when, and how many, nodes are taken out of service.
	disruptionGates = []admission.Gate{
		admission.Waivable(admission.MaxConcurrent), admission.Waivable(admission.MaxPerZone), admission.Waivable(admission.MaxPerHour),
		admission.Waivable(admission.SelectorBudgets), admission.Waivable(admission.Window), admission.Waivable(admission.Alerts), admission.Waivable(admission.ClusterHealth),
		admission.MembersKnown, admission.OtherControlPlanesIn,
	}
)

// sharedGuards are the guards of every workflow.
var sharedGuards = []stage{when(drains, keepSlot, secure), paused, recheck(admission.OwnState), honourOptOut, guardData}

func cancelByName(e *entry) string  { return e.Queue.Command() + " cancel " + e.Node }
func cancelByIndex(e *entry) string { return fmt.Sprintf("%s cancel %d", e.Queue.Command(), e.Index) }
