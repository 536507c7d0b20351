package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
)

// tendNodes does what Nodes need apart from their open entries.
func (d *decision) tendNodes() {
	for _, node := range d.View.AllNodes() {
		if d.Memo.idle[node] && !d.entered[node] {
			continue
		}
		if e := d.byNode[node.Name]; (e == nil || !d.marking(e)) && d.afterEntry(node) {
			continue
		}
		if d.State.Declared && d.State.Halt() == nil && d.roster.Manages(node) {
			d.applyAttributes(node)
		} else {
			d.rest(node)
		}
	}
	d.noticeAbsent()
}

// noticeAbsent reports the listed nodes that are still to register.
func (d *decision) noticeAbsent() {
	if len(d.roster.Absent) == 0 {
		return
	}
	retired := map[string]bool{}
	for _, e := range d.State.Entries {
		if e.Retired() {
			for _, name := range roster.Names(e) {
				retired[name] = true
			}
		}
	}
	for _, listed := range d.roster.Absent {
		if name := state.ListingOf(listed).String(); !retired[name] {
			d.notice(state.Awaited, name, "it is listed, but has not registered")
		}
	}
}

// marking reports whether an open entry has, or is about to have, its own marks on its Node.
func (d *decision) marking(e *entry) bool {
	return e.Status != cked.Held && (e.Attempt != nil || d.drains(e.Entry) && d.unfit(e.Entry) == nil)
}

// keeper returns the entry that has retired a Node's machine, or nil. Either it was drained and
// kept, or it was removed and has come back.
func (d *decision) keeper(node *corev1.Node) *cked.Entry {
	for _, e := range slices.Backward(d.finished[node.Name]) {
		if e.Retired() && e.Machine.Runs(node) {
			return e
		}
	}
	return nil
}

func (d *decision) retired(node *corev1.Node) bool { return d.keeper(node) != nil }

// cordoner returns the finished entry that keeps a Node cordoned, or nil: its keeper, or a failed repair.
func (d *decision) cordoner(node *corev1.Node) *cked.Entry {
	for _, e := range d.finished[node.Name] {
		if e.KeepsCordon && e.Status == cked.Done && e.Machine.Is(node) {
			return cmp.Or(d.keeper(node), e)
		}
	}
	return d.keeper(node)
}

// afterEntry keeps out a machine that has returned, and lets in one that is no longer kept out.
// It reports whether the Node has to be changed for that.
func (d *decision) afterEntry(node *corev1.Node) bool {
	if stored := d.keeper(node); stored != nil && stored.Machine.UID != node.UID {
		e := &entry{Entry: stored, node: node}
		d.returned = append(d.returned, e)
		e.blockIf(stuck(cked.ReasonReturned, node.Name, fmt.Sprintf("the retired machine has registered again, and is kept cordoned; "+
			"stop its kubelet and add it again, or let it rejoin with `ckecli decommission forget %s`", node.Name)))
		return !marks.KeptOut(node, e.ID()) && d.run(e, op.KeepOut(node, e.ID()))
	}
	for _, e := range d.finished[node.Name] {
		// This also catches a write that a deposed leader had sent, and that landed after the undo,
		// and a newcomer that has inherited a Node which was drained and kept.
		if !marks.Undone(node, e.ID()) && !d.retired(node) && e.Result != cked.Failed {
			d.tend(node, op.UndoNode(node, e.ID(), d.keepDeclaredCordon(node)), "")
			return true
		}
	}
	return d.tendStray(node)
}

// tendStray sees to the marks of an entry that this state lacks, as after an old backup has been
// restored. Nothing says that such a node is fit for pods, so they stay until someone disowns them.
func (d *decision) tendStray(node *corev1.Node) bool {
	if _, marked := node.Annotations[marks.AddedAnnotation]; !marked || d.byNode[node.Name] != nil || d.cordoner(node) != nil || !d.roster.Manages(node) {
		return false
	}
	id, owned := node.Annotations[marks.EntryAnnotation]
	if !owned {
		d.tend(node, op.UndoNode(node, cked.EntryID{}, d.keepDeclaredCordon(node)), "")
		return true
	}
	if !slices.ContainsFunc(d.finished[node.Name], func(e *cked.Entry) bool { return marks.BelongTo(node, e.ID()) }) {
		d.notice(state.StrayMarks, node.Name, fmt.Sprintf("it bears the marks of %s, which is no entry of this node; add it again, "+
			"or have them undone with `kubectl annotate node %s %s-`", phrase.Clip(id), node.Name, marks.EntryAnnotation))
	}
	return false
}

func (d *decision) tend(node *corev1.Node, operator cked.Operator, info string) {
	d.noticeIf(state.Failing, node.Name, d.start(work.Task{Lane: work.Lane{Node: node.Name}, Operator: operator, Info: info}))
}

// subject returns what bears on a Node's attributes, and whether they are to be kept up at all.
func (d *decision) subject(node *corev1.Node) (declare.Subject, bool) {
	e := d.byNode[node.Name]
	_, marked := node.Annotations[marks.EntryAnnotation]
	s := declare.Subject{Listed: d.roster.Listed[node.Name], Provided: d.provided(node), Leaving: marked || e != nil && e.Status != cked.Held}
	// It has left the list, or the list has lost track of it, but it stays: so must what was declared for it.
	s.Keep = s.Listed == nil && len(d.State.Cluster.Nodes) > 0 && (e != nil || d.settledBefore(node, func(*cked.Entry) bool { return true }))
	_, hasHostname := node.Labels[corev1.LabelHostname]
	switch doubt, doubtful := d.roster.Doubtful[node.Name]; {
	case doubtful:
		d.notice(state.Doubtful, node.Name, doubt)
	case s.Listed != nil && !hasHostname:
		d.notice(state.Awaited, node.Name, "it has registered, but has no "+corev1.LabelHostname+" label yet")
	case s.Listed != nil && s.Listed.ControlPlane && d.State.Sabakan.WritesCluster && !cked.HasAPIServerRole(node):
		// The list follows the role label here, and has yet to see that it is gone.
	case s.Listed == nil && len(d.State.Cluster.Nodes) > 0 && (s.Leaving || e != nil && e.HeldFor != cked.ReasonNeverListed):
		// Its attributes left the file with it. Taking them away now would move pods before the drain.
	default:
		return s, node.DeletionTimestamp == nil
	}
	return s, false
}

func (d *decision) applyAttributes(node *corev1.Node) {
	u := d.attributeUpdate(node)
	unprotected := map[types.UID]*live.Pod{}
	for _, impact := range u.taints {
		if impact.withheld() {
			d.Focus.Nodes[node.Name], d.Focus.Draining = true, true
			d.notice(state.TaintWithheld, node.Name, impact.summary())
		}
		for _, pod := range impact.unprotected {
			unprotected[pod.UID] = pod
		}
	}
	if u.declared == nil {
		return
	}
	d.updating = true
	if e := d.byNode[node.Name]; e == nil || !e.decided {
		d.tend(node, op.UpdateNode(node, u.apply, unprotected), phrase.Clip(strings.Join(declare.Changes(node, u.declared), ", ")))
	}
}

// attributeUpdate makes a Node as declared, short of the NoExecute taints that are withheld.
type attributeUpdate struct {
	apply func(*corev1.Node)
	// declared is the Node as apply leaves it. It is nil if only withheld taints are missing.
	declared *corev1.Node
	// taints are the NoExecute taints that the Node lacks, withheld or not.
	taints []taintImpact
}

// attributeUpdate returns the zero value for a Node that needs none.
func (d *decision) attributeUpdate(node *corev1.Node) attributeUpdate {
	subject, ok := d.subject(node)
	if !ok {
		return attributeUpdate{}
	}
	if d.Memo.hasConverged(node, subject) {
		d.rest(node)
		return attributeUpdate{}
	}
	declaration := d.declaration
	u := attributeUpdate{apply: func(n *corev1.Node) { declaration.Apply(n, subject) }, declared: live.Editable(node)}
	if u.apply(u.declared); declare.Same(node, u.declared) {
		d.Memo.converged[node] = subject
		return attributeUpdate{}
	}
	for _, taint := range declare.Evicting(node, u.declared) {
		impact := d.impactOf(node, taint)
		if u.taints = append(u.taints, impact); impact.withheld() {
			subject.Withheld = append(subject.Withheld, taint)
		}
	}
	if subject.Withheld != nil {
		u.declared = live.Editable(node)
		if u.apply(u.declared); declare.Same(node, u.declared) {
			u.declared = nil
		}
	}
	return u
}
