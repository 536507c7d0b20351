package strategy

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
)

// verdict returns the provider's word on a Node while that is fresh, and else the zero Verdict.
func (d *decision) verdict(node *corev1.Node) inventory.Verdict {
	if d.State.Cluster.Provider == nil || !d.now.Before(d.Verdicts.At.Add(freshFor)) {
		return inventory.Verdict{}
	}
	return d.Verdicts.Value[node.Spec.ProviderID]
}

// reportedOff reports whether the provider vouches that the machine of a decommission is off.
func (d *decision) reportedOff(e *entry) bool {
	return e.Queue == cked.Decommissions && d.verdict(e.node).Off(e.node)
}

// followProvider makes entries for the dead Nodes whose instance is gone, and withdraws those
// whose machine turns out to be there.
func (d *decision) followProvider() {
	if d.State.Halt() != nil {
		return
	}
	for _, e := range d.open {
		if e.Source == cked.FromProvider && !e.decided && e.Status.Cancellable() && e.Machine.Is(e.node) {
			if why := d.notGone(e.node); why != "" {
				d.recall(e, why)
			}
		}
	}
	own := func(past *cked.Entry) bool { return past.Source == cked.FromProvider }
	var batch []*cked.Entry
	for _, node := range d.roster.Managed {
		for _, past := range d.finished[node.Name] {
			if why := d.notGone(node); why != "" && own(past) && past.Status == cked.Cancelled && !past.Forgotten {
				d.forget(past, why)
			}
		}
		if d.verdict(node).Gone(node) && d.openDecommission(node.Name) == nil && !d.settledBefore(node, own) {
			why := cked.Event{At: d.now, Message: "the provider says that " + node.Spec.ProviderID + " does not exist"}
			batch = append(batch, cked.NewEntry(d.nextIndex(batch), node, cked.FromProvider, why))
		}
	}
	d.create(batch)
}

// notGone returns why the provider no longer has cause to retire a Node, or nothing.
func (d *decision) notGone(node *corev1.Node) string {
	switch {
	case live.Ready(node):
		return "the Node is Ready"
	case d.verdict(node).Exists:
		return "the provider says that its instance exists"
	case d.State.Cluster.Provider == nil:
		return "there is no provider any more"
	case !d.roster.Manages(node):
		return "node_selector leaves it out"
	}
	return ""
}

// provided returns the attributes that the provider last reported for a Node.
func (d *decision) provided(node *corev1.Node) cked.Attributes {
	if d.State.Cluster.Provider == nil {
		return cked.Attributes{}
	}
	return d.State.Provided[node.Spec.ProviderID]
}
