package cli

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/rollout"
)

func (a *app) rolloutCommand() *cobra.Command {
	return group("rollout", "Take many nodes through a procedure, a reboot or a decommission, wave by wave",
		a.rolloutStartCommand(), a.rolloutStatusCommand(), a.rolloutListCommand(), a.rolloutWaitCommand(),
		a.rolloutVerb("pause", "Start no further node; those under way finish", func(s *session, r *cked.Rollout) error { return rollout.Pause(s.actor(), r) }),
		a.rolloutResumeCommand(),
		a.rolloutVerb("abort", "End a rollout for good, and undo what has not reached its command", func(s *session, r *cked.Rollout) error { return rollout.Abort(s.actor(), r) }),
	)
}

// onRollout returns a command whose one argument names a rollout.
func (a *app) onRollout(verb, short string, run func(*session, *cked.Rollout) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  ckecli rollout " + verb + " kernel-6.12", Args: exactly(1),
		ValidArgsFunction: a.completeRollouts(),
		RunE: a.run(func(s *session, args []string) error {
			r, err := s.rollout(args[0])
			if err != nil {
				return err
			}
			return run(s, r)
		}),
	}
}

func (a *app) completeRollouts() cobra.CompletionFunc {
	return a.complete(func(s *session) ([]string, error) {
		if err := s.open(); err != nil {
			return nil, err
		}
		return rolloutNames(s), nil
	})
}

func rolloutNames(s *session) (names []string) {
	for _, r := range s.state.Rollouts {
		names = append(names, r.Name)
	}
	return names
}

func (s *session) rollout(name string) (*cked.Rollout, error) {
	if r := s.state.Rollout(name); r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("there is no rollout %.70q; %s", name, didYouMean(name, rolloutNames(s), "`ckecli rollout list` shows those that are kept"))
}

// rolloutVerb returns a command that changes a rollout. It needs neither Kubernetes nor a leader.
func (a *app) rolloutVerb(verb, short string, edit func(*session, *cked.Rollout) error) *cobra.Command {
	return a.onRollout(verb, short, func(s *session, stored *cked.Rollout) error {
		r, err := s.editRollout(stored.Name, func(r *cked.Rollout) error { return edit(s, r) })
		if err != nil {
			return err
		}
		s.warnIfLeaderless()
		status := s.rolloutStatus(r, nil)
		return render(s, status, func() {
			s.say("%s.", status.headline())
			status.printAdvice(s.out)
		})
	})
}

// editRollout changes a rollout, and starts over if the server got in first.
func (s *session) editRollout(name string, edit func(*cked.Rollout) error) (next *cked.Rollout, err error) {
	err = s.retry(func() error {
		stored, err := s.rollout(name)
		if err != nil {
			return err
		}
		next = stored.Clone()
		if err := edit(next); err != nil || reflect.DeepEqual(next, stored) {
			return err
		}
		return s.store.SaveRollout(s.ctx, next)
	})
	return next, err
}

func (a *app) rolloutResumeCommand() *cobra.Command {
	var skip []string
	cmd := a.rolloutVerb("resume", "Let a paused or failed rollout go on, or leave nodes out of it", func(s *session, r *cked.Rollout) error {
		nodes := slices.Clone(skip)
		for i, word := range nodes {
			if found := requests.Find(s.state.Latest(r.Template.Queue), word); len(found) == 1 {
				nodes[i] = found[0].Node
			}
		}
		return rollout.Resume(s.actor(), r, s.state, nodes)
	})
	cmd.Example += "\n  ckecli rollout resume kernel-6.12 --skip worker-7"
	cmd.Flags().StringSliceVar(&skip, "skip", nil, "go on without these `nodes`")
	return cmd
}

func (a *app) rolloutListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the rollouts, finished ones included, oldest first", Example: "  ckecli rollout list", Args: exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			all := rolloutSummaries(s)
			return render(s, all, func() { rolloutTable(all).print(s.out, "") })
		}),
	}
}

func rolloutSummaries(s *session) []rolloutSummary {
	summaries := make([]rolloutSummary, len(s.state.Rollouts))
	for i, r := range s.state.Rollouts {
		summaries[i] = s.rolloutStatus(r, nil).rolloutSummary
	}
	return summaries
}

func (s *session) openRollouts() []rolloutSummary {
	return slices.DeleteFunc(rolloutSummaries(s), func(r rolloutSummary) bool { return r.Status.Finished() })
}

func rolloutTable(summaries []rolloutSummary) table {
	t := table{{"NAME", "STATUS", "WORK", "WAVE", "NODES", "AGE"}}
	for _, r := range summaries {
		t.add(r.Name, string(r.Status), r.work(), fmt.Sprintf("%d/%d", r.Wave, r.WaveCount), r.tally(), age(r.StartedAt))
	}
	return t
}
