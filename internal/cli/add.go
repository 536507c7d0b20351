package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
)

// adder is the flags of `decommission add`, which `cked decommission` takes too.
type adder struct {
	*request
	yes, wait bool
	limits    waitLimits
}

func (a *app) newAdder(cmd *cobra.Command) *adder {
	ad := &adder{request: a.newRequest(cmd)}
	flags := cmd.Flags()
	ad.remarkFlags(cmd)
	flags.BoolVar(&ad.Hold, "hold", false, "touch nothing until someone approves")
	flags.BoolVar(&ad.wait, "wait", false, "show progress until the nodes are done")
	ad.limits.flags(cmd)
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
		if err := s.needServer(); err != nil {
			return err
		}
		if err := ad.prepare(s, args); err != nil {
			return err
		}
		entries, err := ad.submit(s)
		if err != nil {
			return err
		}
		if ad.wait || ad.limits != (waitLimits{}) {
			return s.waitFor(entries, waitGoal{status: cked.Done, waitLimits: ad.limits})
		}
		return render(s, s.rows(entries), func() { s.say("Follow them with `ckecli decommission wait`.") })
	})
	return cmd
}

// prepare checks a request, shows its plan, and on a terminal asks. It changes nothing.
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
	if err != nil || !ad.whole || len(entries) == 0 {
		return err
	}
	ad.Consent, err = s.showPlan(ad.view, entries, ask)
	return err
}

// showPlan shows the summary of a plan. If it asks, it returns the data that a yes has consented to lose.
func (s *session) showPlan(view *live.View, entries []*cked.Entry, ask bool) (requests.Consent, error) {
	if ask {
		return s.confirmPlan(view, entries)
	}
	s.plan(view, entries).print(s.speech(), false)
	s.say("")
	return nil, nil
}

// submit stores the request, and returns its entries.
func (ad *adder) submit(s *session) ([]*cked.Entry, error) {
	out, err := ad.store(s, ad.view)
	if err != nil {
		return nil, err
	}
	entries := out.Entries
	s.name("Retiring", where(entries, func(e *cked.Entry) bool { return e.Status != cked.Held }))
	held := where(entries, func(e *cked.Entry) bool { return e.Status == cked.Held })
	if s.name("Held until `ckecli decommission approve`", held); slices.ContainsFunc(held, heldAsTooMany) {
		s.say("They are more than approve_above lets go unconfirmed. Next time, --yes confirms them at once.")
	}
	return slices.Concat(ad.gone, ad.repeated, entries), nil
}

func heldAsTooMany(e *cked.Entry) bool { return e.HeldFor == cked.ReasonMassRemoval }

// name says what was done to some entries' nodes, if there are any.
func (s *session) name(what string, entries []*cked.Entry) {
	if len(entries) > 0 {
		s.say("%s: %s", what, strings.Join(slices.Compact(entryNodes(entries)), ", "))
	}
}
