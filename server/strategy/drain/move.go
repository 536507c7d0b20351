package drain

import (
	"errors"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/strategy/round"
)

// nextMove is what is to be done now about a pod that the rules let go. It has no Method if the pod
// has to wait. The drain acts on it and the plan words it, so that the two cannot disagree.
type nextMove struct {
	work.Move
	wait round.Outcome
	// notBefore is when a probe has its turn.
	notBefore time.Time
	// surges says that the pod leaves only after its replacement is available, and noSurge why it
	// does not although that was wanted.
	surges  bool
	noSurge error
}

// nextMove changes nothing.
func (d *Drainer) nextMove(e *round.Entry, pod *live.Pod) nextMove {
	next := d.chooseMove(e, pod)
	if next.Method == "" {
		next.wait = d.blameFailure(pod, next.wait)
	}
	return next
}

func (d *Drainer) chooseMove(e *round.Entry, pod *live.Pod) nextMove {
	switch {
	case pod.Surged() && !d.OwnsSurge(pod):
		return nextMove{wait: round.Wait(cked.ReasonSurge, pod.String(), "another cked installation has surged this pod, and has yet to evict it or hand it back to its ReplicaSet")}
	case pod.Surged():
		return d.finishSurge(e, pod)
	// Most pods wait for a budget, and then nothing need be known about their workload.
	case len(d.PDBs.BudgetsOf(pod)) > 0 && !d.Pods.Rules(e).AsksForSurge(pod):
		next := d.PDBs.evictOrAsk(e, pod)
		if next.Method == "" {
			return next
		}
		if w := d.guarded(e, pod); w != nil {
			next.Baseline = d.baselineOf(pod, w, !hasMoved(e, pod) && d.foreseenStranded(e, w))
		}
		return next
	}
	w := d.guarded(e, pod)
	if w == nil {
		return d.PDBs.evictOrAsk(e, pod)
	}
	return d.moveReplica(e, pod, d.replicas.healthOf(w))
}

func (d *Drainer) moveReplica(e *round.Entry, pod *live.Pod, h *health) (next nextMove) {
	rules, paced := d.Pods.Rules(e), d.Paced(e, pod)
	stranded, wake := d.knownStranded(e, h)
	var pace round.Outcome
	if paced && !stranded {
		pace = d.awaitPace(e, pod, h)
	}
	asked := rules.AsksForSurge(pod)
	// The first replica of a stranded workload keeps to the pace if its node returns, as what it
	// waits for then is on other nodes.
	if !stranded && !hasMoved(e, pod) && (!pace.Stop || asked || !e.Policy.Returns) {
		stranded = d.foreseenStranded(e, h.Workload)
	}
	last := paced && !pace.Stop && h.Kind == cked.KindDeployment && rules.AllowsSurge(pod) && d.replicas.availableBeside(h, pod) <= 0
	var noSurge error
	switch {
	case stranded && (asked || last):
		noSurge = errStranded
	case asked || last:
		noSurge = d.surgeable(pod)
	}
	switch {
	case (asked || last) && noSurge == nil:
		next = d.startSurge(e, pod, h)
	case pace.Stop && (!stranded || e.Policy.Returns):
		next.wait = pace
	default:
		next = d.PDBs.evictOrAsk(e, pod)
	}
	next.noSurge, next.Baseline, next.Paced, next.wait = noSurge, d.replicas.baselineFor(h, stranded), paced, next.wait.And(wake)
	return next
}

var errStranded = errors.New("a replacement could run on no other node")
