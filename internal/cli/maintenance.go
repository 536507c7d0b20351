package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) maintenanceCommand() *cobra.Command {
	v := verbs{a, cked.Maintenances}
	return v.group("Take nodes out of service for some work, and bring them back",
		v.addCommand(`start worker-1 --reason "swap a DIMM" --until 4h --wait`, "start -l pool=db --procedure kernel --param version=6.12"),
		v.endCommand(), v.parkCommand(), v.listCommand(), v.waitCommand())
}

// ender is the flags of `maintenance end`.
type ender struct {
	*scope
	limits waitLimits
}

func (v verbs) newEnder() *ender {
	cmd := &cobra.Command{Use: "end NODE... | -l SELECTOR | --batch NAME | --all", Short: "Give nodes back, once they work"}
	en := &ender{scope: v.newScope(cmd).orAll()}
	en.limits.flags(cmd)
	return en
}

func (v verbs) endCommand() *cobra.Command {
	var wait bool
	en := v.newEnder()
	en.cmd.Example = v.examples("end worker-1 --wait", "end --batch rack-7")
	en.cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the nodes are back")
	en.cmd.RunE = v.runAnywhere(func(s *session, args []string) error {
		wait = wait || en.limits != (waitLimits{})
		if err := s.needLeader(); err != nil && wait {
			return err
		}
		entries, err := en.end(s, args)
		switch {
		case err != nil:
			return err
		case wait:
			return s.waitFor(entries, en.goal())
		}
		return render(s, s.rows(entries), func() {})
	})
	return en.cmd
}

func (en *ender) goal() waitGoal {
	return waitGoal{status: cked.Done, orCancelled: true, waitLimits: en.limits}
}

// end asks for the chosen nodes back, and returns their entries. It can be repeated.
func (en *ender) end(s *session, args []string) ([]*cked.Entry, error) {
	entries, err := en.entries(s, args)
	if err != nil {
		return nil, err
	}
	finished := where(entries, func(e *cked.Entry) bool { return e.Status.Finished() })
	entries = open(entries)
	// An end skips the wait for a reboot and the check, which only naming a node may ask for.
	underWay := where(entries, func(e *cked.Entry) bool {
		return len(args) == 0 && e.HandedOver() && e.Attempt.Run != nil && !e.ProcedureFailed() && !e.Maintenance.Ended
	})
	entries = where(entries, func(e *cked.Entry) bool { return !slices.Contains(underWay, e) })
	// With no leader, it has been cut short.
	running := func(e *cked.Entry) bool { return e.ProcedureRunning() && s.state.Leader != "" }
	if busy := where(entries, running); len(busy) > 0 {
		return nil, fmt.Errorf("the procedure is running on %s, and gives the node back by itself; wait for it, or stop it with `%s cancel`",
			phrase.List(entryNodes(busy)), en.queue.Command())
	}
	s.name("Ended already", finished)
	s.name("Left to their procedure", underWay)
	if len(finished)+len(underWay)+len(entries) == 0 {
		s.say("There is nothing to end.")
	}
	var ending []*cked.Entry
	_, err = amend(s, entries, func(e *cked.Entry) bool { return !running(e) && requests.End(s.actor(), e) }, func(saved []*cked.Entry) {
		ending = sayWhoKeeps(s, saved)
		s.name("Giving back", where(ending, (*cked.Entry).HandedOver))
		s.name("Cancelling", where(ending, func(e *cked.Entry) bool { return e.Status == cked.Cancelling }))
	})
	return slices.Concat(finished, underWay, ending), err
}

func (v verbs) parkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "park NODE... | -l SELECTOR | --batch NAME | --all",
		Short:   "Free the slot of a drained node that will be out for days; it then counts toward max_unhealthy",
		Example: v.examples("park worker-1"),
	}
	sc := v.newScope(cmd).orAll()
	cmd.RunE = v.run(func(s *session, args []string) error {
		entries, err := sc.entries(s, args)
		if err != nil {
			return err
		}
		park := func(e *cked.Entry) bool { return requests.Park(s.actor(), e) }
		entries, err = eligible(s, entries, len(args) > 0, "park", func(e *cked.Entry) bool { return park(e.Clone()) })
		if err != nil {
			return fmt.Errorf("%w\nA node can be parked once it is drained, and while no procedure runs on it or waits to be retried", err)
		}
		_, err = amend(s, entries, park, func(saved []*cked.Entry) { s.name("Parked", saved) })
		return err
	})
	return cmd
}
