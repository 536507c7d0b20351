package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

// adder is the flags of `decommission add`, which `cked decommission` takes too.
type adder struct {
	*request
	yes, wait bool
	timeout   time.Duration
}

func (a *app) newAdder(cmd *cobra.Command) *adder {
	ad := &adder{request: a.newRequest(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&ad.Reason, "reason", "", "`text` to keep on the entries, such as a ticket number")
	flags.StringVar(&ad.Batch, "batch", "", "`name` by which to list, approve, cancel or wait for these entries")
	flags.BoolVar(&ad.Hold, "hold", false, "touch nothing until someone approves")
	flags.BoolVar(&ad.wait, "wait", false, "show progress until the nodes are done")
	timeoutFlag(cmd, &ad.timeout)
	yesFlag(cmd, &ad.yes)
	return ad
}

func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "confirm without being asked; this is no consent to losing data")
}

func (a *app) addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NODE... | -l SELECTOR | -f FILE",
		Short: "Retire nodes: mark, cordon, drain within their PodDisruptionBudgets, and delete",
		Example: `  ckecli decommission add worker-1 --wait
  ckecli decommission add -l rack=7 --batch rack-7 --hold --reason "lease ends"`,
	}
	ad := a.newAdder(cmd)
	cmd.RunE = a.run(func(s *session, args []string) error {
		if err := s.needLeader(); err != nil {
			return err
		}
		if err := ad.prepare(s, args); err != nil {
			return err
		}
		entries, err := ad.submit(s)
		if err != nil {
			return err
		}
		if ad.wait || ad.timeout > 0 {
			return s.waitFor(entries, waitGoal{status: cked.Done, timeout: ad.timeout})
		}
		return render(s, s.rows(entries), func() { s.say("Follow them with `ckecli decommission wait`.") })
	})
	return cmd
}

// prepare checks a request, and on a terminal shows its plan and asks. It changes nothing.
func (ad *adder) prepare(s *session, args []string) error {
	c, err := ad.read(s, args)
	if err != nil {
		return err
	}
	ask := !ad.yes && s.interactive()
	if err := ad.resolve(s, c, ask); err != nil {
		return err
	}
	ad.Approved = ad.Approved || ad.yes || ask
	entries, err := ad.entries(s)
	if err != nil || !ask || len(entries) == 0 {
		return err
	}
	ad.Consent, err = s.confirmPlan(ad.view, entries)
	return err
}

// submit stores the request, and returns its entries.
func (ad *adder) submit(s *session) ([]*cked.Entry, error) {
	out, err := s.submit(&ad.Request, ad.view)
	if err != nil {
		return nil, err
	}
	entries := out.Entries
	s.name("Gone already", ad.gone)
	s.name("Retiring", where(entries, func(e *cked.Entry) bool { return e.Status != cked.Held }))
	held := where(entries, func(e *cked.Entry) bool { return e.Status == cked.Held })
	if s.name("Held until `ckecli decommission approve`", held); slices.ContainsFunc(held, heldAsTooMany) {
		s.say("They are more than approve_above lets go unconfirmed. Next time, --yes confirms them at once.")
	}
	return slices.Concat(ad.gone, entries), nil
}

func heldAsTooMany(e *cked.Entry) bool { return e.HeldFor == cked.ReasonMassRemoval }

// name says what was done to some entries' nodes, if there are any.
func (s *session) name(what string, entries []*cked.Entry) {
	if len(entries) > 0 {
		s.say("%s: %s", what, strings.Join(slices.Compact(entryNodes(entries)), ", "))
	}
}
