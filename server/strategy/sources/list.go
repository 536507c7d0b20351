package sources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/server/strategy/round"
)

// nodeList wants entries for the Nodes that the node list leaves out, and withdraws those that it
// names again.
func nodeList(r *round.Round) (w wants) {
	var listings []state.Listing
	nodes, changed := r.State.Cluster.Nodes, len(r.State.Cluster.Nodes) != len(r.State.Listed)
	for i := 0; i < len(nodes) && !changed; i++ {
		changed = state.ListingOf(&nodes[i]) != r.State.Listed[i]
	}
	imported := slices.ContainsFunc(r.State.Listed, func(l state.Listing) bool { return l.Imported })
	var wasListed map[string]bool
	if changed {
		wasListed, listings = r.Roster.Named(r.State.Listed), make([]state.Listing, len(nodes))
		for i := range nodes {
			listings[i] = state.ListingOf(&nodes[i])
		}
	}
	for _, e := range r.Open {
		if why := listedAfterAll(r, e); why != "" {
			w.withdraw = append(w.withdraw, withdrawal{e, why})
		}
	}
	settled := w.forgetListed(r, listings, changed)
	unlisted := r.Roster.Unlisted
	if r.State.Sabakan.WritesCluster {
		unlisted = nil
	}
	for _, name := range unlisted {
		node := r.View.Node(name)
		if open := openRetirement(r, name); open != nil {
			// Whether it needs an entry of its own shows only once that one is out of the way.
			ending := open.Status == cked.Cancelling || !open.Machine.Runs(node)
			settled = settled && (!wasListed[name] && !imported || !ending)
		} else if e := entryOfUnlisted(r, node, wasListed[name]); e != nil {
			if imported && e.Status != cked.Held {
				e.Hold(cked.ReasonRestored, cked.Event{At: r.Now, Message: "the node list came from a backup, and a later one may have had this node; list it to keep it"})
			}
			w.create = append(w.create, e)
		}
	}
	if changed && settled {
		w.listed = &listings
	}
	return w
}

// entryOfUnlisted returns the entry that a managed Node gets for not being in the list, or nil.
func entryOfUnlisted(r *round.Round, node *corev1.Node, dropped bool) *cked.Entry {
	doubt, doubtful := r.Roster.Doubtful[node.Name]
	dropped = dropped && !doubtful
	// A cancel stands until its cause changes, as being dropped does for a request.
	if Settled(r, node, func(past *cked.Entry) bool { return !dropped || past.Source == cked.FromCluster }) {
		return nil
	}
	why := "it is not in the node list, and never was"
	if dropped {
		why = "it was dropped from the node list"
	} else if r.Settings.Unlisted == cked.UnlistedIgnore {
		return nil
	}
	e := cked.NewEntry(0, node, cked.FromCluster, cked.Event{At: r.Now, Message: why})
	e.NeverListed = !dropped
	if doubtful {
		e.Timeline[0].Message = "it is not surely in the node list"
		e.Hold(cked.ReasonNeverListed, cked.Event{At: r.Now, Message: doubt})
	} else if !dropped && r.Settings.Unlisted == cked.UnlistedHold {
		e.Hold(cked.ReasonNeverListed, cked.Event{At: r.Now, Message: why + "; list it to keep it"})
	}
	return e
}

// listedAfterAll returns why one of the list's own entries has lost its cause, or nothing.
func listedAfterAll(r *round.Round, e *round.Entry) string {
	if !withdrawable(e, cked.FromCluster) {
		return ""
	}
	switch _, doubtful := r.Roster.Doubtful[e.Node]; {
	case r.Roster.Listed[e.Node] != nil:
		return "it is in the node list"
	case len(r.State.Cluster.Nodes) == 0:
		return "there is no node list any more"
	case e.Status == cked.Held && r.State.Sabakan.WritesCluster:
		return "sabakan writes the node list"
	case !r.Roster.Manages(e.Live):
		return "node_selector leaves it out"
	case doubtful && !e.Approved && e.Status != cked.Held:
		return "it may be in the node list after all"
	case e.NeverListed && !e.Approved && r.Settings.Unlisted == cked.UnlistedIgnore:
		return "unlisted nodes are ignored"
	case e.NeverListed && !e.Approved && r.Settings.Unlisted == cked.UnlistedHold && e.Status != cked.Held:
		return "unlisted nodes need approval now"
	}
	return ""
}

// forgetListed lets a fresh listing override a retirement, and any listing a cancel of the list's
// own entry. It reports whether no open entry has to be told of its listing first.
func (w *wants) forgetListed(r *round.Round, listings []state.Listing, changed bool) bool {
	fresh := map[string]bool{}
	if changed {
		old := r.State.WasListed()
		for _, l := range listings {
			fresh[l.String()] = fresh[l.String()] || !old[l]
		}
	}
	relisted := func(e *cked.Entry) bool {
		return changed && slices.ContainsFunc(roster.Names(e), func(name string) bool { return fresh[name] })
	}
	for _, e := range r.State.Entries {
		cancelled := e.Source == cked.FromCluster && cancelStands(e) && r.Roster.Listed[e.Node] != nil
		if cancelled || e.Retired() && relisted(e) {
			w.forget = append(w.forget, forgetting{e, "it is in the node list"})
		}
	}
	all := true
	for _, e := range r.Open {
		switch {
		case e.Status != cked.Removing:
		case e.Forgotten:
			w.notice(state.TooLate, e.Node, "it is listed again, but its removal cannot be stopped; it may rejoin afterwards")
		case relisted(e.Entry):
			w.apply, all = append(w.apply, application{e, round.Update(e, func(next *cked.Entry) { next.Forgotten = true })}), false
		}
	}
	return all
}
