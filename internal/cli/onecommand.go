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
	ad := a.newAdder(cmd)
	a.settingsFlag(cmd)
	cmd.Flags().BoolVar(&cancel, "cancel", false, "cancel the named nodes' decommission instead, and wait until it is undone")
	cmd.Flags().VarP(&a.format, "output", "o", "table, json or yaml")
	_ = cmd.Flags().MarkHidden("wait")
	cmd.RunE = a.withEngine(newEngine, func(s *session, args []string) (job, error) {
		entries, hoped, err := ad.storeOrCancel(s, args, cancel)
		return job{
			entries: entries,
			// A Node may also opt out once its entry is stored.
			goal: waitGoal{status: hoped, waitLimits: ad.limits, hopeless: heldForOptOut},
			advise: func(left []*cked.Entry) {
				s.sayWhatOptedOut(where(left, heldForOptOut), "cked decommission")
				sayHowToResume(s, where(left, func(e *cked.Entry) bool { return e.Status != cked.Held }), cancel)
			},
		}, err
	})
	return cmd
}

// storeOrCancel writes the request or the cancel, and returns the status that its entries should end in.
func (ad *adder) storeOrCancel(s *session, args []string, cancel bool) ([]*cked.Entry, cked.Status, error) {
	// Undoing its own work is all that a state may do under the claim of another.
	if !cancel || ad.Adopt {
		if err := s.checkClaim(); err != nil {
			return nil, "", err
		}
	}
	if cancel {
		if len(args) == 0 {
			return nil, "", usageError(ad.cmd, errors.New("--cancel takes the names of the nodes"))
		}
		entries, err := s.cancelNamed(args, ad.Adopt)
		return entries, cked.Cancelled, err
	}
	if err := ad.prepare(s, args); err != nil {
		return nil, "", err
	}
	// It would wait for an approval that no script is going to give.
	supposed, _ := ad.entries(s)
	if optedOut := where(supposed, func(e *cked.Entry) bool { return requests.OptedOut(e, ad.view.Node(e.Node)) }); len(optedOut) > 0 {
		return nil, "", fmt.Errorf("the selector chooses nodes that have opted out with a do-not-disrupt annotation; leave them out, or retire them by name: `cked decommission %s`",
			strings.Join(entryNodes(optedOut), " "))
	}
	if slices.ContainsFunc(supposed, heldAsTooMany) {
		return nil, "", errors.New("the selector chooses more nodes than approve_above lets go unconfirmed; check them with `ckecli plan`, then pass --yes")
	}
	entries, err := ad.submit(s)
	return entries, cked.Done, err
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
