package strategy

import (
	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// down reports whether there is good reason to think that an entry's machine runs nothing. A Node that
// is merely not Ready is treated as a healthy one: its pods may be serving, and it may be back at once.
func (d *decision) down(e *entry) bool {
	switch {
	case e.node == nil:
		return true
	case live.Ready(e.node):
		return false
	case e.vouchedDown() || d.State.Cluster.Provider != nil && d.Verdicts.Value[e.node.Spec.ProviderID].Off(e.node):
		return true
	}
	at, known := cked.DeadAt(e.node, d.settings.DeadAfter.Duration)
	return known && !d.before(at)
}

// vouchedDown reports whether a person has named the node in its present spell, or it is proved to be off.
func (e *entry) vouchedDown() bool {
	return e.node != nil && (e.NamedDown.Holds(e.node) || e.PoweredOff.Holds(e.node))
}

// notDownYet is the blocker of a node that is not fenced, because it has not been not Ready for long.
func (d *decision) notDownYet(e *entry) *cked.Blocker {
	return wait(cked.ReasonNodeUnreachable, e.Node, "the Node is not Ready, and is fenced if that lasts for dead_after: %s; "+
		"if you know that it is dead, `ckecli decommission approve %s` fences it now", d.settings.DeadAfter, e.Node)
}
