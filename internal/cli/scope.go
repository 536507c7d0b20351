package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
)

// scope is the flags that choose a queue's entries, in place of naming their nodes.
type scope struct {
	verbs
	cmd                 *cobra.Command
	batchName, selector string
	all                 bool
}

func (v verbs) newScope(cmd *cobra.Command) *scope {
	sc := &scope{verbs: v, cmd: cmd}
	cmd.Flags().StringVar(&sc.batchName, "batch", "", "choose the entries of the batch with this `name`")
	cmd.Flags().StringVarP(&sc.selector, "selector", "l", "", "choose the open entries of the nodes with this label `selector`")
	cmd.ValidArgsFunction = v.completeEntries()
	return sc
}

func (sc *scope) orAll() *scope {
	sc.cmd.Flags().BoolVar(&sc.all, "all", false, "choose every open entry")
	return sc
}

func (v verbs) completeEntries() cobra.CompletionFunc {
	return v.complete(func(s *session) ([]string, error) {
		if err := s.openOrRemote(); err != nil {
			return nil, err
		}
		return slices.Sorted(maps.Keys(s.state.Latest(v.queue))), nil
	})
}

// given reports whether the command line chooses entries in any way but --all.
func (sc *scope) given(args []string) bool {
	return len(args) > 0 || sc.cmd.Flags().Changed("batch") || sc.cmd.Flags().Changed("selector")
}

// entries returns those of the nodes named, of the batch or of the selector, or else all open ones.
func (sc *scope) entries(s *session, args []string) ([]*cked.Entry, error) {
	byBatch, byLabel := sc.cmd.Flags().Changed("batch"), sc.cmd.Flags().Changed("selector")
	switch {
	case !exactlyOne(len(args) > 0, byBatch, byLabel, sc.all):
		return nil, usageError(sc.cmd, fmt.Errorf("choose the entries in one way: `%s %s`", sc.cmd.Parent().CommandPath(), sc.cmd.Use))
	case byBatch:
		return sc.batch(s, sc.batchName)
	case byLabel:
		return sc.selected(s)
	case sc.all:
		return open(s.queue(sc.queue)), nil
	default:
		return sc.entriesOf(s, args)
	}
}

func (sc *scope) selected(s *session) ([]*cked.Entry, error) {
	selector, err := parseSelector(sc.selector)
	if err != nil {
		return nil, err
	}
	view, err := s.view(false)
	if err != nil {
		return nil, err
	}
	nodes, err := choice{selector: selector}.nodes(s, view)
	names := nodeNames(nodes)
	return where(open(s.queue(sc.queue)), func(e *cked.Entry) bool { return slices.Contains(names, e.Node) }), err
}

func (s *session) queue(queue cked.Queue) []*cked.Entry {
	return where(s.state.Entries, func(e *cked.Entry) bool { return e.Queue == queue })
}

func (v verbs) batch(s *session, name string) ([]*cked.Entry, error) {
	all := s.queue(v.queue)
	if entries := where(all, func(e *cked.Entry) bool { return e.Batch == name && name != "" }); len(entries) > 0 {
		return entries, nil
	}
	names := map[string]bool{}
	for _, e := range all {
		names[e.Batch] = true
	}
	delete(names, "")
	return nil, fmt.Errorf("no entry is in the batch %q; %s", name, didYouMean(name, slices.Collect(maps.Keys(names)), listsQueue(v.queue)))
}

// entriesOf returns the newest entry of each node. It needs no Kubernetes, since the Node may be
// gone, and a cancel must work when the API server does not.
func (v verbs) entriesOf(s *session, args []string) ([]*cked.Entry, error) {
	words, err := parseWords(args)
	if err != nil {
		return nil, err
	}
	latest := s.state.Latest(v.queue)
	var entries []*cked.Entry
	var problems bounded.Problems
	for _, word := range words {
		found := requests.Find(latest, word)
		if queued := v.queuedAs(s, word); len(queued) > 0 {
			found = queued
		}
		switch nodes := slices.Compact(slices.Sorted(slices.Values(entryNodes(found)))); {
		case len(found) == 0:
			problems.AddLazily(func() error {
				return fmt.Errorf("%q has no %s entry; %s", word, v.queue, didYouMean(word, slices.Collect(maps.Keys(latest)), listsQueue(v.queue)))
			})
		case len(nodes) > 1:
			problems.Add(fmt.Errorf("%s have all had the address %s; name the one you mean", phrase.List(nodes), word))
		default:
			entries = append(entries, where(found, func(e *cked.Entry) bool { return !slices.Contains(entries, e) })...)
		}
	}
	return entries, problems.Err()
}

func where(entries []*cked.Entry, keep func(*cked.Entry) bool) []*cked.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *cked.Entry) bool { return !keep(e) })
}

func open(entries []*cked.Entry) []*cked.Entry {
	return where(entries, func(e *cked.Entry) bool { return !e.Status.Finished() })
}

func entryNodes(entries []*cked.Entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Node
	}
	return names
}
