package sim

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
)

// anchor is a worker that nothing happens to, so that pods always have somewhere to go.
const anchor = "home"

const declaredTaint = "dedicated"

// workload is a random fleet, and what its administrators ask for.
type workload struct {
	*world
	// targets are the names of all machines but the anchor.
	targets []string
	// file is the cluster.yml that was last stored.
	file *cked.Cluster
}

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

// some returns up to most of the targets.
func (l *workload) some(most int) string {
	names := slices.Clone(l.targets)
	l.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return strings.Join(names[:1+l.rand.IntN(min(most, len(names)))], " ")
}

func newWorkload(w *world, workers int) *workload {
	l := &workload{world: w}
	l.do("nodes " + anchor + " zone=a")
	for i := range workers {
		l.targets = append(l.targets, "n"+strconv.Itoa(i+1))
		l.do("nodes " + l.targets[i] + " zone=" + pick(w, "a", "b") + pick(w, "", " netboot=true"))
	}
	l.deployApps()
	if l.chance(25) {
		l.targets = append(l.targets, "cp1", "cp2", "cp3")
		l.do("nodes cp1 cp2 cp3 zone=c control-plane=true")
	}
	l.do("constraints control-plane-count=" + pick(w, "1", "2") + " maximum-unreachable-nodes-for-reboot=" + pick(w, "0", "2"))
	l.file = l.settings()
	if l.chance(60) {
		for _, name := range append([]string{anchor}, l.targets[l.rand.IntN(2):]...) {
			l.file.Nodes = append(l.file.Nodes, cked.Node{Hostname: name})
		}
	}
	l.store(l.file.Nodes)
	return l
}

func (l *workload) deployApps() {
	l.do("app web " + l.some(3) + " " + anchor + " max-unavailable=1")
	for _, a := range []struct {
		percent, most int
		name, options string
	}{
		{40, 2, "db", "kind=StatefulSet max-unavailable=1"},
		{25, 2, "api", "cked/surge=true max-unavailable=1"},
		{20, 2, "cache", "cked/drain-order=1"},
		{20, 3, "log", "kind=StatefulSet"},
		{10, 1, "agent", "kind=DaemonSet"},
		{10, 1, "batch", "kind=Job"},
		{5, 1, "loner", "kind=bare"},
		{5, 1, "limpet", "pinned=true"},
		{10, 1, "stubborn", "max-unavailable=0"},
	} {
		if l.chance(a.percent) {
			l.do("app " + a.name + " " + l.some(a.most) + " " + a.options)
		}
	}
}

func (l *workload) settings() *cked.Cluster {
	w, c := l.world, cked.DefaultCluster()
	d := &c.Decommission
	d.Unlisted = pick(w, cked.UnlistedHold, cked.UnlistedRemove, cked.UnlistedIgnore)
	d.ApproveAbove = pick(w, cked.Count(0), cked.Percent(25), cked.Percent(100))
	d.MaxConcurrent = pick(w, cked.Count(1), cked.Count(2), cked.Percent(30), cked.Percent(100))
	d.MaxPerZone = pick(w, nil, nil, new(cked.Count(1)), new(cked.Percent(50)))
	d.MaxUnhealthy = pick(w, cked.Count(0), cked.Percent(33), cked.Percent(100))
	d.Drain.Timeout.Duration = pick(w, 20*time.Second, 2*time.Minute)
	d.DeadAfter.Duration = pick(w, 15*time.Second, time.Minute, d.DeadAfter.Duration)
	if l.chance(10) {
		d.Drain.WithoutPDB = cked.WithoutPDBEvict
	}
	if l.chance(10) {
		d.MaxPerHour = new(cked.Count(2 + l.rand.IntN(3)))
	}
	if l.chance(10) {
		d.Windows = []cked.Window{{Schedule: "*/5 * * * *", Duration: cked.Duration{Duration: time.Minute}}}
	}
	if d.MaxPerHour == nil && l.chance(10) {
		d.Alerts = &cked.Alerts{URL: "http://prometheus.invalid"}
	}
	d.Hooks = map[cked.HookPoint]cked.Hook{}
	for _, point := range []cked.HookPoint{cked.PreDrain, cked.PostDrain, cked.OnCancel, cked.PostRemove, cked.Fence} {
		if program := "notify"; l.chance(35) {
			if point == cked.PostRemove || point == cked.Fence {
				program = programPowerOff
			}
			d.Hooks[point] = cked.Hook{Command: []string{program}}
		}
	}

	eviction := cked.Eviction{EvictionTimeoutSeconds: new(45)}
	c.Reboot = cked.Reboot{RebootCommand: []string{programReboot}, MaxConcurrentReboots: new(pick(w, 1, 3)), Eviction: eviction}
	c.Reboot.BootCheckCommand = pick(w, nil, []string{programIsUp})
	if l.chance(20) {
		c.Reboot.ProtectedNamespaces = &metav1.LabelSelector{MatchLabels: map[string]string{"protected": "true"}}
	}
	c.Repair = cked.Repair{MaxConcurrentRepairs: new(pick(w, 1, 2)), Eviction: eviction, RepairProcedures: []cked.RepairProcedure{{
		MachineTypes: []string{"server"},
		RepairOperations: []cked.RepairOperation{{
			Operation: "mend", HealthCheckCommand: []string{programIsUp}, SuccessCommand: pick(w, nil, []string{"notify"}),
			RepairSteps: []cked.RepairStep{
				{RepairCommand: []string{"notify"}, NeedDrain: l.chance(50)},
				{RepairCommand: []string{programReboot}, NeedDrain: l.chance(50), WatchSeconds: new(30)},
			}[l.rand.IntN(2):],
		}},
	}}}
	return c
}

// store sets the file again, with another node list.
func (l *workload) store(nodes []cked.Node) {
	file := *l.file
	file.Nodes, l.file = nodes, &file
	if l.shown == everything {
		text, _ := json.Marshal(l.file)
		l.logf(everything, "$ cluster %s", text)
	}
	l.db.setCluster(l.file)
}

// relist drops some nodes from the list, and lists those of them that it lacks.
func (l *workload) relist(names string) {
	nodes := slices.Clone(l.file.Nodes)
	for name := range strings.FieldsSeq(names) {
		if i := slices.IndexFunc(nodes, func(n cked.Node) bool { return n.Hostname == name }); i >= 0 {
			nodes = slices.Delete(nodes, i, i+1)
		} else if nodes != nil {
			nodes = append(nodes, cked.Node{Hostname: name})
		}
	}
	l.store(nodes)
}

// dedicate declares a NoExecute taint for a listed node.
func (l *workload) dedicate(name string) {
	nodes := slices.Clone(l.file.Nodes)
	for i := range nodes {
		if nodes[i].Hostname == name {
			nodes[i].Taints = []cked.Taint{{Key: declaredTaint, Effect: corev1.TaintEffectNoExecute}}
		}
	}
	l.store(nodes)
}

// flicker has some nodes blip, most often for a moment.
func (l *workload) flicker(names string) {
	d := l.between(time.Millisecond, pick(l.world, 3*time.Second, longestDelay))
	l.do("blip " + d.Round(time.Millisecond).String() + " " + names)
}

// reassign gives a machine's address to another that runs.
func (l *workload) reassign(name string) {
	if from, to := l.machine(name), l.machine(l.some(1)); from.address != "" && to != from && to.power == up {
		l.do("lease " + to.name + " " + from.address)
	}
}

// ask makes one request, of up to most nodes.
func (l *workload) ask(most int) {
	switch names, n := l.some(most), l.rand.IntN(10); {
	case n < 2 && l.file.Nodes != nil:
		l.relist(names)
	case n < 6:
		l.do("add " + names + pick(l.world, "", "", " selected=true", " selected=true", " surge=true", " hold=true", " keep-node=true"))
	case n < 8:
		l.do("reboot " + names)
	default:
		l.do("repair " + names + pick(l.world, "", " bound=true"))
	}
}

// attend does what the blockers ask of a person, short of changing a budget or a constraint. A
// machine that is off and being retired may be left so.
func (l *workload) attend() {
	if l.stored.Halt() != nil {
		l.store(l.file.Nodes)
	}
	for _, queue := range cked.Queues() {
		if l.stored.Paused[queue] {
			l.do("enable queue=" + string(queue))
		}
	}
	for _, m := range l.machines {
		e := l.stored.Latest(cked.Decommissions)[m.name]
		retiring := e != nil && approvable(e) && e.Machine.Is(m.node)
		switch {
		case m.power == up || m.node == nil && !m.member:
		case retiring && e.PoweredOff.Holds(m.node):
		case retiring && m.power == off && !m.ready() && l.chance(70):
			l.do("approve " + m.name + " powered-off=true")
		default:
			l.do("bring-back " + m.name)
		}
	}
	// No eviction can end the surged pod of a Deployment at zero that has a budget, and no ReplicaSet to take it.
	for _, p := range slices.Clone(l.pods) {
		if p.surged() && p.app.replicas == 0 && p.app.budget != nil && p.set.deleted != 0 {
			l.logf(everything, "pod %s is deleted by its owner", p.name)
			l.terminate(p)
		}
	}
	for _, e := range l.stored.Entries {
		if e.Status == cked.Held {
			l.do("approve " + e.Node + pick(l.world, "", " selected=true"))
		}
		// A reboot or repair names pods that come back only until it gives up its turn.
		pinned := slices.ContainsFunc(l.apps, func(a *app) bool { return a.pinned == l.machine(e.Node) })
		if pinned && e.Queue != cked.Decommissions && e.Requeues > 0 && e.Status.Cancellable() {
			l.do("cancel " + e.Node + " queue=" + string(e.Queue))
		}
		l.waiveLostRecovery(e)
		for _, b := range l.stored.Progress[e.ID()].Blockers {
			l.answer(e, b)
		}
		l.attendMaintenance(e)
	}
	for _, r := range l.stored.Rollouts {
		if !r.Status.Finished() {
			l.attendRollout(r)
		}
	}
}

// answer waives what pods stand in the way of, and the quorum of an etcd that can spare no voter. It
// cancels a reboot whose command has come to nothing. A dead control-plane machine is brought back
// if it cannot be spared.
func (l *workload) answer(e *cked.Entry, b cked.Blocker) {
	waive := "approve " + e.Node + " queue=" + string(e.Queue) + " allow=" + string(b.Reason)
	switch aboutPods := b.Reason == cked.ReasonBarePod || b.Reason == cked.ReasonPodReturns; {
	case b.NeedsAction && (b.Reason == cked.ReasonQuorum || b.Reason == cked.ReasonControlPlane) && l.machine(e.Node).power != up:
		l.do("bring-back " + e.Node)
	case b.Reason == cked.ReasonQuorum && e.Queue != cked.Decommissions && !e.Allows(b.Reason) && len(l.members()) <= 2:
		l.do(waive)
	case b.Reason == cked.ReasonControlPlane && b.NeedsAction && b.Object != e.Node && l.machine(b.Object) != nil:
		l.do(pick(l.world, waive, "uncordon "+b.Object))
	case b.NeedsAction && e.Queue == cked.Maintenances && (b.Reason == cked.ReasonNodeUnreachable || b.Reason == cked.ReasonNodeNotWorking && l.machine(e.Node).power != up):
		l.do(pick(l.world, "bring-back ", "cancel queue=maintenance ") + e.Node)
	case b.Reason == cked.ReasonAddress || b.Reason == cked.ReasonHook && l.misdirected(e):
		l.mendAddress(e, b)
	// The nodes that failed repairs keep cordoned count as unhealthy.
	case b.Reason == cked.ReasonUnhealthyCluster:
		for _, failed := range l.stored.Entries {
			if failed.Status == cked.Done && failed.Result == cked.Failed {
				l.do("cancel " + failed.Node + " queue=repair")
			}
		}
	case b.Reason == cked.ReasonCapacity && b.NeedsAction, b.Reason == cked.ReasonRecovery && b.NeedsAction && l.lacksRoom(b):
		l.do(waive)
	case b.Reason == cked.ReasonSurge && b.NeedsAction && l.lacksRoom(b):
		l.do("approve " + e.Node + " queue=" + string(e.Queue) + " surge=false")
	case aboutPods && (e.Queue == cked.Decommissions || l.chance(50)):
		l.do(waive)
	case aboutPods || e.Status == cked.Rebooting && b.NeedsAction:
		l.do("cancel " + e.Node + " queue=" + string(e.Queue))
	}
}

// usedAddress returns the address that an entry's programs get.
func (l *workload) usedAddress(e *cked.Entry) string {
	switch m := l.machine(e.Node); {
	case e.Machine.Is(m.node):
		return addressOf(m.node)
	case e.Queue == cked.Decommissions:
		return e.Machine.Addresses[0]
	default:
		return e.Address
	}
}

func (l *workload) misdirected(e *cked.Entry) bool {
	return l.answering(l.usedAddress(e)) != l.machine(e.Node)
}

// mendAddress waives the address of a decommission, or gives a machine one that is its alone.
func (l *workload) mendAddress(e *cked.Entry, b cked.Blocker) {
	switch m := l.machine(e.Node); {
	case b.Reason == cked.ReasonAddress && e.Queue == cked.Decommissions && approvable(e) && l.chance(50):
		l.do("approve " + e.Node + " allow=" + string(b.Reason))
	case m.power == up && e.Machine.Is(m.node):
		l.do("lease " + m.name)
	default:
		l.do("lease " + m.name + " " + l.usedAddress(e))
	}
}

// finish gives the entries all the time that they could need, and has the checker judge the end.
func (l *workload) finish() {
	const patience = 24 * time.Hour
	for deadline, step := l.now+patience, 30*time.Second; l.now < deadline && l.err == nil; step = min(step*5/4, 11*time.Minute) {
		l.attend()
		done := l.check.idle()
		if l.pass(step); done && l.check.idle() {
			break
		}
	}
	if l.err == nil {
		l.check.settled()
	}
}
