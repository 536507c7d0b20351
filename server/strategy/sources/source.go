// Package sources makes entries on behalf of the node list, the inventories, the rollouts and the triggers. A source says what
// it wants, and one shared piece makes, withdraws and remembers the entries.
package sources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/server/strategy/round"
)

// A source looks at a round, and changes nothing in it.
type source func(*round.Round) wants

// wants is what a source asks for.
type wants struct {
	// create are new entries of one queue, which get their indexes and their guard later.
	create []*cked.Entry
	// withdraw are open entries whose cause has gone. The source may later ask for their nodes again.
	withdraw []withdrawal
	// forget are finished entries that are to have no more bearing on their machines.
	forget []forgetting
	// amend are stored entries as they are to be, even if a task is running for them.
	amend []*cked.Entry
	// apply holds other changes to open entries, and notices.
	apply []application
	// listed is the node list, to be stored once all that follows from its change has been.
	listed *[]state.Listing
	// causes are those of the nodes for which the triggers have something new to remember.
	causes map[string]state.Causes
	// rollout is the source itself, if it is a stored one that has changed.
	rollout *cked.Rollout
}

type withdrawal struct {
	entry *round.Entry
	why   string
}

type forgetting struct {
	entry *cked.Entry
	why   string
}

type application struct {
	entry   *round.Entry
	outcome round.Outcome
}

func (w *wants) notice(kind state.NoticeKind, node, message string) {
	w.ask(round.Notice(kind, node, message))
}

// ask is for what concerns no entry, such as a wake-up.
func (w *wants) ask(out round.Outcome) { w.apply = append(w.apply, application{nil, out}) }

// Follow lets every source make and withdraw its entries.
func Follow(r *round.Round) {
	follow(r, append([]source{nodeList, sabakanMachines, providerInstances, nodeRequests, autoRepair}, append(rolloutSources(r), triggers)...)...)
}

// FollowList is Follow for the node list alone.
func FollowList(r *round.Round) { follow(r, nodeList) }

func follow(r *round.Round, all ...source) {
	// An unreadable value is no reason to take out a node, nor to stop doing so.
	if r.State.Halt() != nil {
		return
	}
	created := map[cked.Queue]bool{}
	for _, ask := range all {
		w := ask(r)
		for _, it := range w.withdraw {
			withdraw(r, it.entry, it.why)
		}
		for _, it := range w.forget {
			forget(r, it.entry, it.why)
		}
		for _, next := range w.amend {
			amend(r, next)
		}
		for _, it := range w.apply {
			r.Apply(it.entry, it.outcome)
		}
		// A second source's batch is left to the next round, whose mass guard counts the first.
		if len(w.create) > 0 && !created[w.create[0].Queue] {
			created[w.create[0].Queue] = true
			create(r, w.create)
		}
		if w.causes != nil {
			r.Change().Causes = w.causes
		}
		if w.rollout != nil {
			r.Change().Rollouts = append(r.Change().Rollouts, w.rollout)
		}
		if change := r.Change(); w.listed != nil && len(change.Entries) == 0 {
			change.Listed = w.listed
		}
	}
}

// create stores new entries as one request, held if it is too large to be believed.
func create(r *round.Round, batch []*cked.Entry) {
	first := r.State.NextIndex[batch[0].Queue]
	for i, e := range batch {
		e.Index, e.Request = first+int64(i), first
	}
	r.Roster.Guard(r.State, batch, r.Now)
	for _, e := range batch {
		r.Create(e)
	}
}

func withdraw(r *round.Round, e *round.Entry, why string) {
	next := e.Clone()
	next.Cancel(cked.Event{At: r.Now, Message: why})
	next.Forgotten = true
	r.Replace(e, next)
}

func amend(r *round.Round, next *cked.Entry) {
	i := slices.IndexFunc(r.Open, func(e *round.Entry) bool { return e.ID() == next.ID() })
	switch {
	case r.Changing(next):
	case i >= 0:
		r.Replace(r.Open[i], next)
	default:
		r.Store(next)
	}
}

func forget(r *round.Round, e *cked.Entry, why string) {
	if r.Changing(e) {
		return
	}
	next := e.Clone()
	next.Forgotten = true
	next.Note(r.Event(cked.EventForgotten, why))
	r.Store(next)
}

// withdrawable reports whether an open entry is a source's own, and can still be taken back.
func withdrawable(e *round.Entry, source cked.Source) bool {
	return e.Source == source && !e.Policy.Returns && !e.Decided && e.Status.Cancellable() && e.Bound()
}

// openRetirement returns the open entry that takes a node out for good, or nil.
func openRetirement(r *round.Round, node string) *round.Entry {
	if e := r.Owner(node); e == nil || !e.Policy.Returns {
		return e
	}
	if i := slices.IndexFunc(r.Open, func(e *round.Entry) bool { return e.Node == node && !e.Policy.Returns }); i >= 0 {
		return r.Open[i]
	}
	return nil
}

// Settled reports whether a Node's machine has been retired, or had a decommission cancelled that
// stands against a new one.
func Settled(r *round.Round, node *corev1.Node, stands func(cancelled *cked.Entry) bool) bool {
	return slices.ContainsFunc(r.Finished(node.Name), func(past *cked.Entry) bool {
		return past.Machine.Runs(node) && (past.Retired() || cancelStands(past) && stands(past))
	})
}

// cancelStands reports whether an entry is a cancelled decommission that is still remembered.
func cancelStands(e *cked.Entry) bool {
	return e.Queue == cked.Decommissions && e.Status == cked.Cancelled && !e.Forgotten
}
