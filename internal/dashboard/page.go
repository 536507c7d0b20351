package dashboard

import (
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// A list shows fewRows at first, and never more than manyRows; a filter finds the rest.
const fewRows, manyRows = 12, 300

// snapshot is all that a page is made from.
type snapshot struct {
	state   *state.State
	records []*cked.Record
	nodes   []*corev1.Node
	now     time.Time
}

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

// page is what the template shows.
type page struct {
	Server string
	Query  query
	// Failure says why there is nothing more to show.
	Failure string

	State   *state.State
	Totals  totals
	Fleet   fleet
	Queues  []queue
	Notices list[state.Notice]
	Chart   chart
	History list[*cked.Record]
	// Detail is set if the query names a node that is known.
	Detail *node
}

// totals are counted before any filter.
type totals struct{ Nodes, Ready, Working, Waiting, Attention, DoneToday int }

// list is the start of a list that may be long.
type list[T any] struct {
	Name  string
	Rows  []T
	Total int
	// Long says that it has been asked for at length.
	Long bool
}

func listOf[T any](name string, rows []T, q query) list[T] {
	limit := fewRows
	if q.More == name {
		limit = manyRows
	}
	return list[T]{Name: name, Rows: rows[:min(len(rows), limit)], Total: len(rows), Long: q.More == name}
}

func newPage(server string, s snapshot, q query) *page {
	all, byName := nodesOf(s)
	p := &page{Server: server, Query: q, State: s.state, Totals: total(all, s.now), Detail: byName[q.Node]}

	words := strings.Fields(strings.ToLower(q.Text))
	found := slices.DeleteFunc(all, func(n *node) bool { return !n.matches(words) })
	p.Fleet = fleetOf(found, q.Look)
	shown := map[string]bool{}
	var entries []*entry
	for _, n := range found {
		if q.Look == "" || n.Look == q.Look {
			shown[n.Name] = true
			entries = append(entries, n.Entries...)
		}
	}
	// A notice or a record may be about a name that no Node or entry has.
	hidden := func(name string) bool {
		if byName[name] == nil {
			return q.Look != "" || !(&node{Name: name}).matches(words)
		}
		return !shown[name]
	}
	p.Queues, p.Chart = queuesOf(entries, s.state, q), chartOf(entries, s.now, q)
	p.Notices = listOf("notices", slices.DeleteFunc(slices.Clone(s.state.Notices), func(n state.Notice) bool { return n.Node != "" && hidden(n.Node) }), q)
	p.History = listOf("history", slices.DeleteFunc(slices.Clone(s.records), func(r *cked.Record) bool {
		return q.Filters() && !slices.ContainsFunc(r.Targets, func(name string) bool { return !hidden(name) })
	}), q)
	return p
}

func total(nodes []*node, now time.Time) (t totals) {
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
			case e.Status == cked.Done && now.Sub(e.FinishedAt) < 24*time.Hour:
				t.DoneToday++
			}
			if e.Look == attention {
				t.Attention++
			}
		}
	}
	return t
}
