package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// look is the one word that sums up a node or an entry. It is also the class that colours it.
type look string

const (
	attention   look = "needs-action"
	draining    look = "draining"
	maintenance look = "maintenance"
	queued      look = "queued"
	held        look = "held"
	retired     look = "retired"
	notReady    look = "not-ready"
	cordoned    look = "cordoned"
	unmanaged   look = "unmanaged"
	ready       look = "ready"
	// done and failed are outcomes, which no node has.
	done   look = "done"
	failed look = "failed"
	// past is an entry that no longer bears on a node, or a name that no Node has.
	past look = "past"
)

// looks are in order of precedence.
var looks = []look{attention, draining, maintenance, queued, held, retired, notReady, cordoned, unmanaged, ready, past}

func (l look) rank() int { return slices.Index(looks, l) }

func (l look) Label() string {
	// Nodes of most other looks are Ready too.
	if l == ready {
		return "in service"
	}
	return strings.ReplaceAll(string(l), "-", " ")
}

// node is a name that a Node or an entry has.
type node struct {
	Name, Zone string
	Look       look
	// Object is nil if no Node has the name.
	Object *corev1.Node
	// Entries are ordered newest first.
	Entries []*entry
}

func (n *node) Ready() bool { return n.Object != nil && live.Ready(n.Object) }

// AlsoDown reports whether the Node is not Ready, and has the look of its entry.
func (n *node) AlsoDown() bool { return n.Object != nil && n.Look != notReady && !live.Ready(n.Object) }

// has reports whether the node counts under a look. Every node counts under the empty one.
func (n *node) has(l look) bool { return l == "" || n.Look == l || l == notReady && n.AlsoDown() }

func (n *node) ControlPlane() bool { return n.Object != nil && cked.IsControlPlane(n.Object) }

func nodesOf(s snapshot) (all []*node, byName map[string]*node) {
	byName = make(map[string]*node, len(s.nodes))
	// The selector was checked when the cluster was read.
	managed, _ := labels.Parse(s.state.Cluster.NodeSelector)
	for _, object := range s.nodes {
		n := &node{Name: object.Name, Zone: object.Labels[s.state.Cluster.Decommission.ZoneLabel], Look: ready, Object: object}
		switch {
		case !live.Ready(object):
			n.Look = notReady
		case object.Spec.Unschedulable:
			n.Look = cordoned
		case !managed.Matches(labels.Set(object.Labels)):
			n.Look = unmanaged
		}
		all, byName[n.Name] = append(all, n), n
	}
	for _, stored := range s.state.Entries {
		n := byName[stored.Node]
		if n == nil {
			n = &node{Name: stored.Node, Look: past}
			all, byName[n.Name] = append(all, n), n
		}
		e := entryOf(stored, s.state, n.Object)
		if n.Entries = append(n.Entries, e); e.Look.rank() < n.Look.rank() {
			n.Look = e.Look
		}
	}
	for _, n := range all {
		slices.SortStableFunc(n.Entries, func(a, b *entry) int { return b.RequestedAt.Compare(a.RequestedAt) })
	}
	return all, byName
}

// maxNamed is the most nodes that are shown with their names. More are shown as squares.
const maxNamed = 48

type fleet struct {
	Legend []legendItem
	Zones  []zone
	Shown  int
}

type legendItem struct {
	Look  look
	Count int
}

type zone struct {
	Name  string
	Nodes []*node
}

// fleetOf groups the Nodes that have a look, or all if it is empty. The legend counts the others too.
func fleetOf(nodes []*node, only look) (f fleet) {
	counts, zones := map[look]int{}, map[string][]*node{}
	for _, n := range nodes {
		if n.Object == nil {
			continue
		}
		counts[n.Look]++
		if n.AlsoDown() {
			counts[notReady]++
		}
		if n.has(only) {
			zones[n.Zone] = append(zones[n.Zone], n)
			f.Shown++
		}
	}
	for _, l := range slices.Backward(looks) {
		if counts[l] > 0 || l == only {
			f.Legend = append(f.Legend, legendItem{l, counts[l]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		f.Zones = append(f.Zones, zone{cmp.Or(name, "no zone"), zones[name]})
	}
	return f
}

// Scale is the class that sizes the nodes.
func (f fleet) Scale() string {
	switch {
	case f.Shown <= maxNamed:
		return "named"
	case f.Shown <= 1000:
		return "squares"
	}
	return "squares dense"
}
