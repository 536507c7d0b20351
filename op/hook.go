package op

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
)

const (
	defaultHookTimeout = 5 * time.Minute
	// exitNotYet is EX_TEMPFAIL.
	exitNotYet = 75
)

// HookStepName is the name of every HookStep.
const HookStepName = "hook"

// HookStep returns the step that runs a hook of cluster.yml.
func HookStep(point cked.HookPoint, hook cked.Hook) cked.Step {
	return cked.Step{Name: HookStepName, Next: func(e *cked.Entry) (cked.Operator, *cked.Blocker) {
		run := func(ctx context.Context, inf cked.Infrastructure, _ string) error {
			if notYet, err := runHook(ctx, inf, hook, e); err != nil {
				return &work.Refusal{Reason: cked.ReasonHook, Object: string(point), NotYet: notYet, Err: err}
			}
			return nil
		}
		return programOperator(strings.ReplaceAll(string(point), "_", "-")+"-hook", "run-hook", e, hook.Command, run), nil
	}}
}

func runHook(ctx context.Context, inf cked.Infrastructure, hook cked.Hook, e *cked.Entry) (notYet bool, err error) {
	exit, err := runProgram(ctx, inf, cked.Program{Args: hook.Command, Stdin: input(e), Env: environment(e), Timeout: cmp.Or(hook.Timeout.Duration, defaultHookTimeout)})
	return exit.Status == exitNotYet, err
}
