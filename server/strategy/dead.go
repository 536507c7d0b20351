package strategy

import (
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	drain "github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/op"
)

// unreachable returns the blocker of a drain that a dead node holds up, or nil.
func (d *decision) unreachable(e *entry) *cked.Blocker {
	if live.Ready(e.node) || e.PoweredOff != nil {
		return nil
	}
	message := "the Node is not Ready, and its pods may still be running; bring it back"
	switch e.Queue {
	case cked.Decommissions:
		message += ", or power it off and say so with `ckecli decommission approve " + e.Node + " --powered-off`"
	case cked.Repairs:
		message += ", or begin the repair with a step that has no need_drain"
	case cked.Reboots:
		message += ", or repair it"
	}
	return stuck(cked.ReasonNodeUnreachable, e.Node, message)
}

// fence looks for proof that the machine of a dead node is off, and once there is proof, has
// Kubernetes take its pods away.
func (d *decision) fence(e *entry) bool {
	switch fenced, _ := marks.Fenced(e.node); {
	case live.Ready(e.node):
		return false
	case e.PoweredOff == nil && d.reportedOff(e):
		return d.prove(e, "the provider says that the machine is off")
	case e.PoweredOff == nil && len(d.steps(cked.Fence)) == 0:
		return false
	case e.PoweredOff == nil && d.stepsPending(e, cked.Fence) && d.withholdFence(e):
		return true
	case e.PoweredOff == nil && d.runSteps(e, cked.Fence):
		return e.blockIf(d.unreachable(e))
	case e.PoweredOff == nil:
		return d.prove(e, "the fence step succeeded")
	case e.Status != cked.Removing:
		return d.keepControlPlane(e) || d.runSteps(e, cked.PostDrain) || d.update(e, func(next *cked.Entry) {
			next.Status, next.ClaimsLeft = cked.Removing, d.removal(e).Claims
			next.Note(d.event(cked.EventRemoving, "the machine is off"))
		})
	default:
		return !fenced && d.run(e, op.FenceNode(e.node, e.PoweredOff))
	}
}

// withholdFence keeps a fence step from starting on a machine that may be healthy, that the cluster
// cannot do without, or beside another: a wrong guess then costs one machine.
func (d *decision) withholdFence(e *entry) bool {
	if d.awaitBackground(e) {
		return true
	}
	if !d.down(e) {
		return e.blockIf(d.notDownYet(e))
	}
	if !e.Allows(cked.ReasonUnhealthyCluster) && e.blockIf(healthGate(d, d.census(), e)) {
		return true
	}
	if d.keepControlPlane(e) || e.blockIf(d.fenceCostsQuorum(e)) {
		return true
	}
	other := d.fencing(e)
	return other != "" && e.block(cked.ReasonHook, string(cked.Fence), "nodes are fenced one at a time, and it is the turn of "+other)
}

// fencing returns the node whose fence step has to end before that of e starts, if there is one.
func (d *decision) fencing(e *entry) string {
	for _, task := range d.Tasks {
		if task.Background && task.Info == string(cked.Fence) {
			return task.Node
		}
	}
	for _, node := range d.Memory.UnderWay(string(cked.Fence)) {
		if d.busy(work.Lane{Node: node, Background: true}) {
			return node
		}
	}
	// Of the steps that answered "not yet", the first that is still wanted goes on.
	for _, node := range d.Memory.UnderWay(string(cked.Fence)) {
		if other := d.byNode[node]; other == e {
			break
		} else if other != nil && other.Status == cked.Draining && other.PoweredOff == nil && d.down(other) {
			return node
		}
	}
	return ""
}

func (d *decision) prove(e *entry, how string) bool {
	return d.update(e, func(next *cked.Entry) {
		next.PoweredOff = cked.NotReadySpellOf(e.node)
		next.Note(d.event(cked.EventPoweredOff, how))
	})
}

// voidProof takes back all that rested on a machine being off, once it has shown signs of life.
func (d *decision) voidProof(e *entry) bool {
	if e.PoweredOff.Holds(e.node) {
		return false
	}
	at := func(point cked.HookPoint) func(string) bool {
		return func(key string) bool { return strings.HasPrefix(key, stepKey(point, "")) }
	}
	isFence := at(cked.Fence)
	_, fenced := marks.Fenced(e.node)
	switch {
	case fenced && d.byNode[e.Node] == e:
		return d.run(e, op.UnfenceNode(e.node))
	case e.PoweredOff == nil && (!live.Ready(e.node) || !slices.ContainsFunc(e.StepsDone, isFence)):
		return false
	}
	d.confirm(e, func(next *cked.Entry) {
		next.PoweredOff, next.StepsDone = nil, slices.DeleteFunc(next.StepsDone, isFence)
		if next.Status == cked.Removing && !next.Attempt.Irreversible {
			// PostDrain has to see the end of the real drain that follows.
			next.Status, next.StepsDone = cked.Draining, slices.DeleteFunc(next.StepsDone, at(cked.PostDrain))
		}
		next.Note(d.event(cked.EventRevived, "the Node has shown signs of life, which voids the proof of power-off"))
	})
	return true
}

// awaitFenced waits for Kubernetes to delete the pods of a node that is out of service.
func (d *decision) awaitFenced(e *entry) bool {
	for _, pod := range d.View.PodsOn(e.Node) {
		if drain.Fixture(pod) || pod.Outlasts(marks.OutOfService) {
			e.staying = append(e.staying, pod)
			continue
		}
		e.progress.PodsLeft++
		e.block(cked.ReasonTerminating, pod.String(), "the node is out of service, and kube-controller-manager is about to delete this pod")
	}
	return e.progress.PodsLeft > 0
}
