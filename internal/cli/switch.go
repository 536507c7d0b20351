package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

// switchCommands returns enable, disable and is-enabled for the command group parent.
func (a *app) switchCommands(parent, what string, disabled func(*session) bool, setDisabled func(*session, bool) error) []*cobra.Command {
	command := func(use, short string, run func(*session) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Example: "  ckecli " + parent + " " + use, Args: exactly(0),
			RunE: a.run(func(s *session, _ []string) error { return run(s) }),
		}
	}
	return []*cobra.Command{
		command("enable", "Resume "+what, func(s *session) error { return setDisabled(s, false) }),
		command("disable", "Pause "+what, func(s *session) error { return setDisabled(s, true) }),
		command("is-enabled", "Print false if "+what+" is disabled, and true if not", func(s *session) error {
			_, err := fmt.Fprintln(s.out, !disabled(s))
			return err
		}),
	}
}

func (a *app) queueSwitch(queue cked.Queue) []*cobra.Command {
	return a.switchCommands(queue.CommandName(), "the "+string(queue)+" queue",
		func(s *session) bool { return s.state.Paused[queue] },
		func(s *session, disabled bool) error {
			if pause := s.state.Pause; pause != nil && !disabled {
				fmt.Fprintf(s.err, "Nothing moves until `ckecli resume`, because every queue was paused %s\n", pause)
			}
			return s.store.SetPaused(s.ctx, authorOf(s), queue, disabled)
		})
}

func (a *app) pauseCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Stop every queue until `ckecli resume`; requests are still taken, and cancels still work",
		Example: `  ckecli pause --reason "incident 4711"`,
		Args:    exactly(0),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever finds the queues paused")
	cmd.RunE = a.run(func(s *session, _ []string) error {
		if phrase.Clip(reason) != reason {
			return errors.New("--reason must be UTF-8 text of at most 1,000 bytes; nothing was paused")
		}
		pause := &state.Pause{Author: authorOf(s), Reason: reason}
		if before := s.state.Pause; before != nil && (reason == "" || reason == before.Reason) {
			return render(s, before, func() { s.say("Every queue was already paused %s", before) })
		}
		if err := s.store.Pause(s.ctx, *pause); err != nil {
			return err
		}
		return render(s, pause, func() {
			s.say("Every queue is paused until `ckecli resume`. Hooks and commands that have started run to their end.")
		})
	})
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "End a pause; a queue that is disabled stays so",
		Example: "  ckecli resume",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if s.state.Pause == nil && s.readable("pause") == nil {
				s.say("There was no pause.")
			} else if err := s.store.Resume(s.ctx, authorOf(s)); err != nil {
				return err
			} else {
				s.say("Resumed.")
			}
			for _, queue := range cked.Queues() {
				if s.state.Paused[queue] {
					s.say("The %s queue stays disabled until `%s enable`.", queue, queue.Command())
				}
			}
			return nil
		}),
	}
}

// authorOf returns whoever runs the command, for the history.
func authorOf(s *session) state.Author {
	actor := s.actor()
	return state.Author{At: actor.At, By: actor.By}
}
