package drain

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// health counts the replicas of a workload, from its pods. A workload's own status is slower, and
// leaves out surged pods.
type health struct {
	*live.Workload
	// ready and available leave out the pods that are terminating. evicting counts the available
	// ones that are about to be.
	ready, available, evicting int
	// firstEvicting is the one of those whose name sorts first.
	firstEvicting *live.Pod
	// surged counts the pods that are surged or about to be, and surgedReady those of them that are Ready.
	surged, surgedReady int
	unready             []*live.Pod
	// watch asks for a decision when any of this changes.
	watch round.Outcome
}

// replicas counts each workload once in a round, and again after each move that is booked.
type replicas struct {
	r        *round.Round
	nodeless map[types.UID]bool
	health   map[*live.Workload]*health
}

func newReplicas(r *round.Round, pdbs *PDBs) *replicas {
	return &replicas{r, pdbs.nodeless, map[*live.Workload]*health{}}
}

func (c *replicas) healthOf(w *live.Workload) *health {
	if h := c.health[w]; h != nil {
		return h
	}
	h := &health{Workload: w, watch: round.Outcome{Owners: c.r.View.ControllersOf(w), Watch: round.WatchWorkloads}}
	for _, owner := range h.watch.Owners {
		for _, pod := range c.r.View.PodsOf(owner) {
			if pod.Running() {
				c.count(h, pod)
			}
		}
	}
	c.health[w] = h
	return h
}

func (c *replicas) count(h *health, pod *live.Pod) {
	moving := c.r.Ledger.Moving(pod.UID)
	surged := pod.Surged() || moving == work.Surge
	if surged {
		h.surged++
	}
	// A pod whose Node is gone stays Ready until Kubernetes collects it.
	if !pod.Ready || c.nodeless[pod.UID] {
		h.unready = append(h.unready, pod)
		return
	}
	h.ready++
	if pod.Surged() {
		h.surgedReady++
	}
	if !c.available(h.Workload, pod) {
		h.watch = h.watch.WakeAt(pod.Since.Add(h.MinReady))
		return
	}
	h.available++
	if moving == work.Evict {
		h.evicting++
		if h.firstEvicting == nil || pod.Name < h.firstEvicting.Name {
			h.firstEvicting = pod
		}
	}
}

func (c *replicas) available(w *live.Workload, pod *live.Pod) bool {
	return pod.Ready && (w.MinReady == 0 || !c.r.Now.Before(pod.Since.Add(w.MinReady)))
}

// availableBeside returns how many replicas will be available once the evictions under way have
// happened, and that of one more pod too.
func (c *replicas) availableBeside(h *health, pod *live.Pod) int {
	left := h.available - h.evicting
	if c.available(h.Workload, pod) && c.r.Ledger.Moving(pod.UID) != work.Evict {
		left--
	}
	return left
}

// target returns how many available replicas a workload has when all that cked has taken from it
// has recovered. With no baseline, it returns false.
func (c *replicas) target(h *health) (int, bool) {
	ready, known := c.r.Ledger.Baseline(h.UID)
	return min(ready, h.Replicas), known
}

// laggard says what a workload's recovery waits for.
func (c *replicas) laggard(h *health) string {
	switch failure := c.replicaFailure(h.Workload); {
	case failure != "":
		return "a replacement, which its ReplicaSet cannot make: " + phrase.Clip(failure)
	case len(h.unready) == 0 && h.ready > h.available:
		return fmt.Sprintf("a replacement to have been Ready for its minReadySeconds of %d", int(h.MinReady.Seconds()))
	}
	return pods.Laggards(h.unready)
}

func (c *replicas) replicaFailure(w *live.Workload) string {
	if rs := c.r.View.ReplicaSets.Get(w.Key); rs != nil && rs.UID == w.UID {
		return rs.Failure
	}
	for _, rs := range c.r.View.ReplicaSetsOf(w) {
		if rs.Failure != "" && rs.Replicas > 0 {
			return rs.Failure
		}
	}
	return ""
}

// baselineOf is baselineFor for a pod whose workload need not be counted otherwise. As a rule the
// view's own count will do, which spares a visit to every replica.
func (d *Drainer) baselineOf(pod *live.Pod, w *live.Workload, stranded bool) *cked.Baseline {
	if len(d.replicas.nodeless) > 0 || len(d.r.View.SurgedPods()) > 0 {
		return d.replicas.baselineFor(d.replicas.healthOf(w), stranded)
	}
	return &cked.Baseline{WorkloadRef: w.Ref(), Ready: min(d.Pods.cache.servingReplicas(pod), w.Replicas), Stranded: stranded}
}
