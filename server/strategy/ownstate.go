package strategy

import "github.com/cked/cked"

// ownStateGate keeps the server from evicting itself along with the only record of that drain.
func ownStateGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if e.Node != d.StateNode {
		return nil
	}
	return stuck(cked.ReasonOwnState, e.Node, "cked runs on this node with its only state; "+
		"delete cked's pod if its volume can follow it to another node, or move the state to an outside etcd with `ckecli state export`")
}

// spareState asks that gate again, as the server may have moved to a node since it was admitted.
func (d *decision) spareState(e *entry) bool { return e.blockIf(ownStateGate(d, nil, e)) }
