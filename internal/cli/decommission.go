package cli

import (
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
)

func (a *app) decommissionCommand() *cobra.Command {
	v := verbs{a, cked.Decommissions}
	return v.group("Retire nodes, and follow or steer their way out",
		v.addCommand("add worker-1 --wait", `add -l rack=7 --batch rack-7 --hold --reason "lease ends"`),
		v.listCommand(), v.waitCommand(), v.forgetCommand())
}

func (v verbs) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "forget NODE...",
		Short:             "Let a retired machine rejoin the cluster",
		Example:           "  ckecli decommission forget worker-1",
		Args:              between(1, math.MaxInt),
		ValidArgsFunction: v.completeEntries(),
		RunE: v.run(func(s *session, args []string) error {
			latest, err := v.entriesOf(s, args)
			if err == nil {
				_, err = eligible(s, latest, true, "forget", func(e *cked.Entry) bool { return e.Status.Finished() })
			}
			if err != nil {
				return err
			}
			// An older entry may keep the machine out too.
			names := entryNodes(latest)
			past := where(s.queue(v.queue), func(e *cked.Entry) bool { return e.Status.Finished() && slices.Contains(names, e.Node) })
			_, err = s.store.Amend(s.ctx, past, func(e *cked.Entry) bool { return requests.Forget(s.actor(), e) })
			if err == nil {
				s.name("Forgotten", latest)
			}
			return err
		}),
	}
}
