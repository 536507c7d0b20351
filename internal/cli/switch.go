package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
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
		command("is-enabled", "Print false if "+what+" is paused, and true if not", func(s *session) error {
			_, err := fmt.Fprintln(s.out, !disabled(s))
			return err
		}),
	}
}

func (a *app) queueSwitch(queue cked.Queue) []*cobra.Command {
	return a.switchCommands(queue.CommandName(), "the "+string(queue)+" queue",
		func(s *session) bool { return s.state.Paused[queue] },
		func(s *session, paused bool) error { return s.store.SetPaused(s.ctx, queue, paused) })
}
