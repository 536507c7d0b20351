// Package roster works out which Nodes a node list names, and how many may leave it unapproved.
package roster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// Roster is a cluster's node list, matched with the live Nodes.
type Roster struct {
	*Finder
	// Managed are the Nodes that node_selector selects, sorted by name.
	Managed []*corev1.Node
	// Listed gives the listed node that surely names a Node, by the Node's name.
	Listed map[string]*cked.Node
	// Doubtful says why a Node may or may not be listed, by its name.
	Doubtful map[string]string
	// Absent are the listed nodes that no Node resembles.
	Absent []*cked.Node
	// Unlisted names the managed Nodes that a node list leaves out. It is empty if there is no list.
	Unlisted []string

	selector labels.Selector
	// matched are all the Nodes, as they were when last looked at.
	matched []*corev1.Node
}

// New matches a valid cluster with a view.
func New(view *live.View, c *cked.Cluster) *Roster {
	r := &Roster{Finder: NewFinder(view), Listed: make(map[string]*cked.Node, len(c.Nodes)), Doubtful: map[string]string{}}
	var err error
	if r.selector, err = labels.Parse(c.NodeSelector); err != nil {
		r.selector = labels.Nothing()
	}
	for _, node := range view.AllNodes() {
		if r.Manages(node) {
			r.Managed = append(r.Managed, node)
		}
	}
	twice := map[string]bool{}
	for i := range c.Nodes {
		listed := &c.Nodes[i]
		name := state.ListingOf(listed)
		sure, maybe := r.match(name)
		switch {
		case sure != nil && r.Listed[sure.Name] != nil:
			twice[sure.Name] = true
			r.Doubtful[sure.Name] = fmt.Sprintf("both %s and %s in the node list name it; drop one", state.ListingOf(r.Listed[sure.Name]), name)
		case sure != nil:
			r.Listed[sure.Name] = listed
		case len(maybe) == 0:
			r.Absent = append(r.Absent, listed)
		}
		for _, node := range maybe {
			r.Doubtful[node.Name] = fmt.Sprintf("%s in the node list may or may not be this Node; list it as hostname: %s", name, node.Name)
		}
	}
	r.doubtAddressless()
	for name := range r.Doubtful {
		if twice[name] {
			delete(r.Listed, name)
		} else if r.Listed[name] != nil {
			delete(r.Doubtful, name)
		}
	}
	for _, node := range r.Managed {
		if len(c.Nodes) > 0 && r.Listed[node.Name] == nil {
			r.Unlisted = append(r.Unlisted, node.Name)
		}
	}
	r.matched = slices.Clone(view.AllNodes())
	return r
}

// Follow brings the roster up to date with a view in which its Nodes still go by the same names.
// If they do not, it returns false, and the roster is of no more use.
func (r *Roster) Follow(view *live.View) bool {
	nodes := view.AllNodes()
	if view != r.view || len(nodes) != len(r.matched) {
		return false
	}
	for i, node := range nodes {
		old := r.matched[i]
		if old == node {
			continue
		}
		if old.Name != node.Name || old.Labels[corev1.LabelHostname] != node.Labels[corev1.LabelHostname] ||
			!slices.Equal(old.Status.Addresses, node.Status.Addresses) || r.Manages(old) != r.Manages(node) {
			return false
		}
		if at := slices.Index(r.Managed, old); at >= 0 {
			r.Managed[at] = node
		}
		r.matched[i], r.Finder = node, NewFinder(view)
	}
	return true
}

// doubtAddressless allows for a Node that registers before a cloud controller has given it its addresses.
func (r *Roster) doubtAddressless() {
	i := slices.IndexFunc(r.Absent, func(listed *cked.Node) bool { return listed.Hostname == "" })
	for _, node := range r.Managed {
		if i >= 0 && !slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type != corev1.NodeHostName }) {
			r.Doubtful[node.Name] = cmp.Or(r.Doubtful[node.Name], "it has no address yet, and may be "+r.Absent[i].Address+" of the node list")
		}
	}
}

// Manages reports whether node_selector selects a Node.
func (r *Roster) Manages(node *corev1.Node) bool { return r.selector.Matches(labels.Set(node.Labels)) }

// GuardMass holds every unapproved entry of a new batch if, with those that are open or under an
// hour old, more nodes would go unapproved than approve_above lets.
func (r *Roster) GuardMass(st *state.State, batch []*cked.Entry, now time.Time) {
	unapproved := func(e *cked.Entry) bool { return e.Queue == cked.Decommissions && !e.Approved && e.HeldFor == "" }
	var fresh []*cked.Entry
	for _, e := range batch {
		if unapproved(e) {
			fresh = append(fresh, e)
		}
	}
	count := len(fresh)
	for _, e := range st.Entries {
		if unapproved(e) && (!e.Status.Finished() || now.Sub(e.RequestedAt) < time.Hour) {
			count++
		}
	}
	limit := st.Cluster.Decommission.ApproveAbove
	if count <= limit.Of(r.Size()) {
		return
	}
	for _, e := range fresh {
		e.Hold(cked.ReasonMassRemoval, cked.Event{At: now, Message: fmt.Sprintf(
			"%d of %d nodes would be retired with no approval, and approve_above is %s", count, r.Size(), limit)})
	}
}
