package sim

import (
	"slices"
	"strconv"
	"strings"
)

// replicaSet is one revision of a Deployment, or an app of its own.
type replicaSet struct {
	app        *app
	name, hash string
	replicas   int
	// scaled is when replicas last changed, and deleted when the set went, or zero.
	scaled, deleted moment
}

func (a *app) newSet(replicas int) *replicaSet {
	a.revisions++
	set := &replicaSet{app: a, name: a.name, hash: "r" + strconv.Itoa(a.revisions), replicas: replicas}
	if a.kind == deployment {
		set.name += "-" + set.hash
	}
	a.sets = append(a.sets, set)
	return set
}

func (set *replicaSet) owns(p *pod) bool { return p.set == set && !p.surged() && p.running() }

// control is the controllers of an app, and the garbage collector.
func (w *world) control(a *app) {
	for _, p := range slices.Clone(w.pods) {
		switch {
		case p.app != a:
		case a.deleted || p.set != nil && p.set.deleted != 0 && !p.surged():
			w.terminate(p)
		case p.serving():
			w.reached(p.since + a.minReady)
		}
	}
	w.check.recountReplicas(a)
	switch {
	case a.deleted:
	case a.kind == daemonSet:
		for _, m := range w.machines {
			if m.node != nil && !slices.ContainsFunc(w.pods, func(p *pod) bool { return p.app == a && p.node == m }) {
				w.savePod(w.newPod(a, nil, m))
			}
		}
	case a.kind == statefulSet:
		w.keepOrdinals(a)
	case a.sets != nil:
		w.rollOut(a)
		for _, set := range a.sets {
			w.keepReplicas(set)
		}
	}
}

// rollOut is a Deployment's rolling update, with a revisionHistoryLimit of 0. It sees no surged pod.
func (w *world) rollOut(a *app) {
	available := func(set *replicaSet) int {
		return w.countPods(func(p *pod) bool { return set.owns(p) && w.available(p) })
	}
	newest, older := a.sets[len(a.sets)-1], a.sets[:len(a.sets)-1]
	old := 0
	for _, set := range older {
		old += set.replicas
	}
	w.resize(newest, min(a.replicas, max(newest.replicas, a.replicas+a.maxSurge-old)))
	// An old pod that is not available may go whenever one that is could.
	spare := old + min(available(newest), newest.replicas) - max(a.replicas-1+a.maxSurge, 0)
	for _, set := range older {
		less := max(min(spare, set.replicas), 0)
		spare -= less
		w.resize(set, set.replicas-less)
		if set.replicas == 0 && w.countPods(func(p *pod) bool { return p.set == set && !p.surged() }) == 0 {
			set.deleted = w.now
			w.saveSet(set)
		}
	}
	a.sets = slices.DeleteFunc(a.sets, func(set *replicaSet) bool { return set.deleted != 0 })
}

func (w *world) resize(set *replicaSet, replicas int) {
	if set.replicas != replicas {
		set.replicas, set.scaled = replicas, w.now
		w.saveSet(set)
	}
}

// keepReplicas is a ReplicaSet. With too many pods it deletes one that is not Ready, or else any.
func (w *world) keepReplicas(set *replicaSet) {
	owned := slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return !set.owns(p) })
	for range set.replicas - len(owned) {
		w.savePod(w.newPod(set.app, set, set.app.pinned))
	}
	if len(owned) <= set.replicas {
		return
	}
	victim := slices.IndexFunc(owned, func(p *pod) bool { return !p.ready })
	if victim < 0 && w.rand != nil {
		victim = w.rand.IntN(len(owned))
	}
	p := owned[max(victim, 0)]
	w.logf(everything, "ReplicaSet %s deletes %s", set.name, p.name)
	w.terminate(p)
}

// keepOrdinals is a StatefulSet with the policy OrderedReady: a pod is made once its name is free,
// and those before it are available.
func (w *world) keepOrdinals(a *app) {
	for ordinal := range a.replicas {
		p, missing := w.pod(a.name + "-" + strconv.Itoa(ordinal))
		if missing != nil {
			w.savePod(w.newPod(a, nil, a.pinned))
		}
		if missing != nil || !w.available(p) {
			return
		}
	}
	for _, p := range slices.Clone(w.pods) {
		if ordinal, _ := strconv.Atoi(strings.TrimPrefix(p.name, a.name+"-")); p.app == a && ordinal >= a.replicas {
			w.terminate(p)
		}
	}
}
