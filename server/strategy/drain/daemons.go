package drain

import (
	"slices"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// RestartDaemons evicts the pods of OnDelete DaemonSets, and proceeds once they are gone. It comes
// last of all, because they may be what gives the node its network, detaches its volumes, or takes
// its load balancers' traffic. For the same reason the critical ones among them wait for the others.
func (d *Drainer) RestartDaemons(e *round.Entry) (out round.Outcome) {
	left := slices.DeleteFunc(slices.Clone(d.r.View.PodsOn(e.Node)), func(pod *live.Pod) bool { return !d.restarts(e, pod) })
	if len(left) == 0 {
		return round.Proceed()
	}
	byRank := func(a, b *live.Pod) int {
		return pods.RankOf(a, pods.Verdict{}).Compare(pods.RankOf(b, pods.Verdict{}))
	}
	first, b := slices.MinFunc(left, byRank), d.newBatch(e, e.Node)
	out.Stop, out.PodsLeft = true, len(left)
	for _, pod := range left {
		if byRank(pod, first) > 0 {
			continue
		}
		if pod.Terminating() {
			out.Blockers = append(out.Blockers, podBlocker(e, &podVerdict{pod: pod, Verdict: pods.ShuttingDown(pod)}))
			continue
		}
		out.Add(new(d.offer(b, new(d.PDBs.evictOrAsk(e, pod)))))
	}
	return out.And(d.launch(b))
}

// restarts reports whether RestartDaemons has yet to see a pod go. On a node that is not Ready it never would.
func (d *Drainer) restarts(e *round.Entry, pod *live.Pod) bool {
	wanted := e.Policy.RestartsDaemons
	if wanted == nil || !wanted(d.r.State.Cluster) || !e.Ready() || pod.Finished() {
		return false
	}
	ds := d.r.View.DaemonSets.Get(live.Key{Namespace: pod.Namespace, Name: pod.Owner.Name})
	if ds == nil || ds.UID != pod.Owner.UID || !ds.OnDelete {
		return false
	}
	if e.Attempt == nil {
		return true
	}
	// A DaemonSet that tolerates every taint starts its next pod at once, and that one stays.
	tally, evicted := e.Attempt.Owners[ds.UID]
	return !evicted || slices.Contains(tally.Found, pod.UID)
}
