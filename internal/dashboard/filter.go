package dashboard

import (
	"net/url"
	"slices"
	"strings"

	"github.com/cked/cked"
)

// A filter looks for at most maxWords, as each costs a pass over all that is known.
const maxWords = 10

// query is what the viewer has asked for. It lives in the address, so that any view can be shared.
type query struct {
	// Text and Look filter the nodes, and with them every list.
	Text string
	Look look
	// Node is the one to show in full.
	Node string
	// More is the list to show at length.
	More string
}

func queryOf(v url.Values) query {
	return query{Text: strings.TrimSpace(v.Get("q")), Look: look(v.Get("state")), Node: v.Get("node"), More: v.Get("more")}
}

func (q query) Filters() bool { return q.Text != "" || q.Look != "" }

func (q query) words() []string {
	words := strings.Fields(strings.ToLower(q.Text))
	return words[:min(len(words), maxWords)]
}

// containsAll reports whether each of the words, which are in lower case, is found in one of the facts.
func containsAll(words []string, facts ...string) bool {
	text := strings.ToLower(strings.Join(facts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// matches reports whether each of the words is found in the node or its entries.
func (n *node) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	facts := append(n.addresses(), n.Name, n.Zone)
	for _, e := range n.Entries {
		facts = append(facts, e.Batch, e.Reason, e.RequestedBy, e.Address)
		if e.Rollout != nil {
			facts = append(facts, e.Rollout.Name)
		}
		for _, b := range e.Blockers {
			facts = append(facts, string(b.Reason), b.Object, b.Workload, b.Pod)
		}
		for _, event := range e.Timeline {
			facts = append(facts, event.Pods...)
		}
	}
	return containsAll(words, facts...)
}

func (n *node) addresses() []string {
	if n.Object == nil {
		return nil
	}
	return cked.AddressesOf(n.Object)
}

// bestMatch returns the node that a filter means: the one of that very name or address, or else the only one found.
func bestMatch(found []*node, text string) *node {
	if text == "" {
		return nil
	}
	i := slices.IndexFunc(found, func(n *node) bool { return strings.EqualFold(n.Name, text) })
	if i < 0 {
		i = slices.IndexFunc(found, func(n *node) bool { return slices.Contains(n.addresses(), text) })
	}
	if i < 0 && len(found) != 1 {
		return nil
	}
	return found[max(i, 0)]
}

// matchFirst moves the entries of the best match, if there is one, to the front.
func matchFirst(entries []*entry, match *node) []*entry {
	if match == nil {
		return entries
	}
	its := func(e *entry) bool { return e.Node == match.Name }
	return append(where(entries, its), where(entries, func(e *entry) bool { return !its(e) })...)
}

// where returns the items that pass a test, in a new slice.
func where[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
