package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cked/cked"
)

// deployReplicas starts a few workloads of any kind and size, most of them with no budget.
func (l *workload) deployReplicas() {
	w, workers := l.world, slices.DeleteFunc(slices.Clone(l.targets), func(name string) bool { return l.machine(name).controlPlane })
	for range 2 + l.rand.IntN(2) {
		nodes := make([]string, pick(w, 1, 1, 2, 3, 8))
		for i := range nodes {
			nodes[i] = pick(w, workers...)
		}
		options := pick(w, "", "", "", "cked/surge=true", "cked/surge=true", "cked/surge=false", "max-surge=0", "kind=ReplicaSet", "kind=StatefulSet", "kind=StatefulSet") +
			pick(w, "", "", "", " max-unavailable=1") + pick(w, "", "", " min-ready=8")
		// The anchor is in the other zone, so these may have nowhere to go.
		if !slices.ContainsFunc(nodes, func(name string) bool { return l.machine(name).zone != "b" }) && l.chance(50) {
			// A tighter budget would keep them on their last node for ever.
			options = strings.Replace(options, "max-unavailable=1", "max-unavailable=20", 1) + " zone=b"
		}
		l.do("app " + l.newID("svc") + " " + strings.Join(nodes, " ") + " " + options)
	}
}

// upset does to one workload what its owners, or its bad luck, might.
func (l *workload) upset() {
	a := pick(l.world, slices.DeleteFunc(slices.Clone(l.apps), func(a *app) bool { return !a.replicated() || a.pinned != nil || a.name == "stubborn" })...)
	l.upsetApp(a)
}

// upsetSurge waits for the first surge, which is too short for chance alone to meet, and then upsets
// its workload, cancels its drain, or both.
func (l *workload) upsetSurge(until moment) {
	i := slices.IndexFunc(l.pods, (*pod).surged)
	if i < 0 {
		if l.now < until {
			l.after(l.between(100*time.Millisecond, 2*time.Second), func() { l.upsetSurge(until) })
		}
		return
	}
	p := l.pods[i]
	if l.chance(70) {
		l.upsetApp(p.app)
	}
	if l.chance(60) && p.node != nil {
		l.after(l.between(0, 2*time.Second), func() {
			for _, queue := range cked.Queues() {
				l.do("cancel " + p.node.name + " queue=" + string(queue))
			}
		})
	}
}

func (l *workload) upsetApp(a *app) {
	switch l.rand.IntN(9) {
	case 0, 1:
		l.do("roll-out " + a.name)
	case 2, 3:
		l.do("scale " + a.name + " " + strconv.Itoa(pick(l.world, 0, 1, max(a.replicas-1, 0), a.replicas+1, a.replicas+1)))
	case 4:
		l.do("delete-app " + a.name)
	default:
		l.do(pick(l.world, "break ", "cramp ") + a.name)
		l.after(l.between(0, pick(l.world, 10*time.Second, 90*time.Second)), func() { l.do("mend " + a.name) })
	}
}

// lacksRoom reports whether a blocker names a workload that has a pod for which no node will come back.
func (l *workload) lacksRoom(b cked.Blocker) bool {
	_, name, _ := strings.Cut(b.Object, "/")
	return slices.ContainsFunc(l.pods, func(p *pod) bool {
		returns := func(m *machine) bool {
			return p.app.selects(m) && m.node != nil && m.node.Annotations["cked/decommission"] != "" &&
				l.check.hasEntry(m, func(e *cked.Entry) bool { return e.Queue != cked.Decommissions && e.Attempt != nil })
		}
		return p.app.name == name && p.unschedulable && !p.app.cramped && !slices.ContainsFunc(l.machines, returns)
	})
}

// waiveLostRecovery answers for an entry that keeps giving up its turn over a workload with no room,
// as its blocker is there only during a turn.
func (l *workload) waiveLostRecovery(e *cked.Entry) {
	lacksRoom := func(b cked.Baseline) bool { return l.lacksRoom(cked.Blocker{Object: b.Namespace + "/" + b.Name}) }
	if e.Requeues > 2 && e.Status == cked.Queued && !e.Allows(cked.ReasonRecovery) && slices.ContainsFunc(e.Baselines, lacksRoom) {
		l.do("approve " + e.Node + " queue=" + string(e.Queue) + " allow=" + string(cked.ReasonRecovery))
	}
}
