package drain

import (
	"slices"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/server/strategy/round"
)

// replica is a Ready pod of a workload, on an entry's node.
type replica struct {
	pod *live.Pod
	// witness is shared by the pods of its controller.
	witness *witness
}

// witness is a Ready pod that was last found to show that its controller is served by a node that stays.
// It is only a hint, which spares a search through all the replicas.
type witness struct {
	pod *live.Pod
	on  *witnessNode
}

// witnessNode is the node of some witnesses, which is looked up once in a round for them all.
type witnessNode struct {
	name string
	// pods are those that it had in the round checked, and none if its Node was gone.
	pods    []*live.Pod
	checked int
}

func (judge *Judge) replicasOn(e *round.Entry) []replica {
	j, witnesses := judge.judgement(e), judge.cache.witnesses
	if j.replicas != nil {
		return j.replicas
	}
	j.replicas = make([]replica, 0, len(j.pods))
	for _, pod := range j.pods {
		if !serving(pod) || pod.Owner.Group != "apps" || pod.Owner.Kind == "DaemonSet" {
			continue
		}
		if witnesses[pod.Owner.UID] == nil {
			witnesses[pod.Owner.UID] = &witness{}
		}
		j.replicas = append(j.replicas, replica{pod, witnesses[pod.Owner.UID]})
	}
	return j.replicas
}

// servesElsewhere reports whether another pod of a replica's controller is Ready on a node that stays.
func (d *Drainer) servesElsewhere(r replica, absence Absence) bool {
	view, cache, w := d.r.View, d.Pods.cache, r.witness
	holds := func() bool {
		if n := w.on; n.checked != cache.round {
			n.pods, n.checked = nil, cache.round
			if view.Node(n.name) != nil {
				n.pods = view.PodsOn(n.name)
			}
		}
		return w.pod != r.pod && slices.Contains(w.on.pods, w.pod) && absence.EntryOf(w.on.name) == nil
	}
	if w.pod != nil && holds() {
		return true
	}
	// Nodes tend to be admitted in the order of their names, so a witness from the end lasts longer.
	for _, other := range slices.Backward(view.PodsOf(r.pod.Owner.UID)) {
		if !serving(other) {
			continue
		}
		if cache.witnessNodes[other.Node] == nil {
			cache.witnessNodes[other.Node] = &witnessNode{name: other.Node}
		}
		*w = witness{other, cache.witnessNodes[other.Node]}
		if holds() {
			return true
		}
	}
	return false
}
