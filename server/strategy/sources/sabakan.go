package sources

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/server/strategy/round"
)

// sabakanMachines wants entries for the machines that sabakan retires or no longer reports, and
// withdraws those whose machine is back in service.
func sabakanMachines(r *round.Round) (w wants) {
	if r.Assets == nil {
		return w
	}
	for _, e := range r.Open {
		if !e.Policy.Returns && !e.Decided && e.Bound() {
			w.trackAsset(r, e)
		}
	}
	for _, e := range r.State.Entries {
		if m := backInService(r, e); m != nil {
			w.forget = append(w.forget, forgetting{e, stateOf(m)})
		}
	}
	for _, node := range r.Roster.Managed {
		if m := r.Assets.ByNode[node.Name]; m != nil && !m.InService() && openRetirement(r, node.Name) == nil {
			if e := outOfService(r, node, m); e != nil {
				w.create = append(w.create, e)
			}
		}
	}
	return w
}

// machineOf returns the machine that an entry is bound to, or else the one at its Node's address, or nil.
func machineOf(r *round.Round, e *cked.Entry) *inventory.Machine {
	if e.Asset.Serial == "" {
		return r.Assets.ByNode[e.Node]
	}
	machines := r.State.Sabakan.Machines
	if i, ok := slices.BinarySearchFunc(machines, e.Asset.Serial, func(m inventory.Machine, serial string) int { return cmp.Compare(m.Serial, serial) }); ok {
		return &machines[i]
	}
	return nil
}

// outOfService returns the entry that a Node gets for its machine's sake, or nil.
func outOfService(r *round.Round, node *corev1.Node, m *inventory.Machine) *cked.Entry {
	leaving := m.State.Leaving()
	// A cancel stands until its cause changes. sabakan itself has no way back from RETIRING.
	if Settled(r, node, func(past *cked.Entry) bool {
		return past.Asset.Serial == m.Serial || !leaving && past.Source == cked.FromSabakan
	}) {
		return nil
	}
	if leaving {
		e := cked.NewEntry(0, node, cked.FromSabakan, cked.Event{At: r.Now, Message: stateOf(m)})
		e.Asset = assetOf(m)
		return e
	}
	why := cked.Event{At: r.Now, Message: fmt.Sprintf("sabakan no longer reports machine %s", m.Serial)}
	e := cked.NewEntry(0, node, cked.FromSabakan, why)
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
func (w *wants) trackAsset(r *round.Round, e *round.Entry) {
	own := withdrawable(e, cked.FromSabakan)
	switch m := r.Assets.ByNode[e.Node]; {
	case own && !r.Roster.Manages(e.Live):
		w.withdraw = append(w.withdraw, withdrawal{e, "node_selector leaves it out"})
	case m == nil:
	case own && (m.InService() || !m.Missing && e.Status == cked.Held && e.Asset.Serial == ""):
		w.withdraw = append(w.withdraw, withdrawal{e, stateOf(m)})
	case e.Asset.Serial == "" && (m.State.Leaving() || !m.Missing && writesBack(r) && underWay(e.Entry)):
		w.apply = append(w.apply, application{e, round.Update(e, func(next *cked.Entry) { next.Asset = assetOf(m) })})
	}
}

// backInService returns the machine of a finished entry if sabakan has had it in service ever since.
func backInService(r *round.Round, e *cked.Entry) *inventory.Machine {
	cancelled := cancelStands(e) && (e.Source == cked.FromSabakan || e.Asset.Serial != "")
	if !cancelled && (!e.Retired() || !e.Asset.Retiring) {
		return nil
	}
	m := machineOf(r, e)
	if m == nil || !m.InService() || r.Ledger.Busy(WriteBackLane(e)) ||
		slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.At.After(r.Assets.AskedAt) }) {
		return nil
	}
	return m
}

func underWay(e *cked.Entry) bool {
	return e.Status == cked.Queued || e.Status == cked.Draining || e.Status == cked.Removing
}
