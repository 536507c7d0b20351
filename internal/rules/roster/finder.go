package roster

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// Finder finds Nodes by the names that people and files give them.
type Finder struct {
	view *live.View
	// Both are built on first use, as most names are simply those of Nodes.
	byAddress, byShortName map[string][]*corev1.Node
}

// NewFinder returns a Finder that is good until the view changes.
func NewFinder(view *live.View) *Finder { return &Finder{view: view} }

// Find returns the Node of this name, or else those that have this address or host name.
func (f *Finder) Find(word string) []*corev1.Node {
	word = canonical(word)
	if node := f.view.Node(word); node != nil {
		return []*corev1.Node{node}
	}
	f.index()
	return f.byAddress[word]
}

// match returns the one Node that a listing names, or else those that it might.
func (f *Finder) match(l state.Listing) (sure *corev1.Node, maybe []*corev1.Node) {
	found := f.Find(l.String())
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) == 0 && l.Address != "" {
		found = f.Find(l.Address)
	}
	if len(found) == 0 {
		found = f.byShortName[shortName(canonical(l.String()))]
	}
	return nil, found
}

// Named returns the names of the Nodes that some listings surely name.
func (f *Finder) Named(listings []state.Listing) map[string]bool {
	named := make(map[string]bool, len(listings))
	for _, l := range listings {
		if node, _ := f.match(l); node != nil {
			named[node.Name] = true
		}
	}
	return named
}

func (f *Finder) index() {
	if f.byAddress != nil {
		return
	}
	f.byAddress, f.byShortName = map[string][]*corev1.Node{}, map[string][]*corev1.Node{}
	add := func(index map[string][]*corev1.Node, word string, node *corev1.Node) {
		if nodes := index[word]; word != "" && (len(nodes) == 0 || nodes[len(nodes)-1] != node) {
			index[word] = append(nodes, node)
		}
	}
	for _, node := range f.view.AllNodes() {
		for _, a := range node.Status.Addresses {
			add(f.byAddress, canonical(a.Address), node)
		}
		add(f.byAddress, canonical(node.Labels[corev1.LabelHostname]), node)
		add(f.byShortName, shortName(node.Name), node)
	}
}

// canonical spells an address or a host name the one way.
func canonical(word string) string {
	if strings.Contains(word, ":") {
		if ip, err := netip.ParseAddr(strings.Trim(word, "[]")); err == nil {
			return ip.Unmap().String()
		}
	}
	return strings.ToLower(word)
}

// shortName returns a host name without its domain, and nothing for an IP address.
func shortName(name string) string {
	if strings.Contains(name, ":") || strings.Trim(name, "0123456789.") == "" {
		return ""
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}

// Names returns every word by which a listing could name the machine of an entry.
func Names(e *cked.Entry) []string {
	names := []string{e.Node}
	for _, address := range e.Machine.Addresses {
		if name := canonical(address); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
