package op

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/quorum"
)

// Premise is what the decision to run a step saw in the cache.
type Premise struct {
	// Node is the one of the entry's name, or nil.
	Node *corev1.Node
	// Staying are the pods that may be on it. It is nil if the step does not need it empty.
	Staying map[types.UID]bool
	// StopsMember says that the step may power off a machine that runs a member of etcd.
	StopsMember bool
	// NoAddress says that the step has been given none.
	NoAddress bool
}

func (p Premise) confirm(ctx context.Context, inf cked.Infrastructure, e *cked.Entry) error {
	node, err := confirmNode(ctx, inf, e.Node, p.Node, sameMachineAndHealth)
	if err == nil && node != nil && p.Staying != nil {
		err = confirmEmpty(ctx, inf, e.Node, p.Staying)
	}
	if err == nil && p.StopsMember {
		var members []cked.Member
		if members, err = inf.Members().List(ctx); err == nil {
			err = quorum.SurvivesStop(members, e)
		}
	}
	if err != nil || p.NoAddress {
		return err
	}
	return confirmAddress(ctx, inf, e, node)
}

func sameMachineAndHealth(cached, fresh *corev1.Node) bool {
	return cked.MachineOf(cached).Is(fresh) && (live.Ready(cached) && live.Ready(fresh) || cked.NotReadySpellOf(cached).Holds(fresh))
}

// RunStep runs the operator of a step, and then notes on the entry that the step is done. A step
// knows its machine only by name and may well power it off, so fresh reads confirm its premise first.
// key is "point/name", as in Entry.StepsDone.
func RunStep(e *cked.Entry, premise Premise, key string, operator cked.Operator) cked.Operator {
	confirm := func(ctx context.Context, inf cked.Infrastructure, _ string) error {
		if err := premise.confirm(ctx, inf, e); err != nil {
			return &work.Refusal{Reason: cked.ReasonAPIError, Object: e.Node, NotYet: true, Err: err}
		}
		return nil
	}
	finish := func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		point, _, _ := strings.Cut(key, "/")
		done := cked.Event{At: time.Now(), Point: cked.HookPoint(point), Message: key + " succeeded"}
		if hook, ok := operator.(*hookOperator); ok && hook.lastLine != "" {
			done.Message += ": " + hook.lastLine
		}
		return amend(ctx, inf, leaderKey, e, func(e *cked.Entry) {
			noteStep(e, key, done)
			e.NoteFence(done.Point, premise.Node)
		})
	}
	return &step{operator, command{cked.Command{Name: "confirm-node", Target: e.Node}, confirm}, command{cked.Command{Name: "finish-step", Target: key}, finish}}
}

type step struct {
	cked.Operator
	// Each of these is nil once it has been handed out.
	confirm, finish cked.Commander
}

func (s *step) NextCommand() (next cked.Commander) {
	switch {
	case s.confirm != nil:
		next, s.confirm = s.confirm, nil
	case s.finish != nil:
		if next = s.Operator.NextCommand(); next == nil {
			next, s.finish = s.finish, nil
		}
	}
	return next
}

func noteStep(e *cked.Entry, key string, done cked.Event) {
	if !slices.Contains(e.StepsDone, key) {
		e.StepsDone = append(e.StepsDone, key)
		done.Kind = cked.EventStep
		e.Note(done)
	}
}
