package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
)

// adder is the flags of a command that makes entries, with or without a server.
type adder struct {
	*request
	yes, wait bool
	limits    waitLimits
}

func (v verbs) newAdder(cmd *cobra.Command) *adder {
	ad := &adder{request: v.newRequest(cmd, v.queue)}
	cmd.Short = cmp.Or(cmd.Short, wordings[v.queue].purpose)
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

func (v verbs) addCommand(examples ...string) *cobra.Command {
	cmd := &cobra.Command{Use: wordings[v.queue].add + " NODE... | -l SELECTOR | -f FILE", Example: v.examples(examples...)}
	cmd.RunE = v.runAnywhere(v.newAdder(cmd).add)
	return cmd
}

func (ad *adder) waits() bool { return ad.wait || ad.limits != (waitLimits{}) }

func (ad *adder) add(s *session, args []string) error {
	// CKE's queues take requests while no server runs.
	if ad.waits() || !ad.Queue.SharedWithCKE() {
		if err := needServer(s); err != nil {
			return err
		}
	}
	if err := ad.prepare(s, args); err != nil {
		return err
	}
	entries, err := ad.submit(s)
	if err != nil {
		return err
	}
	return ad.finish(s, entries)
}

// finish waits for the entries of a stored request, or says how to.
func (ad *adder) finish(s *session, entries []*cked.Entry) error {
	s.warnIfLeaderless()
	if ad.waits() {
		return s.waitFor(entries, ad.goal())
	}
	return render(s, s.rows(entries), func() {
		if !ad.asCKE {
			s.say("Follow them with `%s wait`.", ad.Queue.Command())
		}
	})
}

// goal is what a wait for the request's entries ends with.
func (ad *adder) goal() waitGoal {
	if ad.Queue == cked.Maintenances && ad.Maintenance.Procedure == "" {
		return waitGoal{status: cked.InMaintenance, waitLimits: ad.limits}
	}
	return waitGoal{status: cked.Done, waitLimits: ad.limits}
}

// prepare checks a request, shows its plan, and on a terminal asks. It changes nothing.
func (ad *adder) prepare(s *session, args []string) error {
	c, err := ad.read(s, args)
	if err != nil {
		return err
	}
	ask := !ad.yes && !ad.asCKE && s.interactive()
	if err := ad.resolve(s, c, ask); err != nil {
		return err
	}
	ad.Approved = ad.Approved || ad.yes || ask
	entries, err := ad.entries(s)
	switch {
	case err != nil || len(entries) == 0:
	case ad.whole:
		ad.Consent, err = s.showPlan(ad.view, entries, ask)
	case ask:
		err = confirmUnplanned(s, entries)
	}
	return err
}

// showPlan shows the summary of a plan. If it asks, it returns the data that a yes has consented to lose.
func (s *session) showPlan(view *live.View, entries []*cked.Entry, ask bool) (requests.Consent, error) {
	if ask {
		return confirmPlan(s, view, entries)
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
	going := where(entries, func(e *cked.Entry) bool { return e.Status != cked.Held })
	if ad.Queue.SharedWithCKE() {
		s.name("Queued already", out.Merged)
		going = where(going, func(e *cked.Entry) bool { return slices.Contains(out.Made, e) })
	}
	s.name(wordings[ad.Queue].added, going)
	held := where(entries, func(e *cked.Entry) bool { return e.Status == cked.Held })
	if s.name("Held until `"+ad.Queue.Command()+" approve`", held); slices.ContainsFunc(held, heldAsTooMany) {
		s.say("They are more than approve_above lets go unconfirmed. Next time, --yes confirms them at once.")
	}
	gone := where(ad.gone, func(e *cked.Entry) bool { return e.Queue == ad.Queue })
	return slices.Concat(gone, ad.repeated, entries), nil
}

func heldAsTooMany(e *cked.Entry) bool { return e.HeldFor == cked.ReasonMassRemoval }

// name says what was done to some entries' nodes, if there are any.
func (s *session) name(what string, entries []*cked.Entry) {
	if len(entries) > 0 {
		s.say("%s: %s", what, strings.Join(slices.Compact(entryNodes(entries)), ", "))
	}
}
