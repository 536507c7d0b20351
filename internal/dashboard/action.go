package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cked/cked"
)

// action is what gets nowhere until someone acts.
type action struct {
	list[*entry]
	// Causes counts the entries by the reason of their chief blocker, the commonest first.
	Causes   []cause
	Rollouts []*rolloutView
}

type cause struct {
	Reason cked.Reason
	Count  int
}

// actionOf lists the entries that need action. Causes take turns, so that forty entries with one
// cause do not hide the only one with another. Within a turn, the longest wait goes first.
func actionOf(entries []*entry, shown func(*entry) bool, match *node, q query) (a action) {
	rows := where(entries, (*entry).NeedsAction)
	slices.SortStableFunc(rows, func(a, b *entry) int { return a.Chief().Since.Compare(b.Chief().Since) })
	counts, turns := map[cked.Reason]int{}, map[*entry]int{}
	for _, e := range where(rows, shown) {
		turns[e] = counts[e.Chief().Reason]
		counts[e.Chief().Reason]++
	}
	slices.SortStableFunc(rows, func(a, b *entry) int { return cmp.Compare(turns[a], turns[b]) })
	a.list = filtered("action", matchFirst(rows, match), shown, fewTallRows, q)
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		a.Causes = append(a.Causes, cause{reason, counts[reason]})
	}
	slices.SortStableFunc(a.Causes, func(a, b cause) int { return cmp.Compare(b.Count, a.Count) })
	return a
}
