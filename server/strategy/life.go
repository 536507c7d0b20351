package strategy

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/op"
)

// hold says what a held entry waits for. Its Node is not touched.
func (d *decision) hold(e *entry) {
	why := "it is held"
	for _, event := range e.Timeline {
		if event.Kind == cked.EventHeld && event.Message != "" {
			why = event.Message
		}
	}
	e.blockIf(stuck(e.HeldFor, e.Node, fmt.Sprintf("%s; `%s` releases it", why, approveCommand(e))))
}

// queue readies an entry for the gates: marked, and with nothing left of an earlier attempt.
func (d *decision) queue(e *entry) {
	switch owner := d.byNode[e.Node]; {
	case e.Attempt != nil:
		d.unwind(e)
	case d.holdOptedOut(e):
	case e.blockIf(d.unfit(e.Entry)):
	case owner != e && d.paused(e):
	case owner != e:
		e.block(cked.ReasonBudget, e.Node, fmt.Sprintf("the node is busy with %s entry %d", owner.Queue, owner.Index))
	case d.drains(e.Entry) && !marks.Marked(e.node, e.ID()):
		// It keeps its place meanwhile, or a younger entry whose mark landed first would take its slot.
		if d.run(e, op.MarkNode(e.node, e.ID(), d.now)); d.preparing(e) {
			d.candidates = append(d.candidates, e)
		}
	default:
		d.candidates = append(d.candidates, e)
	}
}

// preparing reports whether pods that were evicted now could land on an entry's node, only to be
// moved again. A node that is slow or failing is not waited for.
func (d *decision) preparing(e *entry) bool {
	if e.Status != cked.Queued && e.Status != cked.Draining || !e.Machine.Is(e.node) || d.byNode[e.Node] != e {
		return false
	}
	if !d.marking(e) || marks.Marked(e.node, e.ID()) && (e.Status == cked.Queued || e.node.Spec.Unschedulable) {
		return false
	}
	run := d.Memory.Running(work.Lane{Node: e.Node})
	return !d.Memory.Failing(e.Node) && (run == nil || d.before(run.Started.Add(slow)))
}

// secure keeps an admitted node marked, cordoned and tainted, whoever undoes that.
func (d *decision) secure(e *entry) bool {
	switch cordoned := e.node.Spec.Unschedulable; {
	case !marks.Marked(e.node, e.ID()):
		return d.run(e, op.MarkNode(e.node, e.ID(), d.now))
	case !cordoned && !e.Attempt.CordonedAt.IsZero():
		return d.update(e, func(next *cked.Entry) { next.Attempt.CordonedAt = time.Time{} })
	case !cordoned:
		return d.run(e, op.CordonNode(e.node))
	case !marks.Tainted(e.node):
		return d.run(e, op.TaintNode(e.node, d.movable(e) > 0, d.now))
	case e.Attempt.CordonedAt.IsZero():
		return d.update(e, func(next *cked.Entry) {
			next.Attempt.CordonedAt, next.Attempt.Prepared = d.now.UTC(), e.Queue == cked.Decommissions
		})
	}
	return false
}

func (d *decision) paused(e *entry) bool { return e.blockIf(d.pause(e.Queue)) }

// pause returns why a queue stands still, or nil.
func (d *decision) pause(queue cked.Queue) *cked.Blocker {
	if problem := d.State.Halt(); problem != nil {
		return stuck(cked.ReasonPaused, problem.Key, "this value in etcd is invalid: "+problem.Message)
	}
	if d.State.Paused[queue] {
		command := string(queue)
		if queue != cked.Decommissions {
			command += "-queue"
		}
		return stuck(cked.ReasonPaused, string(queue), "the queue is disabled; `ckecli "+command+" enable` resumes it")
	}
	return nil
}

// cancel undoes what an entry did, and then ends it.
func (d *decision) cancel(e *entry) {
	switch {
	case d.interruptSteps(e):
	case d.release(e):
	case d.undoSteps(e):
	default:
		d.confirm(e, func(next *cked.Entry) { d.finish(next, cked.Cancelled, "") })
	}
}

// release takes an entry's marks from its Node. A Node that an older entry keeps cordoned is handed
// back to that one.
func (d *decision) release(e *entry) bool {
	if e.node == nil || marks.Undone(e.node, e.ID()) {
		return false
	}
	if older := d.cordoner(e.node); older != nil {
		return d.run(e, op.KeepOut(e.node, older.ID()))
	}
	return d.run(e, op.UndoNode(e.node, e.ID(), d.keepDeclaredCordon(e.node)))
}

// unwind undoes the attempt of an entry that is queued again, and then frees its slot.
func (d *decision) unwind(e *entry) {
	switch {
	case d.interruptSteps(e):
	case e.node != nil && marks.BelongTo(e.node, e.ID()) && !marks.Unwound(e.node) && d.cordoner(e.node) == nil:
		d.run(e, op.UnwindNode(e.node, d.keepDeclaredCordon(e.node)))
	case d.undoSteps(e):
	default:
		d.confirm(e, func(next *cked.Entry) { next.Attempt, next.StepsDone = nil, nil })
	}
}

// undoSteps waits for surged pods to be back with their ReplicaSets, and runs OnCancel if that is due.
func (d *decision) undoSteps(e *entry) bool {
	if e.Attempt == nil {
		return false
	}
	if slices.ContainsFunc(d.View.PodsOn(e.Node), func(p *live.Pod) bool {
		return p.Surged() && p.Running() && d.View.ReplicaSetOf(p) != nil
	}) {
		return true
	}
	// A step knows the machine by its name, which must not lead it to a stranger.
	return e.Attempt.Prepared && (e.node == nil || e.Machine.Runs(e.node)) && d.runSteps(e, cked.OnCancel)
}

func (d *decision) keepDeclaredCordon(node *corev1.Node) func(*corev1.Node) {
	declaration, managed := d.declaration, d.roster.Manages(node)
	subject := declare.Subject{Listed: d.roster.Listed[node.Name], Leaving: true}
	return func(n *corev1.Node) {
		if declared := live.Editable(n); managed {
			declaration.Apply(declared, subject)
			n.Spec.Unschedulable = declared.Spec.Unschedulable
		}
	}
}

// lose deals with an entry whose Node is gone, is a new object, or has another machine behind it.
func (d *decision) lose(e *entry) {
	switch {
	case d.interruptSteps(e):
	case e.Attempt != nil && e.Attempt.Irreversible && (e.node == nil || e.Machine.Runs(e.node)) && d.removeMember(e):
	case e.node == nil && (e.Status == cked.Held || !e.Approved && e.AdmittedAt.IsZero() || e.KeepNode || e.Queue != cked.Decommissions):
		// Neither a person nor the gates have let cked remove it, so PostRemove must not run.
		d.confirm(e, func(next *cked.Entry) { d.finish(next, cked.Done, cked.AlreadyGone) })
	case e.node == nil:
		d.confirm(e, func(next *cked.Entry) {
			if next.Result = cked.Removed; e.Status != cked.Removing {
				next.Result = cked.AlreadyGone
			}
			next.Status, next.Attempt = cked.Removing, nil
			next.Note(d.event(cked.EventRemoving, "the Node is gone"))
		})
	case e.Machine.Runs(e.node):
		d.confirm(e, func(next *cked.Entry) { d.restart(next, e.node) })
	// A newcomer that has inherited the old Node object must not inherit the cordon.
	case d.release(e):
	default:
		d.confirm(e, func(next *cked.Entry) { d.finish(next, cked.Done, cked.Replaced) })
	}
}

// restart binds an entry to the new Node object of the same machine.
func (d *decision) restart(next *cked.Entry, node *corev1.Node) {
	if next.Status != cked.Held {
		next.Status = cked.Queued
	}
	next.Machine, next.Result, next.PoweredOff, next.StepsDone = cked.MachineOf(node), "", nil, nil
	next.Note(d.event(cked.EventRestarted, "the machine has registered again"))
}

// conclude runs PostRemove for an entry whose Node is known to be gone, and ends it.
func (d *decision) conclude(e *entry) {
	back := e.node != nil && e.node.UID != e.Machine.UID
	pending := d.stepsPending(e, cked.PostRemove) && !d.busy(work.Lane{Node: e.Node, Background: true})
	switch {
	case back && pending && !e.Machine.Runs(e.node):
		d.update(e, func(next *cked.Entry) { d.finish(next, cked.Done, cked.Replaced) })
	case back && e.Machine.Runs(e.node) && !marks.KeptOut(e.node, e.ID()):
		d.run(e, op.KeepOut(e.node, e.ID()))
	case back && pending && d.movable(e) > 0:
		// PostRemove may well power the machine off, under the pods that it has been given.
		d.confirm(e, func(next *cked.Entry) { d.restart(next, e.node) })
	case pending && (d.paused(e) || d.spareState(e)):
	case d.runSteps(e, cked.PostRemove):
	default:
		d.update(e, func(next *cked.Entry) { d.finish(next, cked.Done, e.Result) })
	}
}

func (d *decision) finish(next *cked.Entry, status cked.Status, result cked.Result) {
	next.Status, next.Result, next.FinishedAt = status, result, d.now.UTC()
	next.Attempt, next.StepsDone = nil, nil
	next.Note(d.event(cked.EventKind(status), string(result)))
}
