package drain

import (
	"fmt"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// pinningVolumes returns the volumes of a pod that are local to the entry's node.
func pinningVolumes(view *live.View, e *round.Entry, pod *live.Pod) []*live.Volume {
	local := LocalVolumes(view, e.Live)
	return slices.DeleteFunc(view.VolumesOf(pod), func(pv *live.Volume) bool { return !slices.Contains(local, pv) })
}

// noteStranded notes that a pod's replacement will stay Pending, and what would free it.
func (f *Forecaster) noteStranded(e *round.Entry, pod *live.Pod) {
	view := f.d.r.View
	pinning := pinningVolumes(view, e, pod)
	h := harmTo(view, pod, HarmPending, "a replica stays Pending", "")
	switch {
	case e.Policy.Returns:
		h.Why += " until the node is back, as it can run on no other"
	case len(pinning) > 0:
		h.Why += ", as its claim is bound to a volume on the node"
		h.Fix, h.Commands = "once the node is gone, "+freeing(pod), commandsToFree(pod, pinning)
	default:
		h.Why += ": " + f.d.whyStranded[pod]
	}
	f.Harms.add(h, fmt.Sprint("stranded ", len(h.Commands) > 0))
}

func freeing(pod *live.Pod) string {
	if pod.Owner.Is("apps", "StatefulSet") {
		return "delete the claim and the pod, and it starts again with no data"
	}
	return "delete the claim and create it again, and it starts with no data"
}

// commandsToFree does not wait for a claim, which lasts for as long as a pod that has run with it.
func commandsToFree(pod *live.Pod, volumes []*live.Volume) (commands []string) {
	for _, pv := range volumes {
		commands = append(commands, fmt.Sprintf("kubectl -n %s delete pvc %s --wait=false", pod.Namespace, pv.Claim.Name))
	}
	if pod.Owner.Is("apps", "StatefulSet") {
		commands = append(commands, fmt.Sprintf("kubectl -n %s delete pod %s", pod.Namespace, pod.Name))
	}
	return commands
}

// orphansBeside returns the pods of the same owner that are Pending for good, because their volumes
// were on nodes that are gone. The first call for an owner notes them.
func (f *Forecaster) orphansBeside(pod *live.Pod) []*live.Pod {
	view := f.d.r.View
	unready := view.UnreadyPodsOf(pod.Owner.UID)
	orphans, known := f.orphans[pod.Owner.UID]
	if known || len(unready) == 0 {
		return orphans
	}
	for _, other := range unready {
		if other.Node != "" || !other.Running() {
			continue
		}
		lost := slices.DeleteFunc(view.VolumesOf(other), func(pv *live.Volume) bool { return !view.Orphaned(pv) })
		if len(lost) > 0 {
			h := harmTo(view, pod, HarmPending, other.Name+" is Pending already, as its claim is bound to a volume on a node that is gone", freeing(other))
			h.Commands, orphans = commandsToFree(other, lost), append(orphans, other)
			f.Harms.add(h, other.Name)
		}
	}
	f.orphans[pod.Owner.UID] = orphans
	return orphans
}

// starvedBudget blocks a pod whose PodDisruptionBudget is used up by pods that will stay Pending.
func (f *Forecaster) starvedBudget(e *round.Entry, pod *live.Pod) round.Outcome {
	budgets := f.d.PDBs.BudgetsOf(pod)
	if len(budgets) != 1 || !pod.Ready || pods.NeverOpens(budgets[0]) || f.d.PDBs.mayDelete(e, pod, true) {
		return round.Proceed()
	}
	b := budgets[0]
	pending := slices.Concat(f.orphansBeside(pod), f.stranded[b])
	if len(pending) == 0 || len(pending) < b.Expected-b.Required {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonPDB, b.String(), "it lets %d of %s be out, and %s will stay Pending; get those pods running first, or relax the budget",
		b.Expected-b.Required, phrase.Count(b.Expected, "pod"), phrase.List(podNames(pending)))
}
