package server

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/provider"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/sabakan"
	"github.com/cked/cked/server/loop"
)

// inventories holds the pollers of the systems that know the machines.
type inventories struct {
	sabakan    poller[struct{}]
	autoRepair poller[[]inventory.Machine]
	provider   poller[inventory.Verdicts]
}

// Poll starts the polls that are due, and returns when the next one is, or zero.
func (t *term) Poll(ctx context.Context, st *state.State) time.Time {
	questions := map[state.Inventory]question{}
	for inventory := range st.Polls {
		q := question{inventory: inventory, interval: t.interval}
		switch inventory {
		case state.Sabakan:
			q.search, q.template = st.Sabakan.Membership.Revision, st.Sabakan.Template
		case state.AutoRepair:
			q.search, q.constraints = st.Sabakan.Repairs.Revision, st.Constraints
		case state.Provider:
			q.interval, q.command = provider.Interval(*st.Cluster.Provider), st.Cluster.Provider.Command
		}
		// What is unreadable must not be overwritten. A one-command run follows no source, but takes
		// the provider's word that a machine is off.
		if st.Halt() == nil && (!t.isOneCommand() || inventory == state.Provider) {
			questions[inventory] = q
		}
	}
	i := &t.inventories
	next := i.sabakan.poll(ctx, t, st, questions[state.Sabakan], t.askSabakan)
	next = loop.Earliest(next, i.autoRepair.poll(ctx, t, st, questions[state.AutoRepair], askAiling))
	return loop.Earliest(next, i.provider.poll(ctx, t, st, questions[state.Provider], t.askProvider))
}

func (t *term) askSabakan(ctx context.Context, st *state.State, _ struct{}) (f state.Finding, none struct{}, err error) {
	s := &st.Sabakan
	reply, err := sabakan.Client{URL: s.URL}.Search(ctx, s.Membership.Variables)
	if err != nil {
		return f, none, err
	}
	retired, finder := map[string]bool{}, roster.NewFinder(t.nodeView())
	for _, e := range st.Entries {
		retired[e.Node] = retired[e.Node] || e.Retired() && slices.ContainsFunc(finder.Find(e.Node), e.Machine.Runs)
	}
	g, err := sabakan.Generate(s.Template, reply, s.Machines, func(address string) (standing sabakan.Standing) {
		for _, node := range finder.Find(address) {
			standing = sabakan.Standing{Registered: true, ControlPlane: cked.HasAPIServerRole(node), Retired: retired[node.Name]}
		}
		return standing
	})
	f.Generated, f.Poll.Skipped = &g, g.Skipped
	return f, none, err
}

func askAiling(ctx context.Context, st *state.State, _ []inventory.Machine) (state.Finding, []inventory.Machine, error) {
	machines, err := sabakan.Client{URL: st.Sabakan.URL}.Search(ctx, st.Sabakan.Repairs.Variables)
	return state.Finding{}, machines, err
}

func (t *term) askProvider(ctx context.Context, st *state.State, last inventory.Verdicts) (f state.Finding, _ inventory.Verdicts, err error) {
	managed := roster.New(t.nodeView(), st.Cluster).Managed
	nodes := slices.DeleteFunc(managed, func(node *corev1.Node) bool { return node.Spec.ProviderID == "" })
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.Spec.ProviderID
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	if err := t.lease.Check(); err != nil {
		return f, nil, err
	}
	reply, err := provider.Ask(ctx, *st.Cluster.Provider, ids)
	if err != nil {
		return f, nil, err
	}
	f.Instances, f.Poll.Skipped = reply.Instances(ids, st.Instances), reply.Skipped
	return f, reply.Verdicts(nodes, last), nil
}

// nodeView returns a view of the Nodes alone, so that a poll does not hold the cache while it works.
func (t *term) nodeView() *live.View {
	view := live.NewView()
	for _, node := range t.cache.Nodes() {
		view.Nodes.Put(node)
	}
	return view
}
