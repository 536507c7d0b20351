package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/rollout"
	"github.com/cked/cked/internal/text/phrase"
)

// rolloutStarter is the flags of `rollout start`.
type rolloutStarter struct {
	*request
	order                rollout.Order
	reboot, decommission bool
	yes, wait, dryRun    bool
	limits               waitLimits
}

func (a *app) rolloutStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start NAME (NODE... | -l SELECTOR | -f FILE | --all) (--procedure NAME | --reboot | --decommission)",
		Short: "Start a rollout: a canary first, then ever larger waves",
		Example: `  ckecli rollout start kernel-6.12 --all --procedure kernel --param version=6.12 --by-zone
  ckecli rollout start old-pool -l pool=old --decommission --waves 1,50%,100% --dry-run`,
	}
	st := &rolloutStarter{request: &request{selection: a.newSelection(cmd)}}
	st.order.Waves = rollout.DefaultWaves()
	flags := cmd.Flags()
	flags.BoolVar(&st.order.All, "all", false, "choose every managed node")
	procedureFlags(cmd, &st.Maintenance)
	flags.BoolVar(&st.reboot, "reboot", false, "reboot each node with reboot.reboot_command")
	flags.BoolVar(&st.decommission, "decommission", false, "retire each node")
	flags.Var(&st.order.Waves, "waves", "how many nodes have gone after each wave, as numbers or percentages")
	flags.BoolVar(&st.order.ByZone, "by-zone", false, "finish one zone before the next starts")
	flags.Var(&st.order.ControlPlane, "control-plane", "give control-plane nodes waves of their own, before or after all others")
	flags.DurationVar(&st.order.Soak, "soak", 10*time.Minute, "how long a wave has to work before the next starts")
	flags.IntVar(&st.order.MaxFailures, "max-failures", 0, "how many nodes may fail without stopping the rollout")
	flags.StringVar(&st.Reason, "reason", "", "`text` to keep on the rollout and its entries, such as a ticket number")
	flags.BoolVar(&st.Hold, "hold", false, "touch nothing until someone resumes the rollout")
	flags.BoolVar(&st.dryRun, "dry-run", false, "print the waves and the plan, and change nothing")
	flags.BoolVar(&st.wait, "wait", false, "show progress until the rollout has ended or failed")
	allowFlag(cmd, &st.Waivers)
	st.limits.flags(cmd)
	yesFlag(cmd, &st.yes)
	cmd.RunE = a.unopened(st.run)
	return cmd
}

func (st *rolloutStarter) run(s *session, args []string) error {
	c, err := st.readArgs(s, args)
	if err != nil {
		return err
	}
	if st.dryRun {
		err = s.openOrAssume()
	} else if err = s.open(); err == nil {
		err = needServer(s)
	}
	if err != nil {
		return err
	}
	r, entries, err := st.suppose(s, c)
	if err != nil {
		return err
	}
	if st.dryRun {
		return st.printDryRun(s, r, entries)
	}
	if err := st.showPlan(s, r, entries); err != nil {
		return err
	}
	tooMany := slices.ContainsFunc(entries, heldAsTooMany)
	st.Hold = st.Hold || tooMany
	err = s.retry(func() (err error) {
		if r, err = st.order.Start(s.actor(), s.state, &st.Request); err != nil {
			return err
		}
		return s.store.SaveRollout(s.ctx, r)
	})
	if err != nil {
		return err
	}
	if st.Hold {
		s.say("Held until `ckecli rollout resume %s`.", r.Name)
	} else {
		s.say("Started the rollout %s.", r.Name)
	}
	if tooMany {
		s.say("The nodes are more than approve_above lets go unconfirmed. Next time, --yes confirms them at once.")
	}
	if st.wait || st.limits != (waitLimits{}) {
		return waitForRollout(s, r, st.limits)
	}
	return render(s, s.rolloutStatus(r, nil), func() { s.say("Follow it with `ckecli rollout wait %s`.", r.Name) })
}

// readArgs checks all that needs neither etcd nor Kubernetes.
func (st *rolloutStarter) readArgs(s *session, args []string) (c choice, err error) {
	changed := st.cmd.Flags().Changed
	switch {
	case len(args) == 0:
		err = errors.New("give the rollout a name, such as kernel-6.12")
	case !exactlyOne(len(args) > 1, changed("selector"), changed("file"), st.order.All):
		err = errors.New("after the rollout's name, choose the nodes in one way: by name, with -l SELECTOR, with -f FILE or with --all")
	case !exactlyOne(st.Maintenance.Procedure != "", st.reboot, st.decommission):
		err = errors.New("say what is done to each node with one of --procedure NAME, --reboot and --decommission")
	case changed("param") && st.Maintenance.Procedure == "":
		err = errors.New("--param is for --procedure")
	}
	if err != nil {
		return c, usageError(st.cmd, err)
	}
	switch st.order.Name = args[0]; {
	case st.reboot:
		st.Queue = cked.Reboots
	case st.decommission:
		st.Queue = cked.Decommissions
	default:
		st.Queue = cked.Maintenances
	}
	if st.order.All {
		return choice{selector: labels.Everything()}, nil
	}
	c, err = st.read(s, args[1:])
	if err == nil && c.selector != nil {
		st.order.Selector = c.selector.String()
	}
	return c, err
}

func (st *rolloutStarter) asks(s *session) bool { return !st.yes && !st.dryRun && s.interactive() }

// suppose returns the rollout as it would be stored, and entries that stand for those that it will make.
func (st *rolloutStarter) suppose(s *session, c choice) (*cked.Rollout, []*cked.Entry, error) {
	if err := st.order.Validate(s.state); err != nil {
		return nil, nil, err
	}
	if err := st.resolve(s, c, st.dryRun || st.asks(s)); err != nil {
		return nil, nil, err
	}
	if len(st.Targets) == 0 {
		return nil, nil, errors.New("all the nodes are gone already, so there is nothing to roll out; `kubectl get nodes` lists those that are left")
	}
	st.Approved = st.Approved || st.yes || st.dryRun || st.asks(s)
	r, err := st.order.Start(s.actor(), s.state, &st.Request)
	if err != nil {
		return nil, nil, err
	}
	supposed := st.Request
	supposed.Hold, supposed.Targets = false, nil
	for _, listed := range r.Nodes {
		node := st.view.Node(listed.Name)
		supposed.Targets = append(supposed.Targets, requests.Target{Node: node, Address: requests.AddressOf(node, nil)})
	}
	out := supposed.Apply(s.actor(), s.state, st.view)
	return r, out.Entries, explain(out.Refusals)
}

// showPlan prints the plan, and on a terminal asks.
func (st *rolloutStarter) showPlan(s *session, r *cked.Rollout, entries []*cked.Entry) (err error) {
	if !st.whole {
		return nil
	}
	waves := wavesOf(r, st.view, s.state.Cluster.Decommission.ZoneLabel).table(false)
	if !st.asks(s) {
		s.plan(st.view, entries).inOrder(waves).print(s.speech(), false)
		s.say("")
		return nil
	}
	question := map[cked.Queue]string{cked.Decommissions: "Retire", cked.Reboots: "Reboot", cked.Maintenances: "Run " + st.Maintenance.Procedure + " on"}[st.Queue]
	question += fmt.Sprintf(" %s in %s", phrase.Count(len(r.Nodes), "node"), phrase.Count(len(r.WaveEnds), "wave"))
	st.Consent, err = confirmPlanInOrder(s, st.view, entries, waves, question)
	return err
}

func (st *rolloutStarter) printDryRun(s *session, r *cked.Rollout, entries []*cked.Entry) error {
	waves := wavesOf(r, st.view, s.state.Cluster.Decommission.ZoneLabel)
	out := struct {
		Name  string       `json:"name"`
		Waves plannedWaves `json:"waves"`
		Plan  plan         `json:"plan"`
	}{r.Name, waves, s.plan(st.view, entries)}
	return render(s, out, func() {
		out.Plan.inOrder(waves.table(true)).print(s.out, false)
		fmt.Fprintf(s.out, "\nEach wave but the last soaks for %s. This was a dry run; nothing was changed.\n", r.Soak.Duration)
	})
}

type plannedWave struct {
	Wave  int      `json:"wave"`
	Zones []string `json:"zones"`
	Nodes []string `json:"nodes"`
}

type plannedWaves []plannedWave

func wavesOf(r *cked.Rollout, view *live.View, zoneLabel string) plannedWaves {
	waves := make(plannedWaves, len(r.WaveEnds))
	for i := range waves {
		waves[i] = plannedWave{Wave: i + 1, Zones: []string{}}
	}
	for i, listed := range r.Nodes {
		wave := &waves[r.WaveOf(i)]
		wave.Nodes = append(wave.Nodes, listed.Name)
		if zone := view.Node(listed.Name).Labels[zoneLabel]; zone != "" && !slices.Contains(wave.Zones, zone) {
			wave.Zones = append(wave.Zones, zone)
		}
	}
	return waves
}

// table names every node, or else the first few of each wave.
func (waves plannedWaves) table(all bool) table {
	t := table{{"WAVE", "ZONE", "SIZE", "NODES"}}
	for _, wave := range waves {
		zones, nodes := "-", phrase.List(wave.Nodes)
		if len(wave.Zones) > 0 {
			zones = phrase.List(wave.Zones)
		}
		if all {
			nodes = strings.Join(wave.Nodes, ", ")
		}
		t.add(strconv.Itoa(wave.Wave), zones, strconv.Itoa(len(wave.Nodes)), nodes)
	}
	return t
}
