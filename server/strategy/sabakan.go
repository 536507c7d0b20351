package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/op"
	"github.com/cked/cked/sabakan"
)

// writeBackLanes is how many calls may change sabakan at once.
const writeBackLanes = 8

// assets is sabakan's last good reply, matched with the Nodes.
type assets struct {
	askedAt time.Time
	byNode  map[string]*inventory.Machine
	// inService counts the machines that are, and ready those of them that are Ready Nodes.
	inService, ready int
}

// matchAssets returns nil unless the stored machines answer the search as it now stands.
func (d *decision) matchAssets() *assets {
	s, poll := &d.State.Sabakan, d.State.Polls[state.Sabakan]
	if poll.LastSuccess.IsZero() || poll.Search != s.Membership.Revision || d.State.Halt() != nil {
		return nil
	}
	a := &assets{askedAt: poll.LastSuccess, byNode: make(map[string]*inventory.Machine, len(s.Machines))}
	for i := range s.Machines {
		m := &s.Machines[i]
		found := d.roster.Find(m.Address)
		if m.InService() {
			if a.inService++; slices.ContainsFunc(found, live.Ready) {
				a.ready++
			}
		}
		// Addresses get reused, so a reply says nothing of a Node that has registered since.
		if len(found) == 1 && d.roster.Manages(found[0]) && found[0].CreationTimestamp.Time.Before(a.askedAt) {
			a.byNode[found[0].Name] = m
		}
	}
	return a
}

// asset returns the machine that an entry is bound to, or else the one at its Node's address, or nil.
func (d *decision) asset(e *cked.Entry) *inventory.Machine {
	if e.Asset.Serial == "" {
		return d.assets.byNode[e.Node]
	}
	machines := d.State.Sabakan.Machines
	if i, ok := slices.BinarySearchFunc(machines, e.Asset.Serial, func(m inventory.Machine, serial string) int { return cmp.Compare(m.Serial, serial) }); ok {
		return &machines[i]
	}
	return nil
}

// followSabakan makes entries for the machines that sabakan retires or no longer reports, and
// withdraws those whose machine is back in service.
func (d *decision) followSabakan() {
	if d.assets == nil {
		return
	}
	for _, e := range d.open {
		if e.Queue == cked.Decommissions && !e.decided && e.Machine.Is(e.node) {
			d.trackAsset(e)
		}
	}
	for _, e := range d.State.Entries {
		d.forgetAsset(e)
	}
	var batch []*cked.Entry
	for _, node := range d.roster.Managed {
		if m := d.assets.byNode[node.Name]; m != nil && !m.InService() && d.openDecommission(node.Name) == nil {
			if e := d.outOfService(node, m, d.nextIndex(batch)); e != nil {
				batch = append(batch, e)
			}
		}
	}
	d.create(batch)
}

// outOfService returns the entry that a Node gets for its machine's sake, or nil.
func (d *decision) outOfService(node *corev1.Node, m *inventory.Machine, index int64) *cked.Entry {
	leaving := m.State.Leaving()
	// A cancel stands until its cause changes. sabakan itself has no way back from RETIRING.
	if d.settledBefore(node, func(past *cked.Entry) bool {
		return past.Asset.Serial == m.Serial || !leaving && past.Source == cked.FromSabakan
	}) {
		return nil
	}
	if leaving {
		e := cked.NewEntry(index, node, cked.FromSabakan, cked.Event{At: d.now, Message: stateOf(m)})
		e.Asset = assetOf(m)
		return e
	}
	why := cked.Event{At: d.now, Message: fmt.Sprintf("sabakan no longer reports machine %s", m.Serial)}
	e := cked.NewEntry(index, node, cked.FromSabakan, why)
	e.Hold(cked.ReasonMissingFromInventory, why)
	return e
}

func stateOf(m *inventory.Machine) string {
	return fmt.Sprintf("machine %s is %s in sabakan", m.Serial, m.State)
}

func assetOf(m *inventory.Machine) cked.Asset {
	return cked.Asset{Serial: m.Serial, Retiring: m.State.Leaving(), Retired: m.State == inventory.Retired}
}

// trackAsset withdraws sabakan's own entry once its cause has gone, and binds any entry to its
// machine once that is leaving, or is about to be told so.
func (d *decision) trackAsset(e *entry) {
	own := e.Source == cked.FromSabakan && e.Status.Cancellable()
	switch m := d.assets.byNode[e.Node]; {
	case own && !d.roster.Manages(e.node):
		d.recall(e, "node_selector leaves it out")
	case m == nil:
	case own && (m.InService() || !m.Missing && e.Status == cked.Held && e.Asset.Serial == ""):
		d.recall(e, stateOf(m))
	case e.Asset.Serial == "" && (m.State.Leaving() || !m.Missing && d.writesBack() && underWay(e.Entry)):
		d.update(e, func(next *cked.Entry) { next.Asset = assetOf(m) })
	}
}

// forgetAsset lets go of a finished entry whose machine sabakan has had in service ever since.
func (d *decision) forgetAsset(e *cked.Entry) {
	cancelled := e.Status == cked.Cancelled && (e.Source == cked.FromSabakan || e.Asset.Serial != "")
	if e.Queue != cked.Decommissions || e.Forgotten || !cancelled && (!e.Retired() || !e.Asset.Retiring) {
		return
	}
	m := d.asset(e)
	if m == nil || !m.InService() || d.busy(writeBackLane(e)) {
		return
	}
	if !slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.At.After(d.assets.askedAt) }) {
		d.forget(e, stateOf(m))
	}
}

func (d *decision) writesBack() bool {
	return d.State.Cluster.Sabakan.WriteBack && !d.State.Paused[cked.Decommissions]
}

func underWay(e *cked.Entry) bool {
	return e.Status == cked.Queued || e.Status == cked.Draining || e.Status == cked.Removing
}

// writeBackLane is no node's own, so that a slow sabakan holds up no drain.
func writeBackLane(e *cked.Entry) work.Lane {
	return work.Lane{Node: fmt.Sprintf("sabakan/%d", e.Index%writeBackLanes), Background: true}
}

// writeBack tells sabakan how far each decommission has come.
func (d *decision) writeBack() {
	if d.assets == nil || !d.writesBack() {
		return
	}
	client := sabakan.Client{URL: d.State.Sabakan.URL}
	for _, e := range d.State.Entries {
		// RETIRING cannot be taken back, so it waits for the end unless a person has asked.
		asked := underWay(e) && (e.Approved || e.Source == cked.FromRequest)
		if e.Asset.Serial == "" || e.Asset.Retired || !asked && !e.Retired() {
			continue
		}
		next := inventory.Retiring
		if m := d.asset(e); e.Asset.Retiring || m != nil && m.State.Leaving() {
			next = inventory.Retired
		}
		if (next == inventory.Retiring || e.Retired()) && !d.changing(e) {
			d.noticeIf(state.Failing, e.Node, d.start(work.Task{Lane: writeBackLane(e), Operator: op.WriteBack(e, client, next), Entry: e}))
		}
	}
}

// workersGate keeps sabakan from shrinking a cluster that lacks too many of its machines already.
func workersGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	const constraint = "minimum-workers-rate"
	switch a, rate := d.assets, d.State.Constraints.MinimumWorkersRate; {
	case e.Source != cked.FromSabakan:
	case a == nil && d.State.Sabakan.WritesCluster:
		return wait(cked.ReasonUnhealthyCluster, constraint, "sabakan has not answered since its settings changed; see `ckecli status`")
	case a == nil && !e.Approved:
		return stuck(cked.ReasonPaused, "sabakan", "the integration that asked for this is off; `ckecli sabakan enable` resumes it, or approve or cancel the entry")
	case a != nil && a.ready*100 < rate*a.inService:
		return wait(cked.ReasonUnhealthyCluster, constraint, "%d of sabakan's %d machines in service are Ready nodes, and %s is %d%%; it opens when more are%s",
			a.ready, a.inService, constraint, rate, waiver(e, cked.ReasonUnhealthyCluster))
	}
	return nil
}
