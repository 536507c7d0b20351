package requests

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/roster"
)

// Find returns the entry of the node with this name, or else those of the nodes with this address.
func Find(latest map[string]*cked.Entry, word string) []*cked.Entry {
	if e := latest[word]; e != nil {
		return []*cked.Entry{e}
	}
	var found []*cked.Entry
	for _, node := range slices.Sorted(maps.Keys(latest)) {
		if slices.Contains(roster.Names(latest[node]), word) {
			found = append(found, latest[node])
		}
	}
	return found
}

// SplitGone takes out the words that name no Node, but a node that has been retired or is about to
// be, and returns the entries of those. That lets a request be repeated in order to resume it.
func SplitGone(latest map[string]*cked.Entry, view *live.View, words []string) (rest []string, gone []*cked.Entry) {
	finder := roster.NewFinder(view)
	// Find looks through every entry, which a list of another cluster's names must not set off for each.
	known := map[string]bool{}
	for _, e := range latest {
		for _, name := range roster.Names(e) {
			known[name] = true
		}
	}
	for _, word := range words {
		var found []*cked.Entry
		if known[word] && len(finder.Find(word)) == 0 {
			found = Find(latest, word)
		}
		if len(found) == 1 && found[0].Status != cked.Cancelled && view.Node(found[0].Node) == nil {
			gone = append(gone, found[0])
		} else {
			rest = append(rest, word)
		}
	}
	return rest, gone
}

// AddressOf returns the address by which a node was named, or else its first.
func AddressOf(node *corev1.Node, words []string) string {
	names := roster.Names(&cked.Entry{Node: node.Name, Machine: cked.MachineOf(node)})
	addresses := names[1:]
	if i := slices.IndexFunc(addresses, func(address string) bool { return slices.Contains(words, address) }); i >= 0 {
		return addresses[i]
	}
	if first := cked.AddressesOf(node); len(first) > 0 {
		return first[0]
	}
	return node.Name
}
