package drain

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// maxReturns is how many pods that came back to the node are evicted before cked gives up.
const maxReturns = 2

// Judge applies the pod rules to an entry's node, and says what data is at stake there.
type Judge struct {
	r     *round.Round
	cache *Cache
	// rules are those that were last asked for.
	rules *pods.Rules
}

// podVerdict is a pod with the verdict of the pod rules on it.
type podVerdict struct {
	pod *live.Pod
	pods.Verdict
	rank pods.Rank
	// lasts says that the verdict stands for as long as the pod, the entry and the settings do.
	lasts bool
}

func newVerdict(pod *live.Pod, v pods.Verdict) podVerdict {
	return podVerdict{pod: pod, Verdict: v, rank: pods.RankOf(pod, v)}
}

// Rules returns the pod rules of an entry. They must not be changed.
func (judge *Judge) Rules(e *round.Entry) *pods.Rules {
	if judge.rules != nil && judge.rules.Entry == e.Entry {
		return judge.rules
	}
	rules := &pods.Rules{Settings: &judge.r.Settings.Drain, Entry: e.Entry, View: judge.r.View, Now: judge.r.Now, DiskIsLost: judge.r.LosesDisk(e)}
	if later := e.Policy.MayDestroyData; later != nil && later(judge.r, e) {
		rules.DiskIsLost = true
	}
	if e.Policy.Eviction != nil {
		selector := e.Policy.Eviction(judge.r.State.Cluster).ProtectedJobPods
		rules.WaitsForJob = func(pod *live.Pod) bool { return protects(selector, pod.Labels) }
	}
	judge.rules = rules
	return rules
}

// protects reports whether a selector of what is protected covers some labels. None covers all.
func protects(selector *metav1.LabelSelector, set map[string]string) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || s.Matches(labels.Set(set))
}

// keepsReturning reports whether a pod has taken the place of one evicted from this node, once too often.
func keepsReturning(e *round.Entry, v *podVerdict) bool {
	if e.Attempt == nil || len(e.Attempt.Owners) == 0 || v.Action != pods.Evict || v.pod.Surged() {
		return false
	}
	tally, moved := e.Attempt.Owners[v.pod.Owner.UID]
	return moved && !slices.Contains(tally.Found, v.pod.UID) && (tally.Returns >= maxReturns || v.Daemon)
}

// judgeReturn amends the verdict on such a pod.
func (d *Drainer) judgeReturn(e *round.Entry, v *podVerdict) *podVerdict {
	pod := v.pod
	if !keepsReturning(e, v) {
		return v
	}
	if !v.Daemon && !e.Allows(cked.ReasonPodReturns) {
		return new(newVerdict(pod, pods.Verdict{Action: pods.Block, Reason: cked.ReasonPodReturns, Why: "its pods keep landing on the cordoned node"}))
	}
	// It goes down with the Node, so its budget must be able to spare it.
	if d.PDBs.discounted[pod.UID] && !slices.ContainsFunc(d.PDBs.BudgetsOf(pod), func(b *live.Budget) bool { return d.r.Ledger.Allowance(b) < 0 }) {
		return new(newVerdict(pod, pods.Verdict{Action: pods.Leave}))
	}
	budget, wait := d.PDBs.allowance(pod)
	if wait.Stop {
		return new(newVerdict(pod, pods.Verdict{Action: pods.Evict, Daemon: true}))
	}
	d.r.Ledger.Spend(budget)
	return new(newVerdict(pod, pods.Verdict{Action: pods.Leave}))
}

// Movable counts the pods on an entry's node that another node will have to take.
func (judge *Judge) Movable(e *round.Entry) int { return judge.judgement(e).movable }

// Rescheduled returns the pods of an entry's node that will be started again, and have not been
// yet. One that a waived local volume ties to the node is known to fit nowhere. It must not be changed.
func (judge *Judge) Rescheduled(e *round.Entry) []*live.Pod {
	j := judge.judgement(e)
	if j.rescheduled == nil || j.rescheduled.node != e.Live {
		j.rescheduled = &rescheduled{e.Live, slices.Clip(judge.findRescheduled(e))}
	}
	return j.rescheduled.pods
}

func (judge *Judge) findRescheduled(e *round.Entry) (found []*live.Pod) {
	local, rules := judge.abandonedVolumes(e), judge.Rules(e)
	for _, v := range judge.verdicts(e) {
		switch pod := v.pod; {
		case v.Action == pods.Leave, v.Daemon, pod.Owner.UID == "", pod.Surged():
		case v.Action != pods.Evict && rules.BatchOwner(pod).Kind != "":
		// Only a StatefulSet waits for a pod to be gone before it makes the next.
		case pod.Terminating() && pod.Owner.Kind != "StatefulSet":
		case judge.usesAny(pod, local):
		default:
			found = append(found, pod)
		}
	}
	return found
}

// podBlocker words a Wait or a Block, with its remedy.
func podBlocker(e *round.Entry, v *podVerdict) cked.Blocker {
	b := cked.Blocker{Reason: v.Reason, Object: v.pod.String(), Message: v.Why, NeedsAction: v.Action == pods.Block}
	remedy := ""
	switch v.Reason {
	case cked.ReasonDoNotDisrupt:
		remedy = "wait for it to finish or for its owner to lift that"
		b.NeedsAction = v.Until.IsZero() && (v.pod.Owner.Group == "apps")
	case cked.ReasonJob:
		remedy = "wait for it to finish"
		if v.Action == pods.Block {
			remedy = "stop the sidecar, or make it a native one"
		}
	case cked.ReasonBarePod:
		remedy = "delete it, or annotate it " + live.SafeToEvictAnnotation + "=true"
	case cked.ReasonEmptyDir, cked.ReasonLocalVolume:
		remedy = "save the data and delete the pod"
	case cked.ReasonPodReturns:
		b.Object = ownerOf(v.pod)
		remedy = "stop them from tolerating " + marks.RetiringTaint + " or naming the node"
	default:
		return b
	}
	b.Message += "; " + remedy + e.Waiver(v.Reason)
	return b
}
