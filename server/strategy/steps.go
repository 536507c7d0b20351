package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
)

// askAgain is how soon a step that answered with a blocker is asked again.
const askAgain = 2 * time.Second

func stepKey(point cked.HookPoint, name string) string { return string(point) + "/" + name }

func (d *decision) steps(point cked.HookPoint) []cked.Step {
	if hook, ok := d.settings.Hooks[point]; ok {
		return append([]cked.Step{op.HookStep(point, hook)}, d.Steps[point]...)
	}
	return d.Steps[point]
}

// nextStep returns the first step at a point that an entry has not passed, or nil.
func (d *decision) nextStep(e *entry, point cked.HookPoint) *cked.Step {
	for _, step := range d.steps(point) {
		if !slices.Contains(e.StepsDone, stepKey(point, step.Name)) {
			return &step
		}
	}
	return nil
}

func (d *decision) stepsPending(e *entry, point cked.HookPoint) bool {
	return d.nextStep(e, point) != nil
}

// runSteps takes an entry through the steps at a point, one after the other.
func (d *decision) runSteps(e *entry, point cked.HookPoint) bool {
	// With the settings unreadable, there may be a hook that is not known.
	if d.State.Halt() != nil {
		return d.paused(e)
	}
	// Whichever step is running, and even if it has since left the file, nothing passes it.
	if d.awaitBackground(e) {
		return true
	}
	step := d.nextStep(e, point)
	if step == nil {
		return false
	}
	if e.node != nil && e.Machine.Runs(e.node) && d.followAddress(e) {
		return true
	}
	key, given, premise := stepKey(point, step.Name), e.Clone(), d.premise(e, point)
	if blocker := d.addressBlocker(e); blocker != nil {
		if !e.Allows(cked.ReasonAddress) {
			blocker.Message += ". " + string(point) + " does not run meanwhile" + waiver(e, cked.ReasonAddress) + ", and runs it with no address"
			return e.blockIf(blocker)
		}
		given.Machine.Addresses, premise.NoAddress = nil, true
	}
	switch operator, blocker := ask(step, given); {
	case blocker != nil:
		d.before(d.now.Add(askAgain))
		return e.blockIf(&cked.Blocker{
			Reason: cmp.Or(blocker.Reason, cked.ReasonHook), Object: phrase.Clip(cmp.Or(blocker.Object, key)),
			Message: phrase.Clip(blocker.Message), NeedsAction: blocker.NeedsAction,
		})
	case operator != nil:
		d.background(e, string(point), op.RunStep(e.Entry, premise, key, operator, d.now))
		return true
	default:
		return d.update(e, func(next *cked.Entry) { next.StepsDone = append(next.StepsDone, key) })
	}
}

// ask keeps a bug in an added step from taking down this leader, and then each of the next.
func ask(step *cked.Step, e *cked.Entry) (operator cked.Operator, blocker *cked.Blocker) {
	defer func() {
		if cause := recover(); cause != nil {
			operator, blocker = nil, stuck(cked.ReasonHook, "", fmt.Sprint("the step panicked: ", cause))
		}
	}()
	return step.Next(e)
}

// premise returns what the steps at a point rest on. Past the drain, that includes the pods: all
// that the cache shows have been judged, and any other has not.
func (d *decision) premise(e *entry, point cked.HookPoint) op.Premise {
	p := op.Premise{Node: e.node}
	if point == cked.PostDrain || point == cked.PostRemove {
		p.Staying = map[types.UID]bool{}
		for _, pod := range d.View.PodsOn(e.Node) {
			p.Staying[pod.UID] = true
		}
	}
	return p
}

// background asks for an operator that may take long. setting names it in blockers.
func (d *decision) background(e *entry, setting string, operator cked.Operator) {
	e.blockIf(d.start(work.Task{Lane: work.Lane{Node: e.Node, Background: true}, Operator: operator, Entry: e.Entry, Info: setting}))
}

// awaitBackground waits for the step or command that is running on an entry's node, if any is.
func (d *decision) awaitBackground(e *entry) bool {
	run := d.Memory.Running(work.Lane{Node: e.Node, Background: true})
	if run == nil {
		return false
	}
	if setback := d.Memory.Setback(run.Subject("")); setback != nil && !setback.Quiet {
		return e.blockIf(&setback.Blocker)
	}
	return e.block(cked.ReasonHook, run.Info, "waiting for "+run.Operator.Name()+" to end")
}

// interruptSteps ends the step of an attempt that is over, and waits for it. OnCancel runs on.
func (d *decision) interruptSteps(e *entry) bool {
	lane := work.Lane{Node: e.Node, Background: true}
	run := d.Memory.Running(lane)
	if run == nil || run.Entry.ID() != e.ID() || run.Entry.Status == cked.Cancelling || run.Entry.Status == cked.Queued {
		return false
	}
	d.Interrupt = append(d.Interrupt, lane)
	return true
}
