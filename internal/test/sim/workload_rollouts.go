package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/rollout"
)

// maintenanceAccidents are what people do to maintenance and rollouts, and what befalls procedures.
var maintenanceAccidents = []accident{
	doing("end"), doing("park"), doing("retry"), doing("park", "retry"), doing("cancel queue=maintenance"),
	doing("maintain"), doing("maintain procedure=patch"), doing("spoil"), doing("botch"), doing("power-off", "repair"), doing("repair"),
	passing("disable queue=maintenance", "enable queue=maintenance"),
	func(f *faults, _ string) { f.meddle() },
	func(f *faults, _ string) { f.meddle() },
}

// declareProcedures stores two procedures, and leaves some machines that need neither, and some on which they fail.
func (l *workload) declareProcedures() {
	l.file.Procedures = map[string]cked.Procedure{}
	for _, name := range []string{"patch", "kernel"} {
		p := cked.Procedure{Command: []string{programPatch}, CheckTimeout: cked.Duration{Duration: 30 * time.Second}}
		if name == "kernel" {
			p.Command, p.Reboots = []string{programKernel}, true
		}
		p.SkipIf, p.Check = pick(l.world, nil, []string{programIsPatched}), pick(l.world, nil, []string{programVerify})
		l.file.Procedures[name] = p
	}
	l.file.Decommission.Drain.RecoveryTimeout.Duration = pick(l.world, time.Minute, 5*time.Minute)
	l.store(l.file.Nodes)
	for _, command := range []string{"patch ", "spoil ", "botch "} {
		if l.chance(50) {
			l.do(command + l.some(2))
		}
	}
}

// startRollout starts one of any kind.
func (l *workload) startRollout() {
	w := l.world
	l.do(fmt.Sprintf("rollout %s %s %s waves=%s soak=%d max-failures=%d%s", l.newID("ro"), pick(w, l.some(5), strings.Join(l.targets, " ")),
		pick(w, "queue=maintenance procedure=patch", "queue=maintenance procedure=kernel", "queue=reboot", "queue=decommission"),
		pick(w, "1,100%", "1,50%,100%", "50%"), pick(w, 0, 10, 40), pick(w, 0, 1), pick(w, "", "", "", " by-zone=true", " hold=true")))
}

// tolerateFailure starts a rollout whose first node fails, in a fleet that can go on without it.
func (l *workload) tolerateFailure() {
	l.file.Decommission.MaxUnhealthy = cked.Percent(100)
	l.store(l.file.Nodes)
	l.do("fix " + strings.Join(l.targets, " "))
	l.do("spoil " + l.targets[0])
	l.do("rollout " + l.newID("ro") + " " + strings.Join(l.targets, " ") + " queue=maintenance procedure=patch max-failures=1")
}

// meddle pauses a rollout for a while, skips one of its nodes, or aborts it.
func (l *workload) meddle() {
	if len(l.stored.Rollouts) == 0 {
		return
	}
	switch r := pick(l.world, l.stored.Rollouts...); l.rand.IntN(6) {
	case 0:
		l.do("abort " + r.Name)
	case 1, 2:
		l.do("resume " + r.Name + " " + pick(l.world, r.Nodes...).Name)
	default:
		l.do("pause " + r.Name)
		l.after(l.between(0, longestDelay), func() { l.do("resume " + r.Name) })
	}
}

// attendMaintenance ends what was lent, and decides about each procedure that has failed.
func (l *workload) attendMaintenance(e *cked.Entry) {
	switch {
	case !e.HandedOver():
	case e.Maintenance.Procedure == "":
		l.do(pick(l.world, "end ", "end ", "park ") + e.Node)
	case e.ProcedureFailed() || requests.Retryable(e) && l.stored.NeedsAction(e):
		if l.chance(70) {
			l.do("fix " + e.Node)
		}
		l.do(pick(l.world, "retry ", "retry ", "end ", "park ") + e.Node)
	}
}

// attendRollout resumes a rollout, without the nodes that can never go, and often without those that have failed.
func (l *workload) attendRollout(r *cked.Rollout) {
	var skip []string
	for _, n := range rollout.Assess(r, l.stored, nil, l.time()).Nodes {
		hopeless := n.Entry != nil && !n.Entry.Status.Finished() && l.check.hopeless(l.machine(n.Name))
		stopped := strings.HasPrefix(r.SoakWaitsOn, n.Name+" ")
		if n.Standing != rollout.Skipped && (hopeless || (stopped || n.Standing == rollout.Failed && r.Status != cked.RolloutRunning) && l.chance(50)) {
			skip = append(skip, n.Name)
		}
	}
	switch {
	case r.Status == cked.RolloutFailed && l.chance(10):
		l.do("abort " + r.Name)
	case r.Status != cked.RolloutRunning || skip != nil:
		l.do("resume " + r.Name + " " + strings.Join(skip, " "))
	}
}
