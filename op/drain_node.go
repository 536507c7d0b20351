package op

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
)

const drainNode = "drain-node"

// ReportDrained says on a Node whether its drain is complete.
func ReportDrained(node *corev1.Node, complete bool, now time.Time) cked.Operator {
	return nodeEditor(drainNode, "report-progress", node, func(n *corev1.Node) { marks.SetDrained(n, complete, now) })
}

// DrainNode makes moves on one node, side by side, and notes them on the entry if there is one.
// node is its Node, and present are all the pods on it or on their way to it.
func DrainNode(e *cked.Entry, node *corev1.Node, moves []work.Move, present []*live.Pod, now time.Time) cked.Operator {
	names := make([]string, len(moves))
	for i, move := range moves {
		names[i] = move.Pod.String()
	}
	present = slices.Clone(present)
	name := string(moves[0].Method) + "-pods"
	if slices.ContainsFunc(moves, func(m work.Move) bool { return m.Method != moves[0].Method }) {
		name = "move-pods"
	}
	return newOperator(drainNode, moves[0].Pod.Node, cked.Command{Name: name, Target: phrase.List(names)},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			if e == nil {
				if err := noteEvacuation(ctx, inf, node, moves, now); err != nil {
					return err
				}
			}
			e, err := storeBaselines(ctx, inf, leaderKey, e, moves, present)
			if err != nil {
				return err
			}
			made, refusals := makeMoves(ctx, inf, e, node, moves)
			if e != nil && len(made) > 0 {
				// A pod that took the whole deadline must not keep the others off the timeline.
				err = amend(context.WithoutCancel(ctx), inf, leaderKey, e, func(e *cked.Entry) { noteMoves(e, made, present, now) })
			}
			if len(refusals) > 0 {
				return errors.Join(refusals, err)
			}
			return err
		})
}

// storeBaselines stores what the moves are about to take, so that no crash can make cked forget it. It
// returns the entry as stored. e may be nil.
func storeBaselines(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry, moves []work.Move, present []*live.Pod) (*cked.Entry, error) {
	if e == nil || e.Attempt == nil {
		return e, nil
	}
	next, changed := e.Clone(), false
	next.Attempt.Evicting = slices.DeleteFunc(slices.Clone(e.Attempt.Evicting), func(uid types.UID) bool {
		return !slices.ContainsFunc(present, func(pod *live.Pod) bool { return pod.UID == uid })
	})
	for _, move := range moves {
		if move.Baseline != nil {
			raised := next.RaiseBaseline(*move.Baseline)
			changed = changed || raised
		}
		if move.Paced && move.Method == work.Evict && !move.Probe && !slices.Contains(next.Attempt.Evicting, move.Pod.UID) {
			next.Attempt.Evicting, changed = append(next.Attempt.Evicting, move.Pod.UID), true
		}
	}
	if !changed {
		return e, nil
	}
	return next, inf.Entries().Save(ctx, leaderKey, next)
}

// noteEvacuation is storeBaselines for moves that have no entry.
func noteEvacuation(ctx context.Context, inf cked.Infrastructure, node *corev1.Node, moves []work.Move, now time.Time) error {
	var baselines []cked.Baseline
	for _, move := range moves {
		if move.Baseline != nil {
			baselines = append(baselines, *move.Baseline)
		}
	}
	if len(baselines) == 0 {
		return nil
	}
	return editNode(ctx, inf, node, func(n *corev1.Node) error {
		marks.NoteEvacuation(n, baselines, now)
		return nil
	})
}

func makeMoves(ctx context.Context, inf cked.Infrastructure, e *cked.Entry, node *corev1.Node, moves []work.Move) (made []work.Move, refusals work.Refusals) {
	// Pods name their node and not its machine, and their cache may be ahead of that of the Nodes.
	if e != nil {
		if _, err := readAdmitted(ctx, inf, e, node); err != nil {
			for _, move := range moves {
				refusals = append(refusals, refusalOf(move, err))
			}
			return nil, refusals
		}
	}
	errs := make([]error, len(moves))
	var wg sync.WaitGroup
	for i, move := range moves {
		if i < len(moves)-1 {
			wg.Go(func() { errs[i] = makeMove(ctx, inf, move) })
		} else {
			errs[i] = makeMove(ctx, inf, move)
		}
	}
	wg.Wait()
	for i, err := range errs {
		if err == nil {
			made = append(made, moves[i])
		} else if !errors.Is(err, errLeft) {
			refusals = append(refusals, refusalOf(moves[i], err))
		}
	}
	return made, refusals
}

var errLeft = errors.New("the pod is leaving already")

// makeMove always reads the pod first. An eviction of a UID that has gone would use up room in
// its budget before it failed, and the pod may have been opted out a moment ago.
func makeMove(ctx context.Context, inf cked.Infrastructure, move work.Move) error {
	pod, err := inf.Pods().Get(ctx, move.Pod.Namespace, move.Pod.Name)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("it is gone: %w", work.ErrStale)
	}
	if err != nil {
		return err
	}
	switch fresh := live.PodOf(pod); {
	case fresh.UID != move.Pod.UID || !fresh.Running():
		return errLeft
	case move.Pod.Phase == corev1.PodPending && fresh.Phase != corev1.PodPending && fresh.Owner.Group != "apps":
		// A Job's pod is waited for once it runs.
		return fmt.Errorf("it has started: %w", work.ErrStale)
	case !judgedAlike(move.Pod, fresh) || fresh.Ready && !move.Pod.Ready:
		return fmt.Errorf("its labels, annotations, owner or readiness have changed: %w", work.ErrStale)
	}
	switch move.Method {
	case work.Surge, work.Restore, work.Migrate:
		return setController(ctx, inf, pod, move)
	case work.Delete:
		return inf.Pods().Delete(ctx, pod)
	default:
		return evict(ctx, inf, pod)
	}
}

func noteMoves(e *cked.Entry, made []work.Move, present []*live.Pod, now time.Time) {
	byMethod := map[work.Method][]string{}
	for _, move := range made {
		byMethod[move.Method] = append(byMethod[move.Method], move.Pod.String())
		if e.Attempt != nil && move.Pod.Owner.UID != "" && !move.Pod.Surged() {
			tally(e.Attempt, move.Pod, present)
		}
	}
	for _, method := range slices.Sorted(maps.Keys(byMethod)) {
		e.Note(cked.Event{At: now, Kind: cked.EventMoved, Message: method.Past(), Pods: byMethod[method]})
	}
}

func tally(attempt *cked.Attempt, pod *live.Pod, present []*live.Pod) {
	t, known := attempt.Owners[pod.Owner.UID]
	if !known {
		for _, other := range present {
			if other.Owner.UID == pod.Owner.UID {
				t.Found = append(t.Found, other.UID)
			}
		}
	}
	if !slices.Contains(t.Found, pod.UID) {
		t.Returns++
	}
	if attempt.Owners == nil {
		attempt.Owners = map[types.UID]cked.Tally{}
	}
	attempt.Owners[pod.Owner.UID] = t
}
