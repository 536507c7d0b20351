package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// askAgain is how soon a step that answered with a blocker is asked again.
const askAgain = 2 * time.Second

func stepKey(point cked.HookPoint, name string) string { return string(point) + "/" + name }

// stepAt matches the keys of the steps at a point.
func stepAt(point cked.HookPoint) func(key string) bool {
	return func(key string) bool { return strings.HasPrefix(key, stepKey(point, "")) }
}

// steps returns those that run for an entry at a point: the hook, and then the ones that the program added.
func (g *engine) steps(e *entry, point cked.HookPoint) (steps []cked.Step) {
	hook, hooked := g.Settings.Hooks[point]
	if !hooked && len(g.Steps[point]) == 0 {
		return nil
	}
	byDefault := slices.Contains(point.DefaultQueues(), e.Queue)
	if hooked && (hook.Queues == nil && byDefault || slices.Contains(hook.Queues, e.Queue)) {
		steps = append(steps, op.HookStep(point, hook))
	}
	if byDefault {
		steps = append(steps, g.Steps[point]...)
	}
	return steps
}

// nextStep returns the first step at a point that an entry has not passed, or nil.
func (g *engine) nextStep(e *entry, point cked.HookPoint) *cked.Step {
	for _, step := range g.steps(e, point) {
		if !slices.Contains(e.StepsDone, stepKey(point, step.Name)) {
			return &step
		}
	}
	return nil
}

func stepsPending(point cked.HookPoint) func(*engine, *entry) bool {
	return func(g *engine, e *entry) bool { return g.nextStep(e, point) != nil }
}

// runSteps takes an entry through the steps at a point, one after the other.
func runSteps(point cked.HookPoint) stage {
	// With the settings unreadable, there may be a hook that is not known. And whichever step is
	// running, even if it has since left the file, nothing passes it.
	return sequence(halted, awaitBackground, when(stepsPending(point), when(sameMachine, followAddress), func(g *engine, e *entry) outcome {
		return runStep(g, e, point)
	}))
}

func sameMachine(_ *engine, e *entry) bool { return e.Live != nil && e.Machine.Runs(e.Live) }

func runStep(g *engine, e *entry, point cked.HookPoint) outcome {
	step := g.nextStep(e, point)
	key, given, premise := stepKey(point, step.Name), e.Clone(), premiseOf(g, e, point)
	given.NodeMetadata = round.MetadataOf(g.Round, e)
	if out := admission.Address(g.admission, e); out.Stop {
		if !e.Allows(cked.ReasonAddress) {
			out.Blockers[0].Message += ". The " + string(point) + " hook does not run meanwhile" + e.Waiver(cked.ReasonAddress) + ", and runs it with no address"
			return out
		}
		given.Machine.Addresses, premise.NoAddress = nil, true
	}
	switch operator, blocker := ask(step, given); {
	case blocker != nil:
		return round.Block(&cked.Blocker{
			Reason: cmp.Or(blocker.Reason, cked.ReasonHook), Object: phrase.Clip(cmp.Or(blocker.Object, key)),
			Message: phrase.Clip(blocker.Message), NeedsAction: blocker.NeedsAction,
		}).WakeAt(g.Now.Add(askAgain))
	case operator != nil:
		return g.RunInBackground(e, string(point), op.RunStep(e.Entry, premise, key, operator))
	}
	return round.Update(e, func(next *cked.Entry) {
		next.StepsDone = append(next.StepsDone, key)
		next.NoteFence(point, e.Live)
	})
}

// ask keeps a bug in an added step from taking down this leader, and then each of the next.
func ask(step *cked.Step, e *cked.Entry) (operator cked.Operator, blocker *cked.Blocker) {
	defer func() {
		if cause := recover(); cause != nil {
			operator, blocker = nil, &cked.Blocker{Message: fmt.Sprint("the step panicked: ", cause), NeedsAction: true}
		}
	}()
	return step.Next(e)
}

// premiseOf returns what the steps at a point rest on. Past the drain, that includes the pods: all
// that the cache shows have been judged, and any other has not.
func premiseOf(g *engine, e *entry, point cked.HookPoint) op.Premise {
	p := op.Premise{Node: e.Live}
	if point == cked.Fence || point == cked.PostRemove {
		p.StopsMember = g.Members != nil && g.OfControlPlane(e) && !slices.Contains(e.StepsDone, op.MemberRemoved)
	}
	if point == cked.PostDrain || point == cked.PostRemove {
		p.Staying = map[types.UID]bool{}
		for _, pod := range g.View.PodsOn(e.Node) {
			p.Staying[pod.UID] = true
		}
	}
	return p
}

// awaitBackground waits for the step or command that is running on an entry's node, if any is.
func awaitBackground(g *engine, e *entry) outcome {
	run := g.Memory.Running(e.BackgroundLane())
	if run == nil {
		return round.Proceed()
	}
	if backoff := g.Memory.Backoff(run.Subject("")); backoff != nil && !backoff.Quiet {
		return round.Block(&backoff.Blocker)
	}
	return round.Wait(cked.ReasonHook, run.Info, stillRunning)
}

// stillRunning is the message about a step that has not failed.
const stillRunning = "it has started, and has not ended yet"

// interruptSteps ends the step of an attempt that is over, and waits for it. OnCancel runs on.
func interruptSteps(g *engine, e *entry) outcome {
	run := g.Memory.Running(e.BackgroundLane())
	if run == nil || run.Entry.ID() != e.ID() || run.Entry.Status == cked.Cancelling || run.Entry.Status == cked.Queued {
		return round.Proceed()
	}
	return outcome{Stop: true, Interrupt: true}
}
