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
		operator := &hookOperator{}
		run := func(ctx context.Context, inf cked.Infrastructure, _ string) error {
			exit, err := runHook(ctx, inf, hook, e)
			if err != nil {
				return &work.Refusal{Reason: cked.ReasonHook, Object: string(point), NotYet: exit.Status == exitNotYet, Err: err}
			}
			operator.lastLine = exit.LastLine
			return nil
		}
		operator.Operator = programOperator(strings.ReplaceAll(string(point), "_", "-")+"-hook", "run-hook", e, hook.Command, run)
		return operator, nil
	}}
}

// hookOperator remembers what its hook said last, for the timeline.
type hookOperator struct {
	cked.Operator
	lastLine string
}

func runHook(ctx context.Context, inf cked.Infrastructure, hook cked.Hook, e *cked.Entry) (cked.Exit, error) {
	return runProgram(ctx, inf, cked.Program{
		Args: hook.Command, Stdin: input(e, e.NodeMetadata), Env: environment(e), Timeout: cmp.Or(hook.Timeout.Duration, defaultHookTimeout),
	})
}
