package op

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
)

// conflicts is how many times a command starts again from a fresh read before it gives way.
const conflicts = 5

// editNode is the one function that changes a Node. It sends what edit changed, to that version of
// the Node only, and on a conflict runs edit again on a fresh read of the same machine and owner.
func editNode(ctx context.Context, inf cked.Infrastructure, node *corev1.Node, edit func(*corev1.Node) error) error {
	machine := cked.MachineOf(node)
	for range conflicts {
		edited := live.Editable(node)
		if err := edit(edited); err != nil {
			return err
		}
		_, err := inf.Nodes().Patch(ctx, node, edited)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		fresh, err := readNode(ctx, inf, node.Name, machine)
		if err == nil {
			err = checkOwner(node, fresh)
		}
		if err != nil {
			return err
		}
		node = fresh
	}
	return fmt.Errorf("another writer keeps changing Node %s: %w", node.Name, work.ErrStale)
}

// readNode reads a Node afresh, and makes sure that it is still the one meant.
func readNode(ctx context.Context, inf cked.Infrastructure, name string, machine cked.Machine) (*corev1.Node, error) {
	node, err := inf.Nodes().Get(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && !machine.Is(node) {
		return nil, fmt.Errorf("the Node %s is gone or replaced: %w", name, work.ErrStale)
	}
	return node, err
}

// checkOwner voids a decision if a Node has changed hands since.
func checkOwner(cached, fresh *corev1.Node) error {
	if cached != nil && !marks.SameOwner(cached, fresh) {
		return fmt.Errorf("the marks on Node %s have another owner: %w", fresh.Name, work.ErrStale)
	}
	return nil
}

// confirmNode returns a fresh read of a Node if that agrees with the cache. Nil is no such Node.
func confirmNode(ctx context.Context, inf cked.Infrastructure, name string, cached *corev1.Node, agree func(cached, fresh *corev1.Node) bool) (*corev1.Node, error) {
	fresh, err := inf.Nodes().Get(ctx, name)
	if apierrors.IsNotFound(err) {
		fresh = nil
	} else if err != nil {
		return nil, err
	}
	if (fresh == nil) != (cached == nil) || fresh != nil && !agree(cached, fresh) {
		return nil, fmt.Errorf("the cache is behind on Node %s: %w", name, work.ErrStale)
	}
	return fresh, nil
}

// readAdmitted is readNode for an entry that is about to disrupt its node. One that has no slot has
// passed the gates only because its node is down, so the Node must still be in the spell of cached.
func readAdmitted(ctx context.Context, inf cked.Infrastructure, e *cked.Entry, cached *corev1.Node) (*corev1.Node, error) {
	node, err := readNode(ctx, inf, e.Node, e.Machine)
	if err == nil && e.Attempt != nil && !e.Attempt.Slot && !sameMachineAndHealth(cached, node) {
		return nil, fmt.Errorf("the Node %s shows signs of life: %w", e.Node, work.ErrStale)
	}
	if err == nil {
		err = checkOwner(cached, node)
	}
	return node, err
}

// NodeEdit is an operator that makes one edit, which cannot fail.
type NodeEdit struct {
	cked.Operator
	node        *corev1.Node
	commandName string
	edit        func(*corev1.Node)
	carried     []cked.Operator
}

func nodeEditor(name, commandName string, node *corev1.Node, edit func(*corev1.Node)) *NodeEdit {
	run := func(ctx context.Context, inf cked.Infrastructure, _ string) error {
		return editNode(ctx, inf, node, func(n *corev1.Node) error {
			edit(n)
			return nil
		})
	}
	return &NodeEdit{
		Operator: newOperator(name, node.Name, cked.Command{Name: commandName, Target: node.Name}, run),
		node:     node, commandName: commandName, edit: edit,
	}
}

// Together makes several edits of one Node in one patch. It goes by the name of the first.
func Together(edits ...*NodeEdit) *NodeEdit {
	first := edits[0]
	all := nodeEditor(first.Name(), first.commandName, first.node, func(n *corev1.Node) {
		for _, e := range edits {
			e.edit(n)
		}
	})
	for _, e := range edits[1:] {
		all.carried = append(all.carried, e)
	}
	return all
}

// Carried returns the operators whose work another does along with its own. They are not run, but
// each has its record in the history.
func Carried(operator cked.Operator) []cked.Operator {
	if e, ok := operator.(*NodeEdit); ok {
		return e.carried
	}
	return nil
}
