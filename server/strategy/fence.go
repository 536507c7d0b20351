package strategy

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

// fence looks for proof that the machine of a dead node is off, and once there is proof, has
// Kubernetes take its pods away.
func fence(g *engine, e *entry) outcome {
	switch fenced, _ := marks.Fenced(e.Live); {
	case e.Ready():
		return round.Proceed()
	case e.PoweredOff == nil:
		return seekProof(g, e)
	case e.Status != cked.Removing:
		return g.run(e, askLastGuards, runSteps(cked.PostDrain), commitToRemoval)
	case !fenced:
		return g.Run(e, op.FenceNode(e.Live, e.PoweredOff))
	}
	return round.Proceed()
}

func commitToRemoval(g *engine, e *entry) outcome {
	return round.Transition(e, cked.Removing, func(next *cked.Entry) {
		next.ClaimsLeft = g.drainer.Removal(e).Claims
		next.Note(g.Event(cked.EventRemoving, "the machine is off"))
	})
}

// seekProof proceeds only if there is no way to get proof.
func seekProof(g *engine, e *entry) outcome {
	switch {
	case g.ReportedOff(e):
		return storeProof(g, e, "the provider says that the machine is off")
	case len(g.steps(e, cked.Fence)) == 0:
		return round.Proceed()
	}
	out := when(stepsPending(cked.Fence), fenceGuards...)(g, e)
	if out.Stop {
		return out
	}
	out = out.And(runSteps(cked.Fence)(g, e))
	if out.Stop {
		return out.And(drain.Unreachable(e))
	}
	return out.And(storeProof(g, e, "the fence step succeeded"))
}

// fenceGuards keep a fence step from starting on a machine that may be healthy, that the cluster
// cannot do without, or beside another: a wrong guess then costs one machine.
var fenceGuards = []stage{
	awaitBackground, awaitDown, recheck(admission.Waivable(admission.ClusterHealth)), askLastGuards, recheck(admission.PowerOffKeepsQuorum), awaitFenceTurn,
}

func awaitDown(g *engine, e *entry) outcome {
	if g.Down(e) {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonNodeUnreachable, e.Node, "the Node is not Ready, and is fenced if that lasts for dead_after: %s; "+
		"if you know that it is dead, %s fences it now", g.Settings.DeadAfter, e.Approve())
}

func awaitFenceTurn(g *engine, e *entry) outcome {
	if other := fencing(g, e); other != "" {
		return round.Wait(cked.ReasonHook, string(cked.Fence), "nodes are fenced one at a time, and it is the turn of %s", other)
	}
	return round.Proceed()
}

// fencing returns the node whose fence step has to end before that of e starts, if there is one.
func fencing(g *engine, e *entry) string {
	if node, found := g.Ledger.Started(string(cked.Fence)); found {
		return node
	}
	underWay := g.Memory.UnderWay(string(cked.Fence))
	for _, node := range underWay {
		if g.Ledger.Busy(work.Lane{Node: node, Background: true}) {
			return node
		}
	}
	// Of the steps that answered "not yet", the first that is still wanted goes on.
	for _, node := range underWay {
		if other := g.Owner(node); other == e {
			break
		} else if other != nil && other.Status == cked.Draining && other.PoweredOff == nil && g.Down(other) {
			return node
		}
	}
	return ""
}

func storeProof(g *engine, e *entry, how string) outcome {
	return round.Update(e, func(next *cked.Entry) {
		next.PoweredOff = cked.NotReadySpellOf(e.Live)
		next.Note(g.Event(cked.EventPoweredOff, how))
	})
}

// voidProof takes back all that rested on a machine being off, once it has shown signs of life.
func voidProof(g *engine, e *entry) outcome {
	if e.PoweredOff.Holds(e.Live) {
		return round.Proceed()
	}
	switch _, fenced := marks.Fenced(e.Live); {
	case fenced && g.Owner(e.Node) == e:
		return g.Run(e, op.UnfenceNode(e.Live))
	case e.PoweredOff == nil && (e.FencedIn.Holds(e.Live) || !slices.ContainsFunc(e.StepsDone, stepAt(cked.Fence))):
		return round.Proceed()
	}
	status := e.Status
	if status == cked.Removing && !e.Attempt.Irreversible {
		status = cked.Draining
	}
	return round.Transition(e, status, func(next *cked.Entry) {
		next.PoweredOff, next.FencedIn, next.StepsDone = nil, nil, slices.DeleteFunc(next.StepsDone, stepAt(cked.Fence))
		if status != e.Status {
			// PostDrain has to see the end of the real drain that follows.
			next.StepsDone = slices.DeleteFunc(next.StepsDone, stepAt(cked.PostDrain))
		}
		next.Note(g.Event(cked.EventRevived, "the Node has shown signs of life, which voids the proof of power-off"))
	}).AfterRead()
}
