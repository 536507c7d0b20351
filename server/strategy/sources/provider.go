package sources

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/server/strategy/round"
)

// providerInstances wants entries for the dead Nodes whose instance is gone, and withdraws those
// whose machine turns out to be there.
func providerInstances(r *round.Round) (w wants) {
	for _, e := range r.Open {
		if !withdrawable(e, cked.FromProvider) {
			continue
		}
		if why := notGone(r, e.Live); why != "" {
			w.withdraw = append(w.withdraw, withdrawal{e, why})
		}
	}
	own := func(past *cked.Entry) bool { return past.Source == cked.FromProvider }
	if r.State.Cluster.Provider == nil && !r.AnyFinished() {
		return w
	}
	for _, node := range r.Roster.Managed {
		for _, past := range r.Finished(node.Name) {
			if why := notGone(r, node); why != "" && own(past) && cancelStands(past) {
				w.forget = append(w.forget, forgetting{past, why})
			}
		}
		if r.ProviderVerdict(node).Gone(node) && openRetirement(r, node.Name) == nil && !Settled(r, node, own) {
			why := cked.Event{At: r.Now, Message: "the provider says that " + node.Spec.ProviderID + " does not exist"}
			w.create = append(w.create, cked.NewEntry(0, node, cked.FromProvider, why))
		}
	}
	return w
}

// notGone returns why the provider no longer has cause to retire a Node, or nothing.
func notGone(r *round.Round, node *corev1.Node) string {
	switch {
	case live.Ready(node):
		return "the Node is Ready"
	case r.ProviderVerdict(node).Exists:
		return "the provider says that its instance exists"
	case r.State.Cluster.Provider == nil:
		return "there is no provider any more"
	case !r.Roster.Manages(node):
		return "node_selector leaves it out"
	}
	return ""
}
