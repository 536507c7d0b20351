// Package attributes does what Nodes need apart from their open entries: it keeps their labels,
// annotations and taints as declared, and sees to the marks that finished entries leave.
package attributes

import (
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
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
	"github.com/cked/cked/server/strategy/sources"
)

// Reconciler tends the Nodes in one round.
type Reconciler struct {
	r       *round.Round
	drainer *drain.Drainer
	cache   *Cache
}

// New returns the reconciler of a round.
func New(r *round.Round, drainer *drain.Drainer, cache *Cache) *Reconciler {
	cache.renew(r)
	return &Reconciler{r, drainer, cache}
}

// Reconcile tends every Node, and reports whether some are not as declared yet.
func (a *Reconciler) Reconcile() (updating bool) {
	r := a.r
	for i, node := range r.View.AllNodes() {
		if a.cache.isIdle(i, node) && !r.HasEntry(node) {
			continue
		}
		if !r.Scope.Has(node.Name) {
			a.stampOutOfScope(node)
			continue
		}
		a.expireEvacuation(node)
		if e := r.Owner(node.Name); e == nil || !r.Marking(e) {
			if changing := a.tendMarks(node); changing {
				continue
			}
		}
		if r.Scope != nil || !r.State.Declared || r.State.Halt() != nil || !r.Roster.Manages(node) || r.OtherOwner(node) != nil {
			a.noteIdle(node)
			continue
		}
		differs := a.apply(node)
		updating = updating || differs
	}
	a.noticeAbsent()
	return updating
}

func (a *Reconciler) notice(kind state.NoticeKind, node, message string) {
	a.r.Apply(nil, round.Notice(kind, node, message))
}

// noticeAbsent reports the listed nodes that are still to register.
func (a *Reconciler) noticeAbsent() {
	if len(a.r.Roster.Absent) == 0 {
		return
	}
	retired := map[string]bool{}
	for _, e := range a.r.State.Entries {
		if e.Retired() {
			for _, name := range roster.Names(e) {
				retired[name] = true
			}
		}
	}
	for _, listed := range a.r.Roster.Absent {
		if name := state.ListingOf(listed).String(); !retired[name] {
			a.notice(state.Awaited, name, "it is listed, but has not registered")
		}
	}
}

func (a *Reconciler) run(node *corev1.Node, operator cked.Operator, info string) {
	a.r.Apply(nil, a.r.Ledger.Start(work.Task{Lane: work.Lane{Node: node.Name}, Operator: operator, Info: info}).AsNotices(node.Name))
}

// subject returns what bears on a Node's attributes, and whether they are to be kept up at all.
func (a *Reconciler) subject(node *corev1.Node) (declare.Subject, bool) {
	r, e := a.r, a.r.Owner(node.Name)
	_, marked := node.Annotations[marks.EntryAnnotation]
	s := declare.Subject{Listed: r.Roster.Listed[node.Name], Leaving: marked || e != nil && e.Status != cked.Held}
	if r.State.Cluster.Provider != nil {
		s.Provided = r.State.Provided[node.Spec.ProviderID]
	}
	unlisted := s.Listed == nil && len(r.State.Cluster.Nodes) > 0
	// It has left the list, or the list has lost track of it, but it stays: so must what was declared for it.
	s.Keep = unlisted && (e != nil || sources.Settled(r, node, func(*cked.Entry) bool { return true }))
	_, hasHostname := node.Labels[corev1.LabelHostname]
	switch doubt, doubtful := r.Roster.Doubtful[node.Name]; {
	case doubtful:
		a.notice(state.Doubtful, node.Name, doubt)
	case s.Listed != nil && !hasHostname:
		a.notice(state.Awaited, node.Name, "it has registered, but has no "+corev1.LabelHostname+" label yet")
	case s.Listed != nil && s.Listed.ControlPlane && r.State.Sabakan.WritesCluster && !cked.HasAPIServerRole(node):
		// The list follows the role label here, and has yet to see that it is gone.
	case unlisted && (s.Leaving || e != nil && e.HeldFor != cked.ReasonNeverListed):
		// Its attributes left the file with it. Taking them away now would move pods before the drain.
	default:
		return s, node.DeletionTimestamp == nil
	}
	return s, false
}

// apply makes a Node as declared, and reports whether it differs.
func (a *Reconciler) apply(node *corev1.Node) bool {
	u := a.update(node, true)
	unprotected := map[types.UID]*live.Pod{}
	for _, impact := range u.taints {
		switch owner := a.r.Owner(node.Name); {
		case impact.withheld():
			a.r.WatchNode(node.Name)
			a.notice(state.TaintWithheld, node.Name, impact.summary())
		case len(impact.paced) > 0:
			a.r.WatchNode(node.Name)
			// The stand-in goes on first. A node that is being drained is left to that drain.
			if u.declared == nil && (owner == nil || owner.Attempt == nil) {
				a.evacuate(node, impact)
			}
		}
		for _, pod := range impact.unprotected {
			unprotected[pod.UID] = pod
		}
	}
	if e := a.r.Owner(node.Name); u.declared != nil && (e == nil || !e.Decided) {
		a.run(node, op.UpdateNode(node, u.apply, unprotected), phrase.Clip(strings.Join(declare.Changes(node, u.declared), ", ")))
	}
	return u.declared != nil
}

// update makes a Node as declared, short of the NoExecute taints that are withheld.
type update struct {
	apply func(*corev1.Node)
	// declared is the Node as apply leaves it. It is nil if only withheld taints are missing.
	declared *corev1.Node
	// taints are the NoExecute taints that the Node lacks, withheld or not.
	taints []taintImpact
}

// update returns the zero value for a Node that needs none. paced says whether a taint also waits
// for the pods that are evicted first.
func (a *Reconciler) update(node *corev1.Node, paced bool) update {
	subject, ok := a.subject(node)
	if !ok {
		return update{}
	}
	if a.cache.hasConverged(node, subject, a.r.State.Cluster) {
		a.noteIdle(node)
		return update{}
	}
	declaration := a.r.Declaration
	u := update{apply: func(n *corev1.Node) { declaration.Apply(n, subject) }, declared: live.Editable(node)}
	u.apply(u.declared)
	if declare.Same(node, u.declared) {
		a.cache.converged[node] = subject
		return update{}
	}
	for _, taint := range declare.Evicting(node, u.declared) {
		impact := a.impactOf(node, taint)
		u.taints = append(u.taints, impact)
		if impact.withheld() || paced && len(impact.paced) > 0 {
			subject.Withheld = append(subject.Withheld, taint)
		}
	}
	if subject.Withheld != nil {
		u.declared = live.Editable(node)
		u.apply(u.declared)
		if declare.Same(node, u.declared) {
			u.declared = nil
		}
	}
	return u
}
