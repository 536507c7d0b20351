package op

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
)

// Removal is a decision that a node is empty.
type Removal struct {
	Entry *cked.Entry
	// Node is its Node as the cache showed it.
	Node *corev1.Node
	// Staying are the pods that may stay, besides those that always may.
	Staying map[types.UID]bool
	// Claims are those whose data stays on the machine.
	Claims []string
	Now    time.Time
}

// RemoveNode deletes a Node. Every attempt directly follows a fresh read of it and of its pods.
func RemoveNode(r Removal) cked.Operator {
	return newOperator("remove-node", r.Entry.Node, cked.Command{Name: "delete-node", Target: r.Entry.Node},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			e := r.Entry.Clone()
			err := r.remove(ctx, inf, leaderKey, e)
			// Only a delete that surely failed lets the entry be cancelled again.
			sure := refusedOutright(err) || errors.Is(err, work.ErrStale) && r.Entry.Status != cked.Removing
			if sure && e.Status == cked.Removing && !e.Attempt.Irreversible && e.PoweredOff == nil {
				if illegal := e.SetStatus(cked.Draining); illegal != nil {
					return errors.Join(err, illegal)
				}
				e.Timeline, e.ClaimsLeft = r.Entry.Timeline, r.Entry.ClaimsLeft
				return errors.Join(err, inf.Entries().Save(ctx, leaderKey, e))
			}
			return err
		})
}

func (r Removal) remove(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry) error {
	for range conflicts {
		node, err := r.commit(ctx, inf, leaderKey, e, false)
		if err != nil || node.DeletionTimestamp != nil {
			return err
		}
		switch err := inf.Nodes().Delete(ctx, node); {
		case apierrors.IsConflict(err):
		case err == nil:
			return noteRemoved(ctx, inf, leaderKey, e, node)
		case apierrors.IsNotFound(err):
			return fmt.Errorf("someone else has deleted Node %s: %w", e.Node, work.ErrStale)
		default:
			return deleteError{err}
		}
	}
	return fmt.Errorf("another writer keeps changing Node %s: %w", e.Node, work.ErrStale)
}

// commit checks afresh that the node is cordoned and empty, and then takes e past the point where
// it can be cancelled. Kubernetes cannot check the leader's lease; this write to etcd does.
func (r Removal) commit(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry, irreversible bool) (*corev1.Node, error) {
	node, err := r.inspect(ctx, inf)
	if err != nil || e.Status == cked.Removing && (e.Attempt.Irreversible || !irreversible) {
		return node, err
	}
	next := e.Clone()
	if next.Status != cked.Removing {
		if err := next.SetStatus(cked.Removing); err != nil {
			return nil, err
		}
		next.ClaimsLeft = r.Claims
		next.Note(cked.Event{At: r.Now, Kind: cked.EventRemoving})
	}
	next.Attempt.Irreversible = next.Attempt.Irreversible || irreversible
	if err := inf.Entries().Save(ctx, leaderKey, next); err != nil {
		return nil, err
	}
	*e = *next
	return node, nil
}

func (r Removal) inspect(ctx context.Context, inf cked.Infrastructure) (*corev1.Node, error) {
	node, err := readAdmitted(ctx, inf, r.Entry, r.Node)
	switch {
	case err != nil:
		return nil, err
	case !node.Spec.Unschedulable:
		// The next decision cordons it again, and lets that settle before the next attempt.
		return nil, fmt.Errorf("someone has uncordoned Node %s: %w", node.Name, work.ErrStale)
	case len(node.Status.Addresses) > 0 && !slices.Equal(cked.AddressesOf(node), r.Entry.Machine.Addresses):
		// What runs once the Node is gone has only the entry to go by.
		return nil, fmt.Errorf("the Node %s has another address: %w", node.Name, work.ErrStale)
	case r.Entry.PoweredOff != nil && !r.Entry.PoweredOff.Holds(node):
		return nil, fmt.Errorf("the Node %s shows signs of life: %w", node.Name, work.ErrStale)
	}
	return node, confirmEmpty(ctx, inf, node.Name, r.Staying)
}

// confirmEmpty makes sure that a fresh list shows no pod on a node but those that may stay.
func confirmEmpty(ctx context.Context, inf cked.Infrastructure, node string, staying map[types.UID]bool) error {
	onNode, err := inf.Pods().OnNode(ctx, node)
	for i := range onNode {
		if pod := live.PodOf(&onNode[i]); !staying[pod.UID] && !pods.Fixture(pod) {
			return fmt.Errorf("pod %s is on Node %s: %w", pod.Key, node, work.ErrStale)
		}
	}
	return err
}

// noteRemoved sets the result, unless a finalizer holds the Node. deleted is the very version that the
// delete applied to, so without a finalizer it is gone. If this fails, the next decision comes to the same end.
func noteRemoved(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry, deleted *corev1.Node) error {
	if len(deleted.Finalizers) > 0 {
		node, err := inf.Nodes().Get(ctx, e.Node)
		if !apierrors.IsNotFound(err) && (err != nil || node.UID == e.Machine.UID) {
			return err
		}
	}
	return amend(ctx, inf, leaderKey, e, func(e *cked.Entry) { e.Result, e.Attempt = cked.Removed, nil })
}

type deleteError struct{ error }

func (e deleteError) Unwrap() error { return e.error }

func refusedOutright(err error) bool {
	var status apierrors.APIStatus
	failed, ok := errors.AsType[deleteError](err)
	return ok && errors.As(failed, &status) && status.Status().Code/100 == http.StatusBadRequest/100
}

// KeepNode ends an entry that leaves its Node to another tool, once a fresh read shows it empty.
func KeepNode(r Removal, done *cked.Entry) cked.Operator {
	return newOperator(drainNode, done.Node, cked.Command{Name: "confirm-empty", Target: done.Node},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			if _, err := r.inspect(ctx, inf); err != nil {
				return err
			}
			return inf.Entries().Save(ctx, leaderKey, done)
		})
}
