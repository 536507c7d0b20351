package cli

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/roster"
)

// cancelNamed cancels the decommission of the named nodes. Those that another state has marked are
// adopted for that, or else nothing is changed.
func cancelNamed(s *session, args []string, adopt bool) ([]*cked.Entry, error) {
	words, err := parseWords(args)
	if err != nil {
		return nil, err
	}
	view, err := s.view(false)
	if err != nil {
		return nil, err
	}
	nodes := roster.New(view, s.state.Cluster)
	var others []*corev1.Node
	var own []string
	for _, word := range words {
		if found := nodes.Find(word); s.remote != nil || len(found) != 1 || marks.OtherOwner(found[0], s.state.ID) == nil {
			own = append(own, word)
		} else if !slices.Contains(others, found[0]) {
			others = append(others, found[0])
		}
	}
	var entries []*cked.Entry
	if len(own) > 0 {
		if entries, err = (verbs{s.app, cked.Decommissions}).entriesOf(s, own); err != nil {
			return nil, err
		}
	}
	adopted, err := cancelOthers(s, others, adopt)
	if err != nil || len(entries) == 0 {
		return adopted, err
	}
	entries, err = s.cancel(entries, true)
	return append(adopted, entries...), err
}

func cancelOthers(s *session, nodes []*corev1.Node, adopt bool) ([]*cked.Entry, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	var out requests.Outcome
	err := s.retry(func() error {
		out = requests.CancelOthers(s.actor(), s.state, nodes, adopt)
		if err := explain(out.Refusals); err != nil {
			return err
		}
		change := state.Change{Entries: out.Changed}
		// An entry of this state that waits for those marks to go would start as soon as they have.
		for _, e := range s.queue(cked.Decommissions) {
			if next := e.Clone(); slices.Contains(nodeNames(nodes), e.Node) && s.cancelEntry(next) {
				change.Entries = append(change.Entries, next)
			}
		}
		return s.store.Commit(s.ctx, "", s.state, change)
	})
	if err != nil {
		return nil, err
	}
	s.name("Adopting and cancelling", out.Entries)
	return out.Entries, nil
}
