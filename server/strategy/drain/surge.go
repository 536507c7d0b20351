package drain

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// maxUnready bounds the names that a surged pod carries.
const maxUnready = 100

// surge is how far a Deployment is into having its pods replaced ahead of their eviction.
type surge struct {
	// extra counts the pods that it runs above its replicas, which maxSurge bounds.
	extra int
	// spare counts its Ready pods above its replicas, surged ones included, and unready too.
	spare int
	// unready names the pods that were not Ready before any was surged. They are no replacements,
	// and are not waited for.
	unready []string
	// begun says that one of its pods is surged.
	begun  bool
	pods   []*live.Pod
	owners []types.UID
}

func (d *Drainer) surgeOf(deployment *live.Deployment) *surge {
	if d.surges == nil {
		d.countSurged()
	}
	s := d.tallyOf(deployment)
	if s.pods != nil {
		return s
	}
	s.pods = []*live.Pod{}
	owned := 0
	for _, rs := range d.r.View.ReplicaSetsOf(deployment) {
		s.owners = append(s.owners, rs.UID)
		for _, pod := range d.r.View.PodsOf(rs.UID) {
			if pod.Running() && !pod.Surged() {
				s.pods, owned = append(s.pods, pod), owned+1
				if !pod.Ready && !s.begun && len(s.unready) < maxUnready {
					s.unready = append(s.unready, pod.Name)
				}
				if pod.Ready || slices.Contains(s.unready, pod.Name) {
					s.spare++
				}
			}
		}
	}
	// A rollout uses up maxSurge too.
	s.extra += max(owned-deployment.Replicas, 0)
	s.spare -= deployment.Replicas
	return s
}

func (d *Drainer) tallyOf(deployment *live.Deployment) *surge {
	if deployment == nil {
		return &surge{}
	}
	if d.surges[deployment.UID] == nil {
		d.surges[deployment.UID] = &surge{}
	}
	return d.surges[deployment.UID]
}

// countSurged counts the surged pods, and the moves under way that the view does not show yet.
func (d *Drainer) countSurged() {
	d.surges = map[types.UID]*surge{}
	for _, pod := range d.r.View.SurgedPods() {
		s := d.tallyOf(d.r.View.DeploymentOf(pod))
		s.begun, s.unready = true, strings.Fields(pod.Annotations[live.UnreadyAnnotation])
		if s.extra++; pod.Ready {
			s.spare++
		}
	}
	for run := range d.r.Memory.Runs() {
		for _, move := range run.Moves {
			switch pod := d.r.View.Pods.Get(move.Pod.Key); {
			case pod == nil || pod.UID != move.Pod.UID || !pod.Running():
			case move.Method == work.Surge && !pod.Surged():
				d.tallyOf(d.r.View.DeploymentOf(pod)).extra++
			case move.Method == work.Evict && pod.Ready:
				d.tallyOf(d.r.View.DeploymentOf(pod)).spare--
			}
		}
	}
}

// surging reports whether a pod leaves only after its replacement is Ready. A surged pod that
// serves nothing, or whose Deployment is gone, is evicted like any other.
func (d *Drainer) surging(e *round.Entry, pod *live.Pod) bool {
	if pod.Surged() {
		return pod.Ready && d.r.View.DeploymentOf(pod) != nil
	}
	return d.Rules(e).WantsSurge(pod) && pods.Surgeable(d.r.View, pod) == nil
}

// surgeMove surges a pod, or evicts one whose replacement is Ready.
func (d *Drainer) surgeMove(e *round.Entry, pod *live.Pod) (next nextMove) {
	deployment := d.r.View.DeploymentOf(pod)
	s := d.surgeOf(deployment)
	resting, wake := d.resting(e)
	switch budgets := d.BudgetsOf(pod); {
	case resting:
		next.wait = round.Wait(cked.ReasonSurge, deployment.String(), "no replacement was Ready within drain.timeout, so the pod is back with its ReplicaSet until the next try")
	case pod.Surged() && s.spare <= 0:
		next.wait = round.Wait(cked.ReasonSurge, deployment.String(), "waiting for %s", pods.Laggards(s.pods))
	case pod.Surged():
		next = d.eviction(pod)
	case s.extra >= deployment.MaxSurge:
		next.wait = round.Wait(cked.ReasonSurge, deployment.String(), "its maxSurge of %d is in use; waiting for %s", deployment.MaxSurge, pods.Laggards(s.pods))
	// Surging it would only leave it without an owner for as long as it cannot be evicted.
	case len(budgets) > 1:
		next.wait = overlap(pod, budgets)
	default:
		next.Move = work.Move{Pod: pod, Method: work.Surge, Unready: s.unready}
	}
	next.wait.Add(&round.Outcome{Wake: wake, Owners: s.owners})
	return next
}

func (d *Drainer) bookSurge(move work.Move) {
	switch {
	case move.Method == work.Surge:
		d.surgeOf(d.r.View.DeploymentOf(move.Pod)).extra++
	case move.Method == work.Evict && move.Pod.Surged() && move.Pod.Ready && d.surges != nil:
		d.tallyOf(d.r.View.DeploymentOf(move.Pod)).spare--
	}
}

// resting reports whether a drain has just run into its timeout, or into it once more, and when that
// changes. No pod is without an owner for longer than one timeout.
func (d *Drainer) resting(e *round.Entry) (bool, time.Time) {
	timeout := d.r.DrainTimeout(e)
	start := e.AdmittedAt.Add(d.r.Now.Sub(e.AdmittedAt).Truncate(timeout))
	if end := start.Add(min(timeout/2, time.Minute)); start.After(e.AdmittedAt) && d.r.Now.Before(end) {
		return true, end
	}
	return false, start.Add(timeout)
}

// SettleSurges gives back to their ReplicaSets the surged pods that no drain is about to evict,
// however that came about, and evicts those that have none to go back to.
func (d *Drainer) SettleSurges() {
	r, batches := d.r, map[string]*batch{}
	var order []*batch
	for _, pod := range r.View.SurgedPods() {
		r.Apply(nil, round.Proceed().Watching(round.WatchWorkloads))
		e := r.Owner(pod.Node)
		if e != nil && (e.Status == cked.Draining || e.Status == cked.Removing) && e.Bound() && !r.Paused(e.Queue).Stop {
			resting, wake := d.resting(e)
			r.Apply(nil, r.WakeAt(wake))
			if !resting {
				continue
			}
		}
		b := batches[pod.Node]
		if b == nil {
			b = d.newBatch(pod.Node)
			batches[pod.Node], order = b, append(order, b)
		}
		next := nextMove{Move: work.Move{Pod: pod, Method: work.Restore}}
		if r.View.ReplicaSetOf(pod) == nil {
			if next = (nextMove{wait: r.Paused(cked.Decommissions)}); !next.wait.Stop {
				next = d.eviction(pod)
			}
		}
		out := next.wait
		if next.Method != "" {
			out = out.And(d.offer(b, next.Move))
		}
		if e == nil {
			out = out.AsNotices(pod.Node)
		}
		r.Apply(e, out)
	}
	for _, b := range order {
		r.Apply(nil, d.launch(b, nil))
	}
}
