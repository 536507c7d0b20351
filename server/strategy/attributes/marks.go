package attributes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// tendMarks keeps out a machine that has returned, and lets in one that is no longer kept out.
// It reports whether the Node has to be changed for that.
func (a *Reconciler) tendMarks(node *corev1.Node) bool {
	r := a.r
	if changing := a.tendOwnership(node); changing {
		return true
	}
	if r.OtherOwner(node) != nil {
		return a.tendStray(node)
	}
	retirement := r.Retirement(node)
	if retirement != nil && retirement.Machine.UID != node.UID {
		e, keptOut := r.EntryOf(retirement), marks.KeptOut(node, retirement.ID())
		out := round.Stuck(cked.ReasonReturned, node.Name, "the retired machine has registered again, and is kept cordoned; "+
			"stop its kubelet and add it again, or let it rejoin with %s", round.Command("ckecli decommission forget "+node.Name))
		if !keptOut {
			out = out.And(r.Run(e, op.KeepOut(node, e.ID(), r.Stamp(retirement))))
		}
		r.Apply(e, out)
		return !keptOut
	}
	if retirement != nil && !node.Spec.Unschedulable {
		a.notice(state.Uncordoned, node.Name, fmt.Sprintf("it was drained with --keep-node, and someone has uncordoned it, but it still counts as retired "+
			"and keeps cked's taints; `ckecli decommission forget %s` gives it back", node.Name))
	}
	for _, e := range r.Finished(node.Name) {
		// This also catches a write that a deposed leader had sent, and that landed after the undo,
		// and a newcomer that has inherited a Node which was drained and kept.
		if !marks.Undone(node, e.ID()) && retirement == nil && e.Result != cked.Failed && !marks.Unstamped(node) {
			a.run(node, op.UndoNode(node, e.ID(), r.KeepDeclaredCordon(node)), "")
			return true
		}
	}
	return a.tendStray(node)
}

// tendOwnership stamps the marks that a finished entry left before marks named their owner, and lets
// go of those that another state has adopted. It reports whether something has to be changed for that.
func (a *Reconciler) tendOwnership(node *corev1.Node) bool {
	r := a.r
	for _, e := range r.Finished(node.Name) {
		switch adopted := marks.AdoptedFrom(node, r.State.ID, e.ID()); {
		case adopted && (e.Retired() || e.KeepsCordon):
			next := e.Clone()
			next.Forgotten, next.KeepsCordon = true, false
			next.Note(r.Event(cked.EventForgotten, "another state has adopted the node"))
			if !r.Changing(e) {
				r.Store(next)
			}
		case adopted:
			a.run(node, op.AcknowledgeAdoption(node, r.State.ID, e.ID()), "")
		case marks.LeftUnstampedBy(node, e):
			a.run(node, op.StampNode(node, e.ID(), r.Stamp(e)), "")
		default:
			continue
		}
		return true
	}
	return false
}

// stampOutOfScope names the owner on a Node that a one-command run otherwise leaves alone. A state
// that no server ever leads has no other time to do so.
func (a *Reconciler) stampOutOfScope(node *corev1.Node) {
	if !marks.Unstamped(node) {
		return
	}
	entries := a.r.State.Entries
	if i := slices.IndexFunc(entries, func(e *cked.Entry) bool { return marks.LeftUnstampedBy(node, e) }); i >= 0 {
		a.run(node, op.StampNode(node, entries[i].ID(), a.r.Stamp(entries[i])), "")
	}
}

// tendStray sees to the marks of an entry that this state lacks, as after an old backup has been
// restored. Nothing says that such a node is fit for pods, so they stay until someone disowns them.
func (a *Reconciler) tendStray(node *corev1.Node) bool {
	r := a.r
	if _, marked := node.Annotations[marks.AddedAnnotation]; !marked || r.Owner(node.Name) != nil || r.KeptCordonedBy(node) != nil || !r.Roster.Manages(node) {
		return false
	}
	id, owned := node.Annotations[marks.EntryAnnotation]
	if !owned {
		a.run(node, op.UndoNode(node, cked.EntryID{}, r.KeepDeclaredCordon(node)), "")
		return true
	}
	disown := fmt.Sprintf("have cked's taints and cordon taken off with `kubectl annotate node %s %s-`", node.Name, marks.EntryAnnotation)
	if other := r.OtherOwner(node); other != nil {
		a.notice(state.StrayMarks, node.Name, fmt.Sprintf("it was marked by %s; if that has been abandoned, add it with --adopt, or %s", other, disown))
	} else if marks.Unstamped(node) || !slices.ContainsFunc(r.Finished(node.Name), func(e *cked.Entry) bool { return marks.BelongTo(node, e.ID()) }) {
		a.notice(state.StrayMarks, node.Name, fmt.Sprintf(
			"its annotation %s names entry %s, but cked has no such entry for this node; add the node again, or %s", marks.EntryAnnotation, phrase.Clip(id), disown))
	}
	return false
}
