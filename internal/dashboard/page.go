package dashboard

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// A list shows fewRows at first, or fewTallRows, and never more than manyRows; a filter finds the rest.
const fewTallRows, fewRows, manyRows = 5, 10, 300

// snapshot is all that a page is made from.
type snapshot struct {
	*stored
	nodes []*corev1.Node
	now   time.Time
}

// page is what the template shows.
type page struct {
	Server string
	Query  query
	Banner []outage
	// Failure says why there is nothing more to show.
	Failure string

	State    *state.State
	Problems list[state.Problem]
	Totals   totals
	Action   action
	Notices  list[state.Notice]
	Rollouts list[*rolloutView]
	Queues   []queue
	Fleet    fleet
	Finished list[*entry]
	Chart    chart
	History  list[record]
	// Match is the node that the filter means, and Detail the one that the query names. Either may be nil.
	Match, Detail *node
}

// totals are counted before any filter.
type totals struct{ Nodes, Ready, Working, Waiting, Attention, FailedRollouts, DoneToday, FailedToday int }

func (t totals) NotReady() int { return t.Nodes - t.Ready }

// list is the start of a list that may be long.
type list[T any] struct {
	Name  string
	Rows  []T
	Total int
	// Long says that it has been asked for at length.
	Long bool
	// Hidden counts the rows that the filter has left out.
	Hidden int
}

func listOf[T any](name string, rows []T, limit int, q query) list[T] {
	if q.More == name {
		limit = manyRows
	}
	return list[T]{Name: name, Rows: rows[:min(len(rows), limit)], Total: len(rows), Long: q.More == name}
}

// filtered is listOf for the rows that pass the filter.
func filtered[T any](name string, rows []T, shown func(T) bool, limit int, q query) list[T] {
	l := listOf(name, where(rows, shown), limit, q)
	l.Hidden = len(rows) - l.Total
	return l
}

// Unfiltered counts the rows that there would be with no filter.
func (l list[T]) Unfiltered() int { return l.Total + l.Hidden }

func newPage(s snapshot, q query) *page {
	all, byName := nodesOf(s)
	words := q.words()
	found := where(all, func(n *node) bool { return n.matches(words) })
	p := &page{Query: q, State: s.state, Detail: byName[q.Node], Match: bestMatch(found, q.Text), Fleet: fleetOf(found, q.Look)}

	passed := make(map[string]bool, len(found))
	for _, n := range found {
		passed[n.Name] = n.has(q.Look)
	}
	// A notice or a record may be about a name that no Node or entry has.
	shown := func(name string) bool {
		return passed[name] || byName[name] == nil && q.Look == "" && containsAll(words, name)
	}
	var entries []*entry
	for _, n := range all {
		entries = append(entries, n.Entries...)
	}
	slices.SortFunc(entries, underWayFirst)
	entryShown := func(e *entry) bool { return passed[e.Node] }
	rollouts := rolloutsOf(s)

	p.Totals = total(all, rollouts, s.now)
	p.Problems = listOf("warnings", s.state.Problems, fewTallRows, q)
	p.Rollouts = filtered("rollouts", rollouts, func(r *rolloutView) bool { return r.matches(q, shown) }, fewTallRows, q)
	p.Action = actionOf(entries, entryShown, p.Match, q)
	p.Action.Rollouts = where(rollouts, func(r *rolloutView) bool { return r.Status == cked.RolloutFailed && r.matches(q, shown) })
	p.Notices = filtered("notices", clusterWideFirst(s.state.Notices), func(n state.Notice) bool { return n.Node == "" || shown(n.Node) }, fewTallRows, q)
	for _, name := range cked.Queues() {
		open := where(entries, func(e *entry) bool { return e.Queue == name && !e.Status.Finished() })
		p.Queues = append(p.Queues, queue{filtered(string(name), matchFirst(open, p.Match), entryShown, fewRows, q), s.state.Paused[name]})
	}
	finished := where(entries, func(e *entry) bool { return e.Status.Finished() })
	slices.SortStableFunc(finished, func(a, b *entry) int { return b.EndedAt().Compare(a.EndedAt()) })
	p.Finished = filtered("finished", matchFirst(finished, p.Match), entryShown, fewRows, q)
	p.Chart = chartOf(where(entries, entryShown), s.now, q)
	p.History = historyOf(s.records, shown, q)
	return p
}

// underWayFirst orders entries as their queues do, but for those that have started.
func underWayFirst(a, b *entry) int {
	rank := func(e *entry) int { return slices.Index([]cked.Status{cked.Queued, cked.Held}, e.Status) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Index, b.Index))
}

func clusterWideFirst(notices []state.Notice) []state.Notice {
	return append(where(notices, func(n state.Notice) bool { return n.Node == "" }), where(notices, func(n state.Notice) bool { return n.Node != "" })...)
}

// queue lists the open entries of one.
type queue struct {
	list[*entry]
	Paused bool
}

func total(nodes []*node, rollouts []*rolloutView, now time.Time) (t totals) {
	t.FailedRollouts = len(where(rollouts, func(r *rolloutView) bool { return r.Status == cked.RolloutFailed }))
	for _, n := range nodes {
		if n.Object != nil {
			t.Nodes++
		}
		if n.Ready() {
			t.Ready++
		}
		for _, e := range n.Entries {
			switch {
			case e.Status == cked.Held || e.Status == cked.Queued:
				t.Waiting++
			case !e.Status.Finished():
				t.Working++
			case e.Outcome() == "" || now.Sub(e.EndedAt()) >= 24*time.Hour:
			case e.OutcomeLook() == failed:
				t.FailedToday++
			default:
				t.DoneToday++
			}
			if e.NeedsAction() {
				t.Attention++
			}
		}
	}
	return t
}
