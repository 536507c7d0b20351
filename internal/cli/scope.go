package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
)

// scope is the flags that choose decommission entries, in place of naming their nodes.
type scope struct {
	cmd   *cobra.Command
	batch string
	all   bool
}

func (a *app) newScope(cmd *cobra.Command) *scope {
	sc := &scope{cmd: cmd}
	cmd.Flags().StringVar(&sc.batch, "batch", "", "choose the entries of the batch with this `name`")
	cmd.ValidArgsFunction = a.completeEntries()
	return sc
}

func (sc *scope) orAll() *scope {
	sc.cmd.Flags().BoolVar(&sc.all, "all", false, "choose every open entry")
	return sc
}

func (a *app) completeEntries() cobra.CompletionFunc {
	return a.complete(func(s *session) ([]string, error) {
		if err := s.open(); err != nil {
			return nil, err
		}
		return slices.Sorted(maps.Keys(s.state.Latest(cked.Decommissions))), nil
	})
}

// entries returns the newest entry of each node named, those of the batch, or else all open ones.
func (sc *scope) entries(s *session, args []string) ([]*cked.Entry, error) {
	byBatch := sc.cmd.Flags().Changed("batch")
	switch {
	case !exactlyOne(len(args) > 0, byBatch, sc.all):
		return nil, usageError(sc.cmd, fmt.Errorf("choose the entries in one way: `%s %s`", sc.cmd.Parent().CommandPath(), sc.cmd.Use))
	case byBatch:
		return s.batch(sc.batch)
	case sc.all:
		return open(s.queue(cked.Decommissions)), nil
	default:
		return s.entriesOf(args)
	}
}

func (s *session) queue(queue cked.Queue) []*cked.Entry {
	return where(s.state.Entries, func(e *cked.Entry) bool { return e.Queue == queue })
}

func (s *session) batch(name string) ([]*cked.Entry, error) {
	all := s.queue(cked.Decommissions)
	if entries := where(all, func(e *cked.Entry) bool { return e.Batch == name && name != "" }); len(entries) > 0 {
		return entries, nil
	}
	names := map[string]bool{}
	for _, e := range all {
		names[e.Batch] = true
	}
	delete(names, "")
	return nil, fmt.Errorf("no entry is in the batch %q; %s", name, didYouMean(name, slices.Collect(maps.Keys(names)), listsThem))
}

const listsThem = "`ckecli decommission list` shows all entries"

// entriesOf returns the newest entry of each node. It needs no Kubernetes, since the Node may be
// gone, and a cancel must work when the API server does not.
func (s *session) entriesOf(args []string) ([]*cked.Entry, error) {
	words, err := parseWords(args)
	if err != nil {
		return nil, err
	}
	latest := s.state.Latest(cked.Decommissions)
	var entries []*cked.Entry
	var errs []error
	for _, word := range words {
		switch found := requests.Find(latest, word); {
		case len(found) == 0:
			errs = append(errs, fmt.Errorf("%q has no decommission entry; %s", word, didYouMean(word, slices.Collect(maps.Keys(latest)), listsThem)))
		case len(found) > 1:
			errs = append(errs, fmt.Errorf("%s have all had the address %s; name the one you mean", phrase.List(entryNodes(found)), word))
		case !slices.Contains(entries, found[0]):
			entries = append(entries, found[0])
		}
	}
	return entries, errors.Join(errs...)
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
