package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
)

func (v verbs) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "approve NODE... | -l SELECTOR | --batch NAME | --all",
		Short:   "Release held entries, or waive what an open one waits on",
		Example: v.examples("approve --batch rack-7", "approve worker-1 --allow bare-pod,empty-dir"),
	}
	var approval requests.Approval
	var yes bool
	sc := v.newScope(cmd).orAll()
	allowFlag(cmd, &approval.Waivers)
	if v.queue == cked.Decommissions {
		poweredOffFlag(cmd, &approval.Waivers)
	}
	if v.queue == cked.Maintenances {
		cmd.Flags().BoolVar(&approval.Retry, "retry", false, "run a procedure again that has failed, or whose machine has not rebooted")
	}
	yesFlag(cmd, &yes)
	cmd.RunE = v.runAnywhere(func(s *session, args []string) error {
		if err := approval.SuitQueue(v.queue); err != nil {
			return err
		}
		if s.remote != nil && (approval.Surge || approval.NoSurge) {
			return errors.New("the surge of a NodeRequest cannot be changed; cancel the entry, and add it again with --surge")
		}
		entries, err := sc.entries(s, args)
		if err != nil {
			return err
		}
		approval.Named = len(args) > 0
		verb := "approve"
		if approval.Retry {
			verb = "retry"
		}
		if entries, err = eligible(s, entries, approval.Named, verb, approval.AppliesTo); err != nil || len(entries) == 0 {
			return err
		}
		if approval.Named {
			// A node's newest entry waits for an older one that is still cancelling.
			names := entryNodes(entries)
			entries = append(entries, where(s.queue(v.queue), func(e *cked.Entry) bool {
				return e.Status == cked.Cancelling && approval.AppliesTo(e) && slices.Contains(names, e.Node) && !slices.Contains(entries, e)
			})...)
		}
		return s.approve(entries, approval, !yes && s.interactive())
	})
	return cmd
}

// eligible returns the entries that a verb applies to. A node that was named must be one of them.
func eligible(s *session, entries []*cked.Entry, named bool, verb string, applies func(*cked.Entry) bool) ([]*cked.Entry, error) {
	var errs []error
	for _, e := range entries {
		if named && !applies(e) {
			errs = append(errs, fmt.Errorf("cannot %s %s: it is %s; see %s", verb, e.Node, standing(e), showsEntry(e)))
		}
	}
	if entries = where(entries, applies); len(entries) == 0 && !named {
		s.say("There is nothing to %s.", verb)
	}
	return entries, bounded.Join(errs...)
}

func (s *session) approve(entries []*cked.Entry, approval requests.Approval, ask bool) error {
	planned := slices.ContainsFunc(entries, func(e *cked.Entry) bool {
		return e.Status == cked.Held || approval.LeaveDataInTheWay(s.state.Progress[e.ID()].Blockers)
	})
	unplanned := s.remote != nil && planned && ask
	var view *live.View
	var err error
	switch {
	// A reboot or repair may be what brings Kubernetes back.
	case entries[0].Queue.SharedWithCKE() && (!planned || !ask):
		view, planned = nodesIfReachable(s), false
	case planned:
		view, planned, err = viewForPlan(s, ask)
	default:
		view, err = s.view(false)
	}
	if err != nil {
		return err
	}
	if err := explain(approval.Check(entries, view.Node)); err != nil {
		return err
	}
	edit := func(e *cked.Entry) bool { return approval.Apply(s.actor(), e, view.Node(e.Node)) }
	if planned {
		supposed := where(entries, requests.Approvable)
		for i, e := range supposed {
			supposed[i] = e.Clone()
			edit(supposed[i])
		}
		if approval.Consent, err = s.showPlan(view, supposed, ask); err != nil {
			return err
		}
	}
	if unplanned {
		if err := confirmUnplanned(s, entries); err != nil {
			return err
		}
	}
	optedOut := func(e *cked.Entry) bool { return requests.OptedOut(e, view.Node(e.Node)) }
	_, err = amend(s, entries, edit, func(saved []*cked.Entry) {
		s.name("Approved", where(saved, func(e *cked.Entry) bool { return !optedOut(e) }))
		sayWhatOptedOut(s, where(saved, optedOut), entries[0].Queue.Command()+" approve")
	})
	return err
}

// sayWhatOptedOut names the entries that stay held until a command is run with their nodes' names.
func sayWhatOptedOut(s *session, entries []*cked.Entry, command string) {
	if names := entryNodes(entries); len(names) > 0 {
		if s.remote != nil {
			command = entries[0].Queue.Command() + " approve"
		}
		s.name("Held by a do-not-disrupt annotation on the Node", entries)
		s.say("Only naming a node releases it: `%s %s`.", command, strings.Join(names, " "))
	}
}

// amend edits entries, reports which, and fails if the server has taken any beyond the edit's reach.
func amend(s *session, entries []*cked.Entry, edit func(*cked.Entry) bool, report func(saved []*cked.Entry)) ([]*cked.Entry, error) {
	saved, err := s.entryStore().Amend(s.ctx, entries, edit)
	report(saved)
	missed := where(entries, func(e *cked.Entry) bool {
		return !slices.ContainsFunc(saved, func(other *cked.Entry) bool { return other.ID() == e.ID() })
	})
	if err == nil && len(missed) > 0 {
		err = fmt.Errorf("it is too late for %s, which had moved on; %s", phrase.List(entryNodes(missed)), listsQueue(missed[0].Queue))
	}
	if err == nil {
		s.warnIfLeaderless()
	}
	return saved, err
}

func (v verbs) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel NODE... | -l SELECTOR | --batch NAME | --all",
		Short:   "Stop the work on nodes, and undo what cked did to them",
		Example: v.examples("cancel worker-1", "cancel --all"),
	}
	sc := v.newScope(cmd).orAll()
	cmd.RunE = v.runAnywhere(func(s *session, args []string) error {
		entries, err := sc.entries(s, args)
		if err == nil {
			_, err = s.cancel(entries, len(args) > 0)
		}
		return err
	})
	return cmd
}

// cancel stops all the entries that it can, even if it is too late for some. It returns those
// that are on their way to being cancelled, or are already.
func (s *session) cancel(entries []*cked.Entry, named bool) ([]*cked.Entry, error) {
	// A second cancel gives up on a machine that is overdue.
	cancellable := func(e *cked.Entry) bool { return s.cancelEntry(e.Clone()) }
	stopped := func(e *cked.Entry) bool {
		return e.Status == cked.Cancelling && !cancellable(e) || e.Status == cked.Cancelled
	}
	if !named {
		entries = open(entries)
	}
	if len(entries) == 0 {
		s.say("There is nothing to cancel.")
	}
	already := where(entries, stopped)
	s.name("Cancelled already", already)
	entries, tooLate := eligible(s, where(entries, func(e *cked.Entry) bool { return !stopped(e) }), true, "cancel", cancellable)
	saved, err := amend(s, entries, s.cancelEntry, func(saved []*cked.Entry) { s.name("Cancelling", sayWhoKeeps(s, saved)) })
	return append(already, saved...), errors.Join(tooLate, err)
}

func (s *session) cancelEntry(e *cked.Entry) bool { return requests.Cancel(s.actor(), e) }
