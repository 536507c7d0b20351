package sources

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/op"
	"github.com/cked/cked/sabakan"
	"github.com/cked/cked/server/strategy/round"
)

// writeBackLanes is how many calls may change sabakan at once.
const writeBackLanes = 8

func writesBack(r *round.Round) bool {
	return r.State.Cluster.Sabakan.WriteBack && !r.State.Stopped(cked.Decommissions)
}

// WriteBackLane is no node's own, so that a slow sabakan holds up no drain.
func WriteBackLane(e *cked.Entry) work.Lane {
	return work.Lane{Node: fmt.Sprintf("sabakan/%d", e.Index%writeBackLanes), Background: true}
}

// WriteBack tells sabakan how far each decommission has come.
func WriteBack(r *round.Round) {
	if r.Assets == nil || !writesBack(r) {
		return
	}
	client := sabakan.Client{URL: r.State.Sabakan.URL}
	for _, e := range r.State.Entries {
		// RETIRING cannot be taken back, so it waits for the end unless a person has asked.
		asked := underWay(e) && (e.Approved || e.Source == cked.FromRequest) && (e.Rollout == nil || e.Attempt != nil)
		if e.Asset.Serial == "" || e.Asset.Retired || !asked && !e.Retired() || !r.Scope.Has(e.Node) {
			continue
		}
		next := inventory.Retiring
		if m := machineOf(r, e); e.Asset.Retiring || m != nil && m.State.Leaving() {
			next = inventory.Retired
		}
		if (next == inventory.Retiring || e.Retired()) && !r.Changing(e) {
			r.Apply(nil, r.Ledger.Start(work.Task{Lane: WriteBackLane(e), Operator: op.WriteBack(e, client, next), Entry: e}).AsNotices(e.Node))
		}
	}
}
