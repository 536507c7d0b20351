package strategy

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// decommission takes a node out of the cluster for good.
var decommission = workflow{
	Policy: round.Policy{
		OneCommand: "cked decommission",
		Rank:       3, Fences: true,
		AdmissionOrder: func(*round.Round, *entry) int { return 0 },
		FirstStatus:    func(*round.Round, *entry) cked.Status { return cked.Draining },
		Cancel:         cancelByName,
		IfUnreachable:  func(e *entry) string { return "power it off and say so with " + e.Approve("--powered-off").String() },
	},
	gates:         func(*engine, *entry) []admission.Gate { return decommissionGates },
	guards:        sharedGuards,
	lastGuards:    []stage{keepControlPlane},
	onNodeChanged: sequence(concludeRemoval, handleNodeChanged, followAddress, voidProof),
	stages: map[cked.Status][]stage{
		cked.Held:     {hold},
		cked.Queued:   queueStages,
		cked.Draining: {reportStall, retire},
		cked.Removing: {retire},
	},
	cancel: cancel,
}

var decommissionGates = slices.Concat(everyEntryGates, disruptionGates, []admission.Gate{
	admission.OwnState, admission.Waivable(admission.MinimumWorkers), admission.LastNode, admission.ControlPlaneCount, admission.MemberRemovable,
})

// retire starts from the top in each round, so that whatever has come undone is seen to first.
var retire = sequence(
	askGuards,
	runSteps(cked.PreDrain),
	recheckCapacity,
	fence,
	emptyNode,
	when(stepsPending(cked.PostDrain), askLastGuards),
	runSteps(cked.PostDrain),
	settle,
	askLastGuards,
	keepNode,
	removeMember,
	removeNode,
)

// capacityRechecked is in an entry's StepsDone once its pods have been found to fit after PreDrain.
const capacityRechecked = "draining/capacity"

// recheckCapacity asks the capacity gate again after PreDrain, which may have taken hours.
func recheckCapacity(g *engine, e *entry) outcome {
	if !g.Settings.CapacityCheck || len(g.steps(e, cked.PreDrain)) == 0 || e.Status != cked.Draining || g.Down(e) ||
		e.Allows(cked.ReasonCapacity) || slices.Contains(e.StepsDone, capacityRechecked) || g.drainer.Pods.Movable(e) == 0 {
		return round.Proceed()
	}
	if out := admission.StillFits(g.admission, e); out.Stop {
		out.PodsLeft = g.drainer.Pods.Movable(e)
		return out
	}
	return round.Update(e, func(next *cked.Entry) { next.StepsDone = append(next.StepsDone, capacityRechecked) })
}

// keepControlPlane asks the gates again just before the point of no return, as a drain can take
// long enough for another control-plane node to fail, or for this one to become one.
func keepControlPlane(g *engine, e *entry) outcome {
	if e.Status == cked.Removing {
		return round.Proceed()
	}
	out := admission.MembersKnown(g.admission, e)
	switch {
	case out.Stop || !g.IsControlPlane(e.Live):
		return out
	case !e.Machine.ControlPlane:
		return out.And(g.RequeueWithBackoff(e, "it has become a control-plane node"))
	}
	return out.And(g.run(e, recheck(admission.OtherControlPlanesIn), recheck(admission.ControlPlaneCount), recheck(admission.MemberRemovable)))
}

// keepNode ends an entry that leaves its Node to another tool.
func keepNode(g *engine, e *entry) outcome {
	if !e.KeepNode {
		return round.Proceed()
	}
	removal := g.drainer.Removal(e)
	done := g.FinishWith(e, cked.Done, cked.Drained, func(next *cked.Entry) { next.ClaimsLeft = removal.Claims })
	if done.Save == nil {
		return done
	}
	return g.Run(e, op.KeepNode(removal, done.Save))
}

func removeMember(g *engine, e *entry) outcome {
	if !admission.HasMember(g.Round, e) || g.Members == nil {
		return admission.MemberRemovable(g.admission, e)
	}
	return g.Run(e, op.RemoveEtcdMember(g.drainer.Removal(e)))
}

func removeNode(g *engine, e *entry) outcome {
	if e.Status != cked.Removing || e.Live.DeletionTimestamp == nil {
		return g.Run(e, op.RemoveNode(g.drainer.Removal(e)))
	}
	finalizers := phrase.List(e.Live.Finalizers)
	return round.Wait(cked.ReasonFinalizer, finalizers,
		"the Node is being deleted, and is held by the finalizer %s; check the controller that owns it, as cked never strips one", finalizers)
}

// concludeRemoval runs PostRemove for an entry whose Node is known to be gone, and ends it.
func concludeRemoval(g *engine, e *entry) outcome {
	if e.Result == "" {
		return round.Proceed()
	}
	back := e.Live != nil && e.Live.UID != e.Machine.UID
	pending := g.nextStep(e, cked.PostRemove) != nil && !g.Ledger.Busy(e.BackgroundLane())
	finish := func(g *engine, e *entry) outcome { return g.Finish(e, cked.Done, e.Result) }
	switch {
	case back && pending && !e.Machine.Runs(e.Live):
		return g.Finish(e, cked.Done, cked.Replaced)
	case back && e.Machine.Runs(e.Live) && !marks.KeptOut(e.Live, e.ID()):
		return g.Run(e, op.KeepOut(e.Live, e.ID(), g.Stamp(e.Entry)))
	case back && pending && g.drainer.Pods.Movable(e) > 0:
		// PostRemove may well power the machine off, under the pods that it has been given.
		return restart(g, e)
	case pending:
		return g.run(e, paused, recheck(admission.OwnState), recheck(admission.PowerOffKeepsQuorum), runSteps(cked.PostRemove), finish)
	}
	return g.run(e, runSteps(cked.PostRemove), finish)
}
