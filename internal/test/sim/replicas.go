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
func (ctl *controllers) control(a *app) {
	for _, p := range slices.Clone(ctl.pods) {
		switch {
		case p.app != a:
		case a.deleted || p.set != nil && p.set.deleted != 0 && !p.surged():
			ctl.terminate(p)
		case p.serving():
			ctl.reached(p.since + a.minReady)
		}
	}
	ctl.check.replicas.recountReplicas(a)
	switch {
	case a.deleted:
	case a.kind == daemonSet:
		for _, m := range ctl.machines {
			if m.node != nil && !slices.ContainsFunc(ctl.pods, func(p *pod) bool { return p.app == a && p.node == m }) {
				ctl.savePod(ctl.newPod(a, nil, m))
			}
		}
	case a.kind == statefulSet:
		ctl.keepOrdinals(a)
	case a.sets != nil:
		ctl.rollOut(a)
		for _, set := range a.sets {
			ctl.keepReplicas(set)
		}
	}
}

// rollOut is a Deployment's rolling update, with a revisionHistoryLimit of 0. It sees no surged pod.
func (ctl *controllers) rollOut(a *app) {
	available := func(set *replicaSet) int {
		return ctl.countPods(func(p *pod) bool { return set.owns(p) && ctl.available(p) })
	}
	newest, older := a.sets[len(a.sets)-1], a.sets[:len(a.sets)-1]
	old := 0
	for _, set := range older {
		old += set.replicas
	}
	ctl.resize(newest, min(a.replicas, max(newest.replicas, a.replicas+a.maxSurge-old)))
	// An old pod that is not available may go whenever one that is could.
	spare := old + min(available(newest), newest.replicas) - max(a.replicas-1+a.maxSurge, 0)
	for _, set := range older {
		less := max(min(spare, set.replicas), 0)
		spare -= less
		ctl.resize(set, set.replicas-less)
		if set.replicas == 0 && ctl.countPods(func(p *pod) bool { return p.set == set && !p.surged() }) == 0 {
			set.deleted = ctl.now
			ctl.saveSet(set)
		}
	}
	a.sets = slices.DeleteFunc(a.sets, func(set *replicaSet) bool { return set.deleted != 0 })
}

func (ctl *controllers) resize(set *replicaSet, replicas int) {
	if set.replicas != replicas {
		set.replicas, set.scaled = replicas, ctl.now
		ctl.saveSet(set)
	}
}

// keepReplicas is a ReplicaSet. With too many pods it deletes one that is not Ready, or else any.
func (ctl *controllers) keepReplicas(set *replicaSet) {
	owned := slices.DeleteFunc(slices.Clone(ctl.pods), func(p *pod) bool { return !set.owns(p) })
	for range set.replicas - len(owned) {
		ctl.savePod(ctl.newPod(set.app, set, set.app.pinned))
	}
	if len(owned) <= set.replicas {
		return
	}
	victim := slices.IndexFunc(owned, func(p *pod) bool { return !p.ready })
	if victim < 0 && ctl.rand != nil {
		victim = ctl.rand.IntN(len(owned))
	}
	p := owned[max(victim, 0)]
	ctl.logf(everything, "ReplicaSet %s deletes %s", set.name, p.name)
	ctl.terminate(p)
}

// keepOrdinals is a StatefulSet with the policy OrderedReady: a pod is made once its name is free,
// and those before it are available.
func (ctl *controllers) keepOrdinals(a *app) {
	for ordinal := range a.replicas {
		p, missing := ctl.pod(a.name + "-" + strconv.Itoa(ordinal))
		if missing != nil {
			ctl.savePod(ctl.newPod(a, nil, a.pinned))
		}
		if missing != nil || !ctl.available(p) {
			return
		}
	}
	for _, p := range slices.Clone(ctl.pods) {
		if ordinal, _ := strconv.Atoi(strings.TrimPrefix(p.name, a.name+"-")); p.app == a && ordinal >= a.replicas {
			ctl.terminate(p)
		}
	}
}
