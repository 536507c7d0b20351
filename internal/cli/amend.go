package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve NODE... | --batch NAME | --all",
		Short: "Release held entries, or waive what an open one waits on",
		Example: `  ckecli decommission approve --batch rack-7
  ckecli decommission approve worker-1 --allow bare-pod,local-volume`,
	}
	var approval requests.Approval
	var yes bool
	sc := a.newScope(cmd).orAll()
	waiverFlags(cmd, &approval.Waivers)
	yesFlag(cmd, &yes)
	cmd.RunE = a.run(func(s *session, args []string) error {
		entries, err := sc.entries(s, args)
		if err != nil {
			return err
		}
		approval.Named = len(args) > 0
		if entries, err = s.eligible(entries, approval.Named, "approve", approval.AppliesTo); err != nil || len(entries) == 0 {
			return err
		}
		if approval.Named {
			// A node's newest entry waits for an older one that is still cancelling.
			names := entryNodes(entries)
			entries = append(entries, where(s.queue(cked.Decommissions), func(e *cked.Entry) bool {
				return e.Status == cked.Cancelling && approval.AppliesTo(e) && slices.Contains(names, e.Node) && !slices.Contains(entries, e)
			})...)
		}
		return s.approve(entries, approval, !yes && s.interactive())
	})
	return cmd
}

// eligible returns the entries that a verb applies to. A node that was named must be one of them.
func (s *session) eligible(entries []*cked.Entry, named bool, verb string, applies func(*cked.Entry) bool) ([]*cked.Entry, error) {
	var errs []error
	for _, e := range entries {
		if named && !applies(e) {
			errs = append(errs, fmt.Errorf("cannot %s %s: it is %s; see `ckecli decommission show %s`", verb, e.Node, standing(e), e.Node))
		}
	}
	if entries = where(entries, applies); len(entries) == 0 && !named {
		s.say("There is nothing to %s.", verb)
	}
	return entries, errors.Join(errs...)
}

func (s *session) approve(entries []*cked.Entry, approval requests.Approval, ask bool) error {
	planned := slices.ContainsFunc(entries, func(e *cked.Entry) bool {
		return e.Status == cked.Held || approval.LeaveDataInTheWay(s.state.Progress[e.ID()].Blockers)
	})
	var view *live.View
	var err error
	if planned {
		view, planned, err = s.viewForPlan(ask)
	} else {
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
	optedOut := func(e *cked.Entry) bool { return requests.OptedOut(e, view.Node(e.Node)) }
	_, err = s.amend(entries, edit, func(saved []*cked.Entry) {
		s.name("Approved", where(saved, func(e *cked.Entry) bool { return !optedOut(e) }))
		s.sayWhatOptedOut(where(saved, optedOut), "ckecli decommission approve")
	})
	return err
}

// sayWhatOptedOut names the entries that stay held until a command is run with their nodes' names.
func (s *session) sayWhatOptedOut(entries []*cked.Entry, command string) {
	if names := entryNodes(entries); len(names) > 0 {
		s.name("Held by a do-not-disrupt annotation on the Node", entries)
		s.say("Only naming a node releases it: `%s %s`.", command, strings.Join(names, " "))
	}
}

// amend edits entries, reports which, and fails if the server has taken any beyond the edit's reach.
func (s *session) amend(entries []*cked.Entry, edit func(*cked.Entry) bool, report func(saved []*cked.Entry)) ([]*cked.Entry, error) {
	saved, err := s.store.Amend(s.ctx, entries, edit)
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

func listsQueue(queue cked.Queue) string {
	if queue == cked.Decommissions {
		return listsThem
	}
	return "`" + queue.Command() + " list` shows the queue"
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel NODE... | --batch NAME | --all",
		Short: "Stop retiring nodes, and undo what cked did to them",
		Example: `  ckecli decommission cancel worker-1
  ckecli decommission cancel --all`,
	}
	sc := a.newScope(cmd).orAll()
	cmd.RunE = a.run(func(s *session, args []string) error {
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
	stopped := func(e *cked.Entry) bool { return e.Status == cked.Cancelling || e.Status == cked.Cancelled }
	if !named {
		entries = open(entries)
	}
	if len(entries) == 0 {
		s.say("There is nothing to cancel.")
	}
	already := where(entries, stopped)
	s.name("Cancelled already", already)
	entries, tooLate := s.eligible(where(entries, func(e *cked.Entry) bool { return !stopped(e) }), true, "cancel",
		func(e *cked.Entry) bool { return e.Status.Cancellable() })
	saved, err := s.amend(entries, s.cancelEntry, func(saved []*cked.Entry) { s.name("Cancelling", saved) })
	return append(already, saved...), errors.Join(tooLate, err)
}

func (s *session) cancelEntry(e *cked.Entry) bool { return requests.Cancel(s.actor(), e) }

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "forget NODE...",
		Short:             "Let a retired machine rejoin the cluster",
		Example:           "  ckecli decommission forget worker-1",
		Args:              between(1, math.MaxInt),
		ValidArgsFunction: a.completeEntries(),
		RunE: a.run(func(s *session, args []string) error {
			latest, err := s.entriesOf(args)
			if err == nil {
				_, err = s.eligible(latest, true, "forget", func(e *cked.Entry) bool { return e.Status.Finished() })
			}
			if err != nil {
				return err
			}
			// An older entry may keep the machine out too.
			names := entryNodes(latest)
			past := where(s.queue(cked.Decommissions), func(e *cked.Entry) bool { return e.Status.Finished() && slices.Contains(names, e.Node) })
			_, err = s.store.Amend(s.ctx, past, func(e *cked.Entry) bool { return requests.Forget(s.actor(), e) })
			if err == nil {
				s.name("Forgotten", latest)
			}
			return err
		}),
	}
}
