package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/rules/requests"
)

// OneCommand returns `cked decommission`.
func OneCommand(flags *config.Flags, newEngine NewEngine) *cobra.Command {
	a := &app{flags: flags}
	cmd := &cobra.Command{
		Use:   "decommission NODE... | -l SELECTOR | -f FILE",
		Short: "Retire nodes with no server to set up: run the engine until they are done, and exit",
		Example: `  cked decommission worker-1 worker-2
  cked decommission -l rack=7 --surge`,
	}
	var cancel bool
	ad := verbs{a, cked.Decommissions}.newAdder(cmd)
	a.settingsFlag(cmd)
	cmd.Flags().BoolVar(&cancel, "cancel", false, "cancel the named nodes' decommission instead, and wait until it is undone")
	cmd.Flags().VarP(&a.format, "output", "o", "table, json or yaml")
	_ = cmd.Flags().MarkHidden("wait")
	intends := func() intent {
		return intent{queue: cked.Decommissions, takesNodes: !cancel || ad.Adopt, cancels: cancel}
	}
	cmd.RunE = a.withEngine(newEngine, intends, func(s *session, args []string) (job, error) {
		entries, hoped, err := ad.storeOrCancel(s, args, cancel)
		return job{
			entries: entries,
			// A Node may also opt out once its entry is stored.
			goal: waitGoal{status: hoped, waitLimits: ad.limits, hopeless: heldForOptOut},
			advise: func(left []*cked.Entry) {
				sayWhatOptedOut(s, where(left, heldForOptOut), "cked decommission")
				sayHowToResume(s, where(left, func(e *cked.Entry) bool { return e.Status != cked.Held }), cancel)
			},
		}, err
	})
	return cmd
}

// storeOrCancel writes the request or the cancel, and returns the status that its entries should end in.
func (ad *adder) storeOrCancel(s *session, args []string, cancel bool) ([]*cked.Entry, cked.Status, error) {
	if cancel {
		if len(args) == 0 {
			return nil, "", usageError(ad.cmd, errors.New("--cancel takes the names of the nodes"))
		}
		entries, err := cancelNamed(s, args, ad.Adopt)
		return entries, cked.Cancelled, err
	}
	entries, err := ad.storeUnattended(s, args, "cked decommission")
	return entries, cked.Done, err
}

// storeUnattended writes the request of a command that brings its own engine.
func (ad *adder) storeUnattended(s *session, args []string, command string) ([]*cked.Entry, error) {
	if err := ad.prepare(s, args); err != nil {
		return nil, err
	}
	// It would wait for an approval that no script is going to give.
	supposed, _ := ad.entries(s)
	if optedOut := where(supposed, func(e *cked.Entry) bool { return requests.OptedOut(e, ad.view.Node(e.Node)) }); len(optedOut) > 0 {
		return nil, fmt.Errorf("the selector chooses nodes that have opted out with a do-not-disrupt annotation; leave them out, or choose them by name: `%s %s`",
			command, strings.Join(entryNodes(optedOut), " "))
	}
	if slices.ContainsFunc(supposed, heldAsTooMany) {
		return nil, errors.New("the selector chooses more nodes than approve_above lets go unconfirmed; check them with `ckecli plan`, then pass --yes")
	}
	return ad.submit(s)
}

func heldForOptOut(e *cked.Entry) bool { return requests.OptedOut(e, nil) }

func sayHowToResume(s *session, left []*cked.Entry, cancelling bool) {
	if len(left) == 0 {
		return
	}
	names := strings.Join(slices.Compact(entryNodes(left)), " ")
	s.say("Unless a server runs, these stay as they are now. With the same flags:")
	if cancelling {
		s.say("  to resume: cked decommission --cancel %s", names)
	} else {
		s.say("  to resume: cked decommission %s\n  to cancel: cked decommission --cancel %[1]s", names)
	}
}

// OneCommandMaintenance returns `cked maintenance`.
func OneCommandMaintenance(flags *config.Flags, newEngine NewEngine) *cobra.Command {
	v := verbs{&app{flags: flags}, cked.Maintenances}
	cmd := group("maintenance", "Take nodes out of service and bring them back, with no server to set up", v.startOnce(newEngine), v.endOnce(newEngine))
	cmd.PersistentFlags().VarP(&v.format, "output", "o", "table, json or yaml")
	return cmd
}

func (v verbs) startOnce(newEngine NewEngine) *cobra.Command {
	const command = "cked maintenance start"
	cmd := &cobra.Command{
		Use:     "start NODE... | -l SELECTOR | -f FILE",
		Short:   "Run the engine until the nodes are drained, or with --procedure until they are back, and exit",
		Example: "  " + command + " worker-1\n  " + command + " -l pool=db --procedure kernel",
	}
	ad := v.newAdder(cmd)
	v.settingsFlag(cmd)
	_ = cmd.Flags().MarkHidden("wait")
	intends := func() intent { return intent{queue: v.queue, takesNodes: true} }
	cmd.RunE = v.withEngine(newEngine, intends, func(s *session, args []string) (job, error) {
		entries, err := ad.storeUnattended(s, args, command)
		goal := ad.goal()
		goal.hopeless, goal.endsAll = heldForOptOut, (*cked.Entry).ProcedureFailed
		return job{entries: entries, goal: goal, advise: func(left []*cked.Entry) {
			sayWhatOptedOut(s, where(left, heldForOptOut), command)
			if failed := where(left, (*cked.Entry).ProcedureFailed); len(failed) > 0 {
				s.say("To try again, run `%s approve %s --retry` before you resume.", v.queue.Command(), strings.Join(entryNodes(failed), " "))
			}
			if len(left) > 0 {
				s.say("Unless a server runs, these stay as they are now. With the same flags:")
				s.say("  to resume: %s %s\n  to give them back: cked maintenance end %[2]s", command, strings.Join(entryNodes(left), " "))
			}
			if lent := where(s.current(entries), (*cked.Entry).Lent); len(lent) > 0 {
				s.say("When your work is done: cked maintenance end %s", strings.Join(entryNodes(lent), " "))
			}
		}}, err
	})
	return cmd
}

func (v verbs) endOnce(newEngine NewEngine) *cobra.Command {
	en := v.newEnder()
	v.settingsFlag(en.cmd)
	en.cmd.Short, en.cmd.Example = "Run the engine until the nodes are back in service, and exit", "  cked maintenance end worker-1"
	intends := func() intent { return intent{queue: v.queue, takesNodes: false, cancels: false} }
	en.cmd.RunE = v.withEngine(newEngine, intends, func(s *session, args []string) (job, error) {
		entries, err := en.end(s, args)
		goal := en.goal()
		goal.hopeless = (*cked.Entry).ProcedureFailed
		return job{entries: entries, goal: goal, advise: func(left []*cked.Entry) {
			if len(left) > 0 {
				s.say("Unless a server runs, these stay as they are now. With the same flags:")
				s.say("  to resume: cked maintenance end %s", strings.Join(entryNodes(left), " "))
			}
		}}, err
	})
	return en.cmd
}
