package strategy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
)

// followList makes entries for the Nodes that the node list leaves out, and withdraws those that
// it names again.
func (d *decision) followList() {
	// An unreadable list is no reason to retire a node, nor to stop retiring one.
	if d.State.Halt() != nil {
		return
	}
	listings := make([]state.Listing, len(d.State.Cluster.Nodes))
	for i := range listings {
		listings[i] = state.ListingOf(&d.State.Cluster.Nodes[i])
	}
	changed := !slices.Equal(listings, d.State.Listed)
	imported := slices.ContainsFunc(d.State.Listed, func(l state.Listing) bool { return l.Imported })
	var wasListed map[string]bool
	if changed {
		wasListed = d.roster.Named(d.State.Listed)
	}

	d.withdraw()
	settled := d.forgetListed(listings, changed)
	var batch []*cked.Entry
	for _, name := range d.roster.Unlisted {
		if d.State.Sabakan.WritesCluster {
			break
		}
		node := d.View.Node(name)
		if open := d.openDecommission(node.Name); open != nil {
			// Whether it needs an entry of its own shows only once that one is out of the way.
			ending := open.Status == cked.Cancelling || !open.Machine.Runs(node)
			settled = settled && (!wasListed[node.Name] && !imported || !ending)
		} else if e := d.unlisted(node, wasListed[node.Name], d.nextIndex(batch)); e != nil {
			if imported && e.Status != cked.Held {
				e.Hold(cked.ReasonRestored, cked.Event{At: d.now, Message: "the node list came from a backup, and a later one may have had this node; list it to keep it"})
			}
			batch = append(batch, e)
		}
	}
	d.create(batch)
	// The old list is kept until all that follows from its change has been stored.
	if changed && settled && len(d.Entries) == 0 {
		d.Listed = &listings
	}
}

func (d *decision) openDecommission(node string) *entry {
	if e := d.byNode[node]; e == nil || e.Queue == cked.Decommissions {
		return e
	}
	if i := slices.IndexFunc(d.open, func(e *entry) bool { return e.Node == node && e.Queue == cked.Decommissions }); i >= 0 {
		return d.open[i]
	}
	return nil
}

// nextIndex returns the index for a decommission to be added to a batch.
func (d *decision) nextIndex(batch []*cked.Entry) int64 {
	return d.State.NextIndex[cked.Decommissions] + int64(len(batch))
}

// create stores a batch of new entries as one request, held if it is too large to be believed.
// A second source's batch is left to the next decision, whose mass guard counts the first.
func (d *decision) create(batch []*cked.Entry) {
	if len(batch) == 0 || d.created {
		return
	}
	d.roster.Guard(d.State, batch, d.now)
	for _, e := range batch {
		e.Request = batch[0].Index
		d.add(&entry{Entry: e, node: d.View.Node(e.Node), decided: true})
	}
	d.Entries = append(d.Entries, batch...)
	d.created = true
}

// unlisted returns the entry that a managed Node gets for not being in the list, or nil.
func (d *decision) unlisted(node *corev1.Node, dropped bool, index int64) *cked.Entry {
	doubt, doubtful := d.roster.Doubtful[node.Name]
	dropped = dropped && !doubtful
	// A cancel stands until its cause changes, as being dropped does for a request.
	if d.settledBefore(node, func(past *cked.Entry) bool { return !dropped || past.Source == cked.FromCluster }) {
		return nil
	}
	why := "it is not in the node list, and never was"
	if dropped {
		why = "it was dropped from the node list"
	} else if d.settings.Unlisted == cked.UnlistedIgnore {
		return nil
	}
	e := cked.NewEntry(index, node, cked.FromCluster, cked.Event{At: d.now, Message: why})
	if e.NeverListed = !dropped; doubtful {
		e.Timeline[0].Message = "it is not surely in the node list"
		e.Hold(cked.ReasonNeverListed, cked.Event{At: d.now, Message: doubt})
	} else if !dropped && d.settings.Unlisted == cked.UnlistedHold {
		e.Hold(cked.ReasonNeverListed, cked.Event{At: d.now, Message: why + "; list it to keep it"})
	}
	return e
}

// withdraw cancels the list's own entries whose cause has gone.
func (d *decision) withdraw() {
	for _, e := range d.open {
		if e.Source != cked.FromCluster || !e.Status.Cancellable() || !e.Machine.Is(e.node) {
			continue
		}
		why := ""
		switch _, doubtful := d.roster.Doubtful[e.Node]; {
		case d.roster.Listed[e.Node] != nil:
			why = "it is in the node list"
		case len(d.State.Cluster.Nodes) == 0:
			why = "there is no node list any more"
		case e.Status == cked.Held && d.State.Sabakan.WritesCluster:
			why = "sabakan writes the node list"
		case !d.roster.Manages(e.node):
			why = "node_selector leaves it out"
		case doubtful && !e.Approved && e.Status != cked.Held:
			why = "it may be in the node list after all"
		case e.NeverListed && !e.Approved && d.settings.Unlisted == cked.UnlistedIgnore:
			why = "unlisted nodes are ignored"
		case e.NeverListed && !e.Approved && d.settings.Unlisted == cked.UnlistedHold && e.Status != cked.Held:
			why = "unlisted nodes need approval now"
		default:
			continue
		}
		d.recall(e, why)
	}
}

// recall cancels an entry on behalf of its source, which may later ask for the node again. It
// does not wait for a task to end: the task's next write fails instead.
func (d *decision) recall(e *entry, why string) {
	e.Entry, e.decided = e.Clone(), true
	e.Cancel(cked.Event{At: d.now, Message: why})
	e.Forgotten = true
	d.Entries = append(d.Entries, e.Entry)
}

// forgetListed lets a fresh listing override a retirement, and any listing a cancel of the list's
// own entry. It reports whether it has seen to them all.
func (d *decision) forgetListed(listings []state.Listing, changed bool) bool {
	fresh := map[string]bool{}
	if changed {
		old := d.State.WasListed()
		for _, l := range listings {
			fresh[l.String()] = fresh[l.String()] || !old[l]
		}
	}
	relisted := func(e *cked.Entry) bool {
		return changed && slices.ContainsFunc(roster.Names(e), func(name string) bool { return fresh[name] })
	}
	for _, e := range d.State.Entries {
		cancelled := e.Status == cked.Cancelled && e.Source == cked.FromCluster && !e.Forgotten && d.roster.Listed[e.Node] != nil
		if cancelled || e.Retired() && relisted(e) {
			d.forget(e, "it is in the node list")
		}
	}
	all := true
	for _, e := range d.open {
		if e.Status == cked.Removing && !e.Forgotten && relisted(e.Entry) {
			d.update(e, func(next *cked.Entry) { next.Forgotten = true })
			all = false
		}
		if e.Status == cked.Removing && e.Forgotten {
			d.notice(state.TooLate, e.Node, "it is listed again, but its removal cannot be stopped; it may rejoin afterwards")
		}
	}
	return all
}
