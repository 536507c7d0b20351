package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/external/alerts"
	"github.com/cked/cked/internal/external/members"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

func (a *app) planCommand() *cobra.Command {
	var detail bool
	cmd := &cobra.Command{
		Use:   "plan NODE... | -l SELECTOR | -f FILE",
		Short: "Show what taking nodes out would do, and change nothing",
		Long: `Show what taking nodes out would do: which workloads it would hurt, data that would be
lost, the order, what happens to each pod, whether the rest fits, and every blocker with its remedy.
It needs no server and changes nothing. The exit status is 2 if a blocker will not clear by itself.`,
		Example: `  ckecli plan worker-1 worker-2
  ckecli plan -l rack=7 --surge --detail
  ckecli plan --action reboot -l rack=7
  ckecli plan --action maintenance --procedure kernel worker-1`,
	}
	r := a.newRequest(cmd, cked.Queues()...)
	a.settingsFlag(cmd)
	r.supposed = true
	actionFlag(cmd, r)
	cmd.Flags().BoolVar(&detail, "detail", false, "show every node, pod and blocker")
	cmd.RunE = a.unopened(func(s *session, args []string) error {
		if err := r.checkAction(); err != nil {
			return err
		}
		c, err := r.read(s, args)
		if err != nil {
			return err
		}
		if err := s.openOrAssume(); err != nil {
			return err
		}
		if err := r.resolve(s, c, true); err != nil {
			return err
		}
		r.Approved = true
		out := r.Apply(s.actor(), s.state, r.view)
		if err := explain(out.Refusals); err != nil {
			return err
		}
		s.leave()
		r.repeated = out.Repeated
		r.sayWhatIsSkipped(s)
		p := s.plan(r.view, out.Entries)
		if err := render(s, p, func() { p.print(s.out, detail) }); err != nil || !p.NeedsAction {
			return err
		}
		return errShort
	})
	return cmd
}

// plan is what taking some nodes out would do.
type plan struct {
	config.Target
	// Harms are what it would do to workloads, the worst first.
	Harms  []drain.Harm        `json:"harms"`
	Nodes  []strategy.Forecast `json:"nodes"`
	Action cked.Queue          `json:"action"`
	// Fits says whether the pods fit on the nodes that stay. It is nil if that is not checked.
	Fits *bool `json:"fits"`
	// NeedsAction says that some blocker will not clear by itself.
	NeedsAction bool `json:"needs_action"`
	// MachinesKeepRunning says that Nodes are deleted and no post_remove hook is set.
	MachinesKeepRunning bool `json:"machines_keep_running"`
	// Advice qualifies the blockers.
	Advice []string `json:"advice,omitempty"`

	losses []*loss
	// rolloutWaves are shown in place of the order that the limits alone would give.
	rolloutWaves table
}

func (p plan) inOrder(rolloutWaves table) plan {
	p.rolloutWaves = rolloutWaves
	return p
}

func (s *session) plan(view *live.View, entries []*cked.Entry) plan {
	settings := &s.state.Cluster.Decommission
	snapshot := round.Snapshot{State: s.state, View: view, StateNode: s.config.StateNode, StateHost: s.config.StateHost()}
	if s.oneCommand && s.state.Leader == "" {
		snapshot.Scope = round.ScopeOf(state.RunOf(entries))
	}
	if settings.Alerts != nil {
		snapshot.Alerts = readNow(s.ctx, func(ctx context.Context) ([]string, error) { return alerts.Firing(ctx, *settings.Alerts) })
	}
	if etcd := s.config.ClusterEtcd; etcd != nil {
		snapshot.Members = new(readNow(s.ctx, members.Cluster{Config: *etcd}.List))
	}
	nodes, harms := strategy.Plan(snapshot, entries, time.Now())
	p := plan{Target: s.target, Harms: harms, Nodes: append([]strategy.Forecast{}, nodes...), Advice: adviceOn(nodes)}
	p.Action = cked.Decommissions
	if len(entries) > 0 {
		p.Action = entries[0].Queue
	}
	p.losses = lossesOf(view, p.Nodes)
	fits := true
	for _, node := range p.Nodes {
		fits = fits && node.Fits
		for _, b := range node.Blockers {
			p.NeedsAction = p.NeedsAction || b.NeedsAction
		}
	}
	if !fits || settings.CapacityCheck && !slices.ContainsFunc(entries, func(e *cked.Entry) bool { return e.Allows(cked.ReasonCapacity) }) {
		p.Fits = &fits
	}
	_, hooked := settings.Hooks[cked.PostRemove]
	p.MachinesKeepRunning = !hooked && slices.ContainsFunc(entries, func(e *cked.Entry) bool { return !e.KeepNode }) &&
		slices.ContainsFunc(nodes, func(node strategy.Forecast) bool { return !node.Returns })
	return p
}

func readNow[T any](ctx context.Context, read func(context.Context) (T, error)) reading.Of[T] {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	value, err := read(ctx)
	return reading.Of[T]{At: time.Now(), Value: value, Err: err}
}

func (p plan) print(w io.Writer, detail bool) {
	var fates []drain.PodForecast
	var unplaced table
	order := table{{"WAVE", "NODE", "PODS"}}
	for _, node := range p.Nodes {
		wave := "-"
		if node.Wave > 0 {
			wave = strconv.Itoa(node.Wave)
		}
		order.add(wave, node.Node, tally(node.Pods))
		fates = append(fates, node.Pods...)
		if len(node.Unplaced) > 0 {
			unplaced.add(node.Node, phrase.List(node.Unplaced))
		}
	}
	fmt.Fprintf(w, "%s.\n", p.Target)
	fmt.Fprintf(w, "Plan for %s: %s.\n", phrase.Count(len(p.Nodes), "node"), tally(fates))
	switch {
	case p.Fits == nil:
		fmt.Fprintln(w, "Capacity is not checked.")
	case *p.Fits:
		fmt.Fprintln(w, "The pods fit on the nodes that stay.")
	default:
		fmt.Fprintln(w, "The pods do NOT fit on the nodes that stay.")
	}
	short := func(t table) table { return t.cut(detail, "ckecli plan --detail") }
	section(w, "What will hurt", short(p.harmTable()))
	p.printLosses(w, detail)
	section(w, "To free the pods that stay Pending", short(p.commandTable()))
	section(w, "Pods of dead nodes that would stay Pending", short(unplaced))
	switch {
	case p.rolloutWaves != nil:
		section(w, "Waves", p.rolloutWaves)
	case detail || len(p.Nodes) <= maxShown:
		section(w, "Order", order)
	default:
		section(w, "Order", p.waves())
	}
	section(w, "Will not clear by itself", short(p.blockers(true)))
	section(w, "Will wait", short(p.blockers(false)))
	for _, node := range p.Nodes {
		if detail {
			section(w, "Pods on "+node.Node, podTable(node.Pods))
		}
	}
	for _, advice := range p.Advice {
		fmt.Fprintln(w, "\n"+advice)
	}
	if p.MachinesKeepRunning {
		fmt.Fprintln(w, "\n"+stillRunning)
	}
}

// tally counts pods by what becomes of them.
func tally(fates []drain.PodForecast) string {
	var parts []string
	for _, kind := range []struct {
		action pods.Action
		surge  bool
		words  string
	}{
		{pods.Evict, true, "to surge"}, {pods.Evict, false, "to evict"}, {pods.Wait, false, "to wait for"},
		{pods.Block, false, "in the way"}, {pods.Leave, false, "left in place"},
	} {
		n := 0
		for _, pod := range fates {
			if pod.Action == kind.action && pod.Surge == kind.surge {
				n++
			}
		}
		if n > 0 {
			parts = append(parts, phrase.Count(n, "pod")+" "+kind.words)
		}
	}
	if len(parts) == 0 {
		return "no pods"
	}
	return strings.Join(parts, ", ")
}

// waves names every node, a wave to a line.
func (p plan) waves() (t table) {
	for i, node := range p.Nodes {
		switch {
		case i > 0 && p.Nodes[i-1].Wave == node.Wave:
			t[len(t)-1][1] += ", " + node.Node
		case node.Wave == 0:
			t.add("blocked", node.Node)
		default:
			t.add("wave "+strconv.Itoa(node.Wave), node.Node)
		}
	}
	return t
}

// blockers lists each blocker once, with the nodes that it holds up.
func (p plan) blockers(needAction bool) (t table) {
	var order []cked.Blocker
	nodes := map[cked.Blocker][]string{}
	for _, node := range p.Nodes {
		for _, b := range node.Blockers {
			// Each node has a pod of its own in the way of one budget, and a command of its own for one gate.
			if b.Since, b.Pod, b.Command = (time.Time{}), "", ""; b.NeedsAction != needAction {
				continue
			}
			if nodes[b] == nil {
				order = append(order, b)
			}
			nodes[b] = append(nodes[b], node.Node)
		}
	}
	for _, b := range order {
		t.add(phrase.List(nodes[b]), string(b.Reason), b.Subject()+": "+b.Message)
	}
	return t
}
