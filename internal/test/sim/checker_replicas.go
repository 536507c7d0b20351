package sim

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// replicaChecker holds cked to its promise that applications stay up.
type replicaChecker struct {
	*checker
	censuses map[*app]*census
}

// census is what has been seen of one workload's replicas.
type census struct {
	// samples has one for each change, the newest last.
	samples []sample
	// owed counts the available replicas that cked has taken and that have not recovered, and owedBy
	// those of each entry. Any replica that becomes available pays off one of each, so they are lower bounds.
	owed   int
	owedBy map[cked.EntryID]int
}

type sample struct {
	at                         moment
	ready, available, replicas int
}

// recountReplicas keeps a workload's census.
func (c *replicaChecker) recountReplicas(a *app) {
	if !a.replicated() {
		return
	}
	now := sample{at: c.now, replicas: a.replicas}
	for _, p := range c.pods {
		if p.app != a || !p.serving() || p.node.node == nil {
			continue
		}
		if now.ready++; c.available(p) {
			now.available++
		}
	}
	n := c.censuses[a]
	if n == nil || c.now == 0 {
		now.at = longAgo
		c.censuses[a] = &census{samples: []sample{now}, owedBy: map[cked.EntryID]int{}}
		return
	}
	last := n.samples[len(n.samples)-1]
	if last.ready == now.ready && last.available == now.available && last.replicas == now.replicas {
		return
	}
	n.samples = append(n.samples, now)
	left := func(owed int) int {
		return max(min(owed-max(now.available-last.available, 0), now.replicas-now.available), 0)
	}
	n.owed = left(n.owed)
	for id, owed := range n.owedBy {
		n.owedBy[id] = left(owed)
	}
}

// extremes returns the lowest and the highest counts since a moment.
func (n *census) extremes(since moment) (low, high sample) {
	low = n.samples[len(n.samples)-1]
	high = low
	for _, s := range slices.Backward(n.samples) {
		low.available, high.available = min(low.available, s.available), max(high.available, s.available)
		low.ready, high.ready = min(low.ready, s.ready), max(high.ready, s.ready)
		low.replicas, high.replicas = min(low.replicas, s.replicas), max(high.replicas, s.replicas)
		if s.at < since {
			break
		}
	}
	return low, high
}

// draining reports whether a task serves an entry that still wants its node empty.
func draining(by *task) bool {
	e := by.Entry
	return e != nil && e.Status != cked.Queued && e.Status != cked.Cancelling && !by.basis.Stopped(e.Queue) && by.basis.Halt() == nil
}

// replicaTaken judges the eviction of an available replica from a node that is up. e is nil unless a
// drain does it.
func (c *replicaChecker) replicaTaken(p *pod, e *cked.Entry, by *task) {
	a, n, drain := p.app, c.censuses[p.app], by.basis.Cluster.Decommission.Drain
	if n == nil || a.pinned != nil || !c.available(p) || p.changed >= by.synced || p.since+a.minReady >= by.began || p.node.changed >= by.synced || !p.node.ready() {
		return
	}
	if a.budget == nil && drain.WithoutPDB == cked.WithoutPDBEvict || e != nil && (e.Allows(cked.ReasonRecovery) || !c.surelyUp(e)) {
		return
	}
	// What a cache may have shown when the decision was made.
	low, high := n.extremes(by.synced)
	noSurge := e != nil && e.NoSurge || a.annotations[live.SurgeAnnotation] == "false"
	switch pace := paceOf(a, high.replicas); {
	case e != nil && c.mayStrand(a, e):
		c.met[strandedLeft] = true
	case p.surged() && !noSurge:
		c.met[surgeFinished] = true
		others := high.available - 1
		// A surge that is given up need only cost no Ready replica.
		if !draining(by) || a.edited >= p.surgedAt {
			others = high.ready - 1
		}
		if others < min(p.baseline, low.replicas) {
			c.broken(staysUp, "%s is evicted before its replacement is available", p.name)
		}
	case a.budget != nil:
	case n.owed >= pace && low.replicas == high.replicas:
		c.broken(staysUp, "%s is evicted while %d of %d replicas that cked took have yet to recover", p.name, n.owed, a.replicas)
	case high.available == 1 && low.replicas > 0 && a.kind == deployment && a.maxSurge > 0 && !noSurge:
		c.broken(staysUp, "%s is evicted, and was the last Ready replica of a Deployment that can be surged", p.name)
	case n.owed > 0:
		c.met[severalOut] = true
	}
	// Replicas that were not available beforehand are not waited for.
	before, left := p.baseline, n.samples[len(n.samples)-1].available-1
	if !p.surged() {
		// A rollout may just have ended a surplus that the cache showed.
		before, left = low.available, left+max(high.available-low.replicas, 0)
	}
	short := min(before+n.owed, low.replicas) - left
	if short <= 0 {
		return
	}
	if n.owed = min(n.owed+1, short); e != nil {
		n.owedBy[e.ID()] = min(n.owedBy[e.ID()]+1, short)
	}
}

func paceOf(a *app, replicas int) int {
	if a.kind == statefulSet {
		return 1
	}
	return max(replicas/4, 1)
}

// mayStrand reports whether an entry need not wait for a workload's replacements to start elsewhere.
func (c *replicaChecker) mayStrand(a *app, e *cked.Entry) bool {
	lacksRoom := a.zone != "" || a.everCramped
	return lacksRoom && (e.Queue != cked.Decommissions || e.Allows(cked.ReasonCapacity))
}

// recovered judges an entry that removes its node, or ends with it back in service.
func (c *replicaChecker) recovered(e *cked.Entry) {
	if e.Allows(cked.ReasonRecovery) || c.down(e, longAgo) || !c.surelyUp(e) {
		return
	}
	for _, a := range c.apps {
		n := c.censuses[a]
		if n != nil && n.owedBy[e.ID()] > 0 && (e.Queue != cked.Decommissions || !c.mayStrand(a, e)) {
			c.broken(staysUp, "%s, and %d of the replicas that it took from %s have yet to recover", describe(e), n.owedBy[e.ID()], a.name)
		}
	}
}

// podPatched judges a surge, or a put-back. A ReplicaSet that gets a pod back deletes one if it then has too many.
func (c *replicaChecker) podPatched(p *pod, wasSurged bool, by *task) {
	a, set, seen := p.app, p.set, by.synced
	switch {
	case set == nil || len(p.owners) != 1 || p.surged() == wasSurged:
		c.broken(onlyMeant, "%s is patched, and gets the owners %v", p.name, p.owners)
	case p.surged():
		low, _ := c.censuses[a].extremes(seen)
		p.baseline, p.surgedAt = min(low.available, low.replicas), seen
	case p.owners[0].UID != uidOf(loneSet, set.name):
		c.broken(exactUndo, "%s is put back into %s, which did not make it", p.name, p.owners[0].Name)
	case a.deleted || a.replicas == 0 || a.edited >= seen:
	case set.deleted != 0 && set.deleted < seen:
		c.broken(staysUp, "%s is put back into a ReplicaSet that is gone", p.name)
	default:
		c.met[putBack] = true
		ready := c.countPods(func(other *pod) bool { return set.owns(other) && other.ready && other.changed < seen })
		if p.ready && ready > set.replicas && set.scaled < seen {
			c.broken(staysUp, "%s is put back, which makes its ReplicaSet delete one of %d Ready pods", p.name, ready)
		}
	}
}
