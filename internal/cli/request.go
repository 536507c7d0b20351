package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
)

// request is what `add` asks for, and `plan` supposes.
type request struct {
	*selection
	repeatable
	// asCKE says that the command is spelt as for CKE, and so shows no plan and asks nothing.
	asCKE bool

	view *live.View
	// whole says that the view has all that a plan needs.
	whole bool
	// supposed says that it is only for a plan, which shows a missing command as a blocker.
	supposed bool
}

// newRequest registers the flags of a request to one of these queues. It is to the first, until that is changed.
func (a *app) newRequest(cmd *cobra.Command, queues ...cked.Queue) *request {
	r := &request{selection: a.newSelection(cmd)}
	r.Queue = queues[0]
	r.notFoundFlag(cmd)
	allowFlag(cmd, &r.Waivers)
	timeFlag(cmd, &r.NotBefore, "not-before", fromNow, "start no earlier than this `time`, such as 8h or \"2030-01-31 02:00\"")
	cmd.Flags().BoolVar(&r.Adopt, "adopt", false, "take over nodes that another run or installation of cked has marked")
	if slices.Contains(queues, cked.Decommissions) {
		poweredOffFlag(cmd, &r.Waivers)
		cmd.Flags().BoolVar(&r.KeepNode, "keep-node", false, "drain the Node, and leave it cordoned for another tool to delete")
	}
	if slices.Contains(queues, cked.Maintenances) {
		procedureFlags(cmd, &r.Maintenance)
		timeFlag(cmd, &r.Maintenance.Until, "until", fromNow, "expect the nodes back by this `time`; after it they need action, and stay out")
	}
	return r
}

// resolve looks the chosen nodes up. It fails if needPlan is set and it cannot read all that a plan needs.
func (r *request) resolve(s *session, c choice, needPlan bool) error {
	err := r.validate(s)
	if err != nil && !r.supposed {
		return err
	}
	if r.asCKE {
		r.view, err = s.view(false)
	} else {
		r.view, r.whole, err = viewForPlan(s, needPlan)
	}
	if err != nil {
		return err
	}
	c = r.skipMissing(s, r.view, c)
	r.Approved, r.Named = c.selector == nil, c.selector == nil
	nodes, err := c.nodes(s, r.view)
	for _, node := range nodes {
		r.Targets = append(r.Targets, requests.Target{Node: node, Address: requests.AddressOf(node, c.words)})
	}
	return err
}

// entries returns a new entry for each node, or its open one as the request would leave it.
func (r *request) entries(s *session) ([]*cked.Entry, error) {
	out := r.Apply(s.actor(), s.state, r.view)
	return out.Entries, explain(out.Refusals)
}

// submit stores a request to any queue.
func (s *session) submit(r *requests.Request, view *live.View) (out requests.Outcome, err error) {
	err = s.retry(func() error {
		out = r.Apply(s.actor(), s.state, view)
		if err := explain(out.Refusals); err != nil {
			return err
		}
		if s.remote != nil {
			if out, err = s.remote.Submit(s.ctx, r, out); err != nil {
				return err
			}
			return s.reload()
		}
		return s.store.Commit(s.ctx, "", s.state, state.Change{Entries: out.Changed})
	})
	return out, err
}

// explain words refusals in terms of flags and commands. It returns nil if there are none.
func explain(refusals []requests.Refusal) error {
	errs := make([]error, len(refusals))
	for i, r := range refusals {
		switch e := r.Entry; {
		case errors.Is(r.Cause, requests.ErrTooLate):
			errs[i] = fmt.Errorf("%s is %s already, which is too late for --hold, --not-before or --keep-node; see %s", e.Node, e.Status, showsEntry(e))
		case errors.Is(r.Cause, requests.ErrOtherWork):
			errs[i] = fmt.Errorf("%s has an open maintenance for other work (%s); wait for it, or end it with `%s end %[1]s`", e.Node, workOf(e), e.Queue.Command())
		case errors.Is(r.Cause, requests.ErrUncordoned):
			errs[i] = fmt.Errorf("%s: %w; end the maintenance, and start it again", e.Node, r.Cause)
		case errors.Is(r.Cause, requests.ErrNodeGone):
			errs[i] = fmt.Errorf("the Node of %s's entry is gone or replaced, so --powered-off has nothing to apply to; see %s", e.Node, showsEntry(e))
		case errors.Is(r.Cause, requests.ErrNodeReady):
			errs[i] = fmt.Errorf("%s is Ready, so it is not known to be off; power it off, wait until it is NotReady, and try again", e.Node)
		case errors.As(r.Cause, new(requests.OwnedError)) && e.Queue != cked.Decommissions:
			errs[i] = fmt.Errorf("%s: %w; leave it to them, or take it over by adding --adopt", e.Node, r.Cause)
		case errors.As(r.Cause, new(requests.OwnedError)):
			errs[i] = fmt.Errorf("%s: %w; leave it to them, or take it over with `cked decommission --adopt %s`, and --cancel to undo it", e.Node, r.Cause, e.Node)
		default:
			errs[i] = fmt.Errorf("%s: %w", e.Node, r.Cause)
		}
	}
	return bounded.Join(errs...)
}
