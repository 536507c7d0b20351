package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/roster"
)

// repeatable is a request to any queue that a script can make again.
type repeatable struct {
	requests.Request
	ignoreNotFound bool

	// gone are the decommissions of the nodes that were named, but whose Node is no longer there.
	gone []*cked.Entry
	// repeated are the entries that an earlier request has made for the same work.
	repeated []*cked.Entry
	notFound []string
}

func (r *repeatable) remarkFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.Reason, "reason", "", "`text` to keep on the entries, such as a ticket number")
	cmd.Flags().StringVar(&r.Batch, "batch", "", "`name` for these entries; a command that is repeated with it skips the nodes that are finished")
}

func (r *repeatable) notFoundFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.ignoreNotFound, "ignore-not-found", false, "skip the nodes that do not exist, instead of failing")
}

func (r *repeatable) validate(s *session) error {
	settings := s.state.Cluster
	if s.remote != nil {
		if r.NoSurge {
			return errors.New("a NodeRequest cannot carry --surge=false; leave it out, or pass the server's --config or --data-dir")
		}
		settings = nil
	}
	err := r.Validate(settings)
	if errors.Is(err, requests.ErrRemarkTooLong) {
		return fmt.Errorf("--reason and --batch take up to %d bytes; shorten them", requests.MaxRemark)
	}
	return cmp.Or(err, r.CheckTimes(time.Now()))
}

// skipMissing takes out of a choice the nodes that are missing, where that is no error.
func (r *repeatable) skipMissing(s *session, view *live.View, c choice) choice {
	c.words, r.gone = requests.SplitGone(s.state.Latest(cked.Decommissions), view, c.words)
	if c.selector != nil {
		// A Node that has been deleted matches no selector, but its entry may have a hook to run.
		batched := r.Batched(s.state)
		r.repeated = where(batched, func(e *cked.Entry) bool { return view.Node(e.Node) == nil })
		c.optional = r.ignoreNotFound || len(batched) > 0
	}
	if r.ignoreNotFound {
		finder := roster.NewFinder(view)
		missing := func(word string) bool { return len(finder.Find(word)) == 0 }
		r.notFound = slices.DeleteFunc(slices.Clone(c.words), func(word string) bool { return !missing(word) })
		if c.selector != nil && len(r.repeated) == 0 && len(c.matching(roster.New(view, s.state.Cluster))) == 0 {
			r.notFound = []string{fmt.Sprintf("any node that matches %q", c.selector)}
		}
		c.words = slices.DeleteFunc(c.words, missing)
	}
	return c
}

// store stores the request, and says what it has skipped.
func (r *repeatable) store(s *session, view *live.View) (requests.Outcome, error) {
	out, err := s.submit(&r.Request, view)
	if err == nil {
		r.repeated = append(r.repeated, out.Repeated...)
		r.sayWhatIsSkipped(s)
	}
	return out, err
}

func (r *repeatable) sayWhatIsSkipped(s *session) {
	if len(r.notFound) > 0 {
		s.say("Not found: %s", strings.Join(r.notFound, ", "))
	}
	s.name("Gone already", r.gone)
	s.name("Finished already", where(r.repeated, func(e *cked.Entry) bool { return !requests.Approvable(e) }))
	s.name("Queued already", where(r.repeated, requests.Approvable))
}
