package strategy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	drain "github.com/cked/cked/internal/rules/pods"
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
	begun bool
	pods  []*live.Pod
}

func (d *decision) surgeOf(deployment *live.Deployment) *surge {
	if d.surges == nil {
		d.countSurged()
	}
	s := d.tallyOf(deployment)
	if s.pods != nil {
		return s
	}
	s.pods = []*live.Pod{}
	owned := 0
	for _, rs := range d.View.ReplicaSetsOf(deployment) {
		d.Focus.Owners[rs.UID] = true
		for _, pod := range d.View.PodsOf(rs.UID) {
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

func (d *decision) tallyOf(deployment *live.Deployment) *surge {
	if deployment == nil {
		return &surge{}
	}
	if d.surges[deployment.UID] == nil {
		d.surges[deployment.UID] = &surge{}
	}
	return d.surges[deployment.UID]
}

// countSurged counts the surged pods, and the moves under way that the view does not show yet.
func (d *decision) countSurged() {
	d.surges = map[types.UID]*surge{}
	for _, pod := range d.View.SurgedPods() {
		s := d.tallyOf(d.View.DeploymentOf(pod))
		s.begun, s.unready = true, strings.Fields(pod.Annotations[live.UnreadyAnnotation])
		if s.extra++; pod.Ready {
			s.spare++
		}
	}
	for run := range d.Memory.Runs() {
		for _, move := range run.Moves {
			switch pod := d.View.Pods.Get(move.Pod.Key); {
			case pod == nil || pod.UID != move.Pod.UID || !pod.Running():
			case move.Method == work.Surge && !pod.Surged():
				d.tallyOf(d.View.DeploymentOf(pod)).extra++
			case move.Method == work.Evict && pod.Ready:
				d.tallyOf(d.View.DeploymentOf(pod)).spare--
			}
		}
	}
}

// surging reports whether a pod leaves only after its replacement is Ready. A surged pod that
// serves nothing, or whose Deployment is gone, is evicted like any other.
func (d *decision) surging(e *entry, pod *live.Pod) bool {
	if pod.Surged() {
		return pod.Ready && d.View.DeploymentOf(pod) != nil
	}
	return d.rules(e).WantsSurge(pod) && drain.Surgeable(d.View, pod) == nil
}

// surgePod offers to surge a pod, or to evict one whose replacement is Ready.
func (d *decision) surgePod(e *entry, pod *live.Pod, b *batch) *cked.Blocker {
	deployment := d.View.DeploymentOf(pod)
	s := d.surgeOf(deployment)
	wait := func(why string) *cked.Blocker {
		return &cked.Blocker{Reason: cked.ReasonSurge, Object: deployment.String(), Message: why}
	}
	switch {
	case d.resting(e):
		return wait("no replacement was Ready within drain.timeout, so the pod is back with its ReplicaSet until the next try")
	case pod.Surged() && s.spare <= 0:
		return wait("waiting for " + drain.Laggards(s.pods))
	case pod.Surged():
		added, blocker := d.evict(pod, b)
		if added {
			s.spare--
		}
		return blocker
	case s.extra >= deployment.MaxSurge:
		return wait(fmt.Sprintf("its maxSurge of %d is in use; waiting for %s", deployment.MaxSurge, drain.Laggards(s.pods)))
	}
	// Surging it would only leave it without an owner for as long as it cannot be evicted.
	if budgets := d.budgetsOf(pod); len(budgets) > 1 {
		return overlap(pod, budgets)
	}
	added, blocker := d.offer(b, work.Move{Pod: pod, Method: work.Surge, Unready: s.unready})
	if added {
		s.extra++
	}
	return blocker
}

// resting reports whether a drain has just run into its timeout, or into it once more. No pod is
// without an owner for longer than one timeout, and none is evicted for want of a replacement.
func (d *decision) resting(e *entry) bool {
	timeout := d.timeout(e)
	start := e.AdmittedAt.Add(d.now.Sub(e.AdmittedAt).Truncate(timeout))
	d.before(start.Add(timeout))
	return start.After(e.AdmittedAt) && d.before(start.Add(min(timeout/2, time.Minute)))
}

// restoreSurged gives back to their ReplicaSets the surged pods that no drain is about to evict,
// however that came about, and evicts those that have none to go back to.
func (d *decision) restoreSurged() {
	batches := map[string]*batch{}
	var order []*batch
	for _, pod := range d.View.SurgedPods() {
		d.Focus.Draining = true
		e := d.byNode[pod.Node]
		if e != nil && (e.Status == cked.Draining || e.Status == cked.Removing) && e.Machine.Is(e.node) && d.pause(e.Queue) == nil && !d.resting(e) {
			continue
		}
		b := batches[pod.Node]
		if b == nil {
			b = d.newBatch(pod.Node)
			batches[pod.Node], order = b, append(order, b)
		}
		var blocker *cked.Blocker
		if d.View.ReplicaSetOf(pod) != nil {
			_, blocker = d.offer(b, work.Move{Pod: pod, Method: work.Restore})
		} else if blocker = d.pause(cked.Decommissions); blocker == nil {
			_, blocker = d.evict(pod, b)
		}
		if e != nil {
			e.blockIf(blocker)
		} else {
			d.noticeIf(state.Failing, pod.Node, blocker)
		}
	}
	for _, b := range order {
		d.launch(b, nil)
	}
}
