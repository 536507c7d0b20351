package cli

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/drain"
)

// harmWords say in a table what each kind of harm is.
var harmWords = map[drain.HarmKind]string{
	drain.HarmBlocks: "blocks", drain.HarmWebhook: "webhook down", drain.HarmAggregatedAPI: "API down", drain.HarmOutage: "no Ready replica",
	drain.HarmData: "loses data", drain.HarmPending: "stays Pending", drain.HarmNoSurge: "no surge", drain.HarmWaits: "waits",
}

// byWorkload groups harms, and keeps the order in which the workloads first appear.
func byWorkload(harms []drain.Harm) (groups [][]drain.Harm) {
	index := map[string]int{}
	for _, h := range harms {
		if _, known := index[h.Workload]; !known {
			index[h.Workload], groups = len(groups), append(groups, nil)
		}
		groups[index[h.Workload]] = append(groups[index[h.Workload]], h)
	}
	return groups
}

// harmTable leaves out data, which has a list of its own for people to consent to.
func (p plan) harmTable() (t table) {
	for _, h := range slices.Concat(byWorkload(p.Harms)...) {
		if h.Kind != drain.HarmData {
			t.add(h.Workload, harmWords[h.Kind], phrase.List(h.Nodes), h.Message())
		}
	}
	return t
}

func (p plan) commandTable() (t table) {
	for _, h := range p.Harms {
		for _, command := range h.Commands {
			t.add(command)
		}
	}
	return t
}

func adviceOn(nodes []strategy.Forecast) []string {
	for _, node := range nodes {
		if slices.ContainsFunc(node.Blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonPDB }) {
			return []string{"Some operators, such as KubeVirt, move a pod only when its eviction is requested. The drain requests it and " +
				"the plan does not, so their PodDisruptionBudgets may open after all."}
		}
	}
	return nil
}
