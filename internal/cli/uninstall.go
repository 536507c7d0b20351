package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
)

// uninstaller takes from a cluster what the session's state has put there, or what any has if there is no state.
type uninstaller struct {
	*session
	// holder is who has the claim on the cluster, or nil.
	holder *state.Holder
	// requests are the NodeRequests that have cked's finalizer.
	requests []apiv1.NodeRequest
}

func (a *app) uninstallCommand() *cobra.Command {
	var dryRun, yes bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Cancel open entries, take cked's marks from the cluster, and give up the claim on it",
		Long: `Abort open rollouts, cancel open entries, settle surged pods, take cked's marks from the Nodes, and
give up the claim on the cluster. A server that runs does no more work afterwards.

Declared labels, annotations and taints stay. So does the cordon of a node that is out for maintenance,
a reboot or a repair, or whose repair has failed.

With a state, this leaves alone what other states have marked. Without one, it cleans up after all of
them, from what the Nodes say.`,
		Example: `  ckecli uninstall --dry-run
  ckecli uninstall --yes`,
		Args: exactly(0),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done, and change nothing")
	yesFlag(cmd, &yes)
	cmd.RunE = a.unopened(func(s *session, _ []string) error {
		u := &uninstaller{session: s}
		cleanup, err := u.inspect()
		if err != nil {
			return err
		}
		needed := u.describe(s.out, cleanup)
		if !needed || dryRun {
			return nil
		}
		if err := u.checkRights(cleanup); err != nil {
			return err
		}
		switch {
		case yes:
		case !s.interactive():
			return errors.New("nothing was changed; pass --yes to uninstall")
		default:
			if err := s.confirm("Uninstall?"); err != nil {
				return err
			}
		}
		return u.run(cleanup)
	})
	return cmd
}

func (u *uninstaller) inspect() (_ strategy.Cleanup, err error) {
	if err = u.open(); errors.Is(err, errNoState) {
		u.state, err = state.New(), nil
	}
	if err == nil {
		err = u.connect()
	}
	if err == nil {
		u.holder, err = u.kube.Holder(u.ctx)
	}
	if err == nil {
		u.requests, err = u.finalizedRequests()
	}
	if err != nil {
		return strategy.Cleanup{}, err
	}
	// The copy that an import has left behind shares its ID, and so its marks, with the one that works.
	if h := u.holder; h != nil && h.State == u.state.ID && h.Generation > u.state.Claim.Generation {
		return strategy.Cleanup{}, fmt.Errorf("%s has a later copy of this state; to uninstall that one, pass its --config or --data-dir", h)
	}
	return u.cleanup()
}

func (u *uninstaller) cleanup() (strategy.Cleanup, error) {
	view, err := u.view(true)
	if err != nil {
		return strategy.Cleanup{}, err
	}
	return strategy.Uninstall(u.state, view, u.holder == nil || u.endsClaim(), time.Now()), nil
}

func (u *uninstaller) endsClaim() bool {
	return u.holder != nil && (u.state.Unused() || u.holder.State == u.state.ID)
}

// describe says what an uninstall would do, and reports whether that is anything.
func (u *uninstaller) describe(w io.Writer, c strategy.Cleanup) bool {
	if u.state.Unused() {
		fmt.Fprintln(w, "There is no state here, so this goes by what the Nodes say, whichever state has marked them.")
	} else {
		fmt.Fprintf(w, "This uninstalls the state %s.\n", cmp.Or(string(u.state.ID), "of an earlier release"))
	}
	var rollouts, entries, nodes, pods, requests, claim, others table
	for i := range u.requests {
		requests.add(u.requests[i].Name, "for "+u.requests[i].Spec.NodeName)
	}
	for _, r := range u.openRollouts() {
		rollouts.add(r.Name, string(r.Status), r.tally())
	}
	for _, e := range open(u.state.Entries) {
		entries.add(e.Node, string(e.Queue), standing(e))
	}
	for _, n := range c.Nodes {
		what := "loses cked's notes"
		switch {
		case n.KeepsCordon != "":
			what = "loses cked's marks, and stays cordoned: " + n.KeepsCordon
		case n.Before.Spec.Unschedulable && !n.After.Spec.Unschedulable:
			what = "loses cked's marks, and is uncordoned"
		case marks.Bears(n.Before):
			what = "loses cked's marks"
		}
		if owner := marks.OwnerOf(n.Before); owner != nil {
			what += "; marked by " + owner.String()
		}
		nodes.add(n.Before.Name, what)
	}
	for _, pod := range c.Surged {
		pods.add(pod.String(), "on "+pod.Node)
	}
	for _, node := range c.Others {
		by := "another state of an earlier release"
		if owner := marks.OwnerOf(node); owner != nil {
			by = owner.String()
		}
		others.add(node.Name, "marked by "+by)
	}
	if u.endsClaim() {
		claim.add(fmt.Sprintf("%s, last seen %s ago", u.holder, age(u.holder.RenewedAt)))
	} else if u.holder != nil {
		others.add("the claim", "held by "+u.holder.String())
	}
	section(w, "Rollouts to abort", rollouts)
	section(w, "Entries to cancel", entries)
	section(w, "Surged pods to give back, or to evict if their replacement is Ready", pods)
	section(w, "Nodes", nodes)
	section(w, "NodeRequests to take the finalizer from", requests)
	section(w, "The claim to give up", claim)
	section(w, "Left to other states", others)
	if len(rollouts)+len(entries)+len(pods)+len(nodes)+len(requests)+len(claim) == 0 {
		fmt.Fprintln(w, "There is nothing to uninstall.")
		return false
	}
	return true
}

// report says what is left for the administrator.
func (u *uninstaller) report(cleaned []strategy.NodeCleanup) {
	var cordoned table
	for _, n := range cleaned {
		if n.KeepsCordon != "" {
			cordoned.add(n.Before.Name, n.KeepsCordon)
		}
	}
	section(u.speech(), "Still cordoned; `kubectl uncordon NODE` gives one back once it works", cordoned)
	if owed := entryNodes(open(u.state.Entries)); len(owed) > 0 {
		u.say("\nThe on_cancel hook has yet to run for %s. `cked decommission --cancel NODE...` or a server runs it.", phrase.List(owed))
	}
	u.say("\nUninstalled. Stop cked's servers, because one that starts again claims the cluster again.")
}
