package strategy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

// step makes a decision at some time after now, and stores what it changes.
func (s *scene) step(after time.Duration) *round.Decision {
	s.Memory.Refresh(s.View, now.Add(after))
	d := strategy.DecideOps(s.Snapshot, s.cache, now.Add(after))
	for _, e := range d.Entries {
		i, _ := s.State.Find(e.ID())
		s.State.Entries[i] = e
	}
	for id, progress := range d.Progress {
		if delete(s.State.Progress, id); progress != nil {
			s.State.Progress[id] = *progress
		}
	}
	return d
}

// blocker returns the first entry's blocker of a reason, or else the zero value.
func (s *scene) blocker(reason cked.Reason) cked.Blocker {
	for _, b := range s.State.Progress[s.State.Entries[0].ID()].Blockers {
		if b.Reason == reason {
			return b
		}
	}
	return cked.Blocker{}
}

// goesOn makes a decision, and holds that the first entry has a status, and a blocker that dates from now.
func (s *scene) goesOn(after time.Duration, status cked.Status, reason cked.Reason, words string) {
	s.t.Helper()
	s.step(after)
	e := s.State.Entries[0]
	if b := s.blocker(reason); e.Status != status || !b.Since.Equal(now) || !strings.Contains(b.Message, words) {
		s.t.Fatalf("after %s it is %s, and waits on %+v", after, e.Status, s.State.Progress[e.ID()].Blockers)
	}
}

var (
	rebootsWithinTwoMinutes = file("reboot: {reboot_command: [reboot], eviction_timeout_seconds: 120}")
	unwound                 = node("n1", marks.Unwind)
)

func TestARequeueKeepsItsCauseAndItsAge(t *testing.T) {
	optedOut := func(p *live.Pod) { p.Annotations = map[string]string{live.KarpenterAnnotation: "true"} }
	sick := func(s *scene) {
		p := *s.View.Pods.Get(live.Key{Namespace: "shop", Name: "web-2"})
		p.Ready = false
		s.View.Pods.Put(&p)
	}
	took := func(e *cked.Entry) {
		ref := cked.WorkloadRef{Kind: cked.KindReplicaSet, ObjectName: cked.ObjectName{Namespace: "shop", Name: "web"}, UID: "web"}
		e.Baselines = []cked.Baseline{{WorkloadRef: ref, Ready: 2}}
	}
	for reason, c := range map[cked.Reason]struct {
		given  []fact
		mended fact
	}{
		cked.ReasonPDB:          {given(pod("web-1", "n1"), closedForNow("web"), entry("n1", secured, reboot)), budget("web", 1)},
		cked.ReasonDoNotDisrupt: {given(pod("web-1", "n1", optedOut), entry("n1", secured, reboot)), pod("web-1", "n1")},
		cked.ReasonRecovery:     {given(replica("web-1", "n2", 2), replica("web-2", "n2", 2), sick, entry("n1", secured, reboot, took)), replica("web-2", "n2", 2)},
	} {
		t.Run(string(reason), func(t *testing.T) {
			s := newScene(t, append(given(rebootsWithinTwoMinutes), c.given...)...)
			s.goesOn(0, cked.Draining, reason, "")
			s.goesOn(time.Minute, cked.Queued, reason, "")
			unwound(s)
			s.State.Entries[0].Attempt = nil
			s.goesOn(2*time.Minute, cked.Queued, reason, "")
			if b := s.blocker(cked.ReasonBudget); b.Object != "back-off" {
				t.Errorf("between its turns it blames %+v", b)
			}
			s.goesOn(4*time.Minute, cked.Draining, reason, "")
			s.goesOn(4*time.Minute, cked.Draining, reason, "")

			c.mended(s)
			s.step(4 * time.Minute)
			if b := s.blocker(reason); b.Reason != "" {
				t.Errorf("its cause is gone, and it still waits on %+v", b)
			}
		})
	}
}

func TestARequeueKeepsTheCommandThatFailed(t *testing.T) {
	failed := func(e *cked.Entry) { e.Attempt.Run.Failure = "reboot_command: exit status 1: no route to the BMC" }
	s := newScene(t, rebootsWithinTwoMinutes, entry("n1", drained, reboot, ran(cked.OutcomeFailed, 0), failed))
	s.goesOn(0, cked.Rebooting, cked.ReasonHook, "no route to the BMC")
	s.goesOn(2*time.Minute, cked.Queued, cked.ReasonHook, "no route to the BMC")
	unwound(s)
	s.State.Entries[0].Attempt = nil
	s.goesOn(3*time.Minute, cked.Queued, cked.ReasonHook, "in its last attempt: reboot_command: exit status 1: no route to the BMC")
	s.goesOn(5*time.Minute, cked.Draining, cked.ReasonHook, "no route to the BMC")
	if b := s.blocker(cked.ReasonHook); strings.Contains(b.Message, "stays cordoned") {
		t.Errorf("it says %q", b.Message)
	}
}

// fail runs the tasks of a decision, each of which ends in err. meanwhile is called while they run.
func (s *scene) fail(d *round.Decision, after time.Duration, err error, meanwhile func()) {
	for _, task := range d.Tasks {
		s.Memory.Start(task, now.Add(after))
		meanwhile()
		var refusals work.Refusals
		for _, move := range task.Moves {
			refusals = append(refusals, &work.Refusal{Pod: move.Pod.UID, Reason: cked.ReasonAPIError, Object: move.Pod.String(), Err: err})
		}
		failure := err
		if len(refusals) > 0 {
			failure = refusals
		}
		s.Memory.Finish(task.Lane, &work.Effects{}, failure, now.Add(after))
	}
}

func TestEvictionsThatKeepFailingAreOneBlockerOfOneAge(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "web-1", errors.New("cannot create pods/eviction"))
	for name, facts := range map[string][]fact{
		"with a budget": given(pod("web-1", "n1"), pod("web-2", "n1"), budget("web", 1)),
		"with none":     given(replica("web-1", "n1", 2), replica("web-2", "n1", 2)),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, append(facts, entry("n1", secured))...)
			for range 2 {
				s.fail(s.step(0), 0, forbidden, func() {})
			}
			check := func(after time.Duration) *round.Decision {
				d := s.step(after)
				blockers := s.State.Progress[s.State.Entries[0].ID()].Blockers
				for _, b := range blockers {
					if b.Reason != cked.ReasonAPIError || !b.Since.Equal(now) {
						t.Fatalf("after %s it waits on %+v", after, blockers)
					}
				}
				if len(blockers) != 2 {
					t.Fatalf("after %s it waits on %+v", after, blockers)
				}
				return d
			}
			for after := time.Duration(0); after < 3*time.Minute; after += time.Second {
				s.fail(check(after), after, forbidden, func() { check(after) })
			}
			if b := s.blocker(cked.ReasonAPIError); !b.NeedsAction || !strings.Contains(b.Message, "deploy/rbac.yaml") {
				t.Errorf("a missing right is %+v", b)
			}
		})
	}
}

func TestADrainThatCannotMarkItsNodeKeepsItsSlotUntilAFreshRead(t *testing.T) {
	unmarked := node("n1", func(n *corev1.Node) {
		n.Annotations, n.Spec.Taints, n.Status.Conditions = nil, nil, n.Status.Conditions[:1]
	})
	s := newScene(t, settings("max_concurrent: 1"), entry("n1", admitted), unmarked, entry("n2", marked))
	s.fail(s.step(0), 0, apierrors.NewForbidden(schema.GroupResource{Resource: "nodes"}, "n1", errors.New("a policy denies it")), func() {})
	s.Memory.Refresh(s.View, now)
	if d := strategy.DecideOps(s.Snapshot, s.cache, now); len(d.Entries) > 0 || len(d.Tasks) != 1 || d.Tasks[0].Operator.Name() != "update-entry" {
		t.Errorf("it was decided that %s; want only a fresh read of n1, as the view may lack its cordon", s.decide())
	}
}

func TestAHookThatKeepsFailingNeedsAction(t *testing.T) {
	for notYet, want := range map[bool]bool{false: true, true: false} {
		s := newScene(t, settings("hooks: {pre_drain: {command: [announce]}}"), pod("web-1", "n1"), entry("n1", secured))
		refusal := &work.Refusal{Reason: cked.ReasonHook, Object: "pre_drain", NotYet: notYet, Err: errors.New("exit status 1")}
		for after := time.Duration(0); after < time.Minute; after += time.Second {
			s.fail(s.step(after), after, refusal, func() {})
			if after < 10*time.Second && s.State.NeedsAction(s.State.Entries[0]) {
				t.Fatalf("it needs action after only %s", after)
			}
		}
		e := s.State.Entries[0]
		if got := s.State.NeedsAction(e); got != want || s.State.Progress[e.ID()].PodsLeft != 1 {
			t.Errorf("not yet: %t; needs action: %t; %+v", notYet, got, s.State.Progress[e.ID()])
		}
	}
}

func TestAFailureOutlastsAChangeOfLeader(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "nodes"}, "n1", errors.New("cannot patch nodes"))
	hooked := given(settings("hooks: {pre_drain: {command: [announce]}}"), pod("web-1", "n1"), entry("n1", secured))
	exited := errors.New("exit status 1")
	for name, c := range map[string]struct {
		given []fact
		err   error
	}{
		"evictions":        {given(pod("web-1", "n1"), pod("web-2", "n1"), budget("web", 1), entry("n1", secured)), forbidden},
		"a cordon":         {given(entry("n1", admitted)), forbidden},
		"a hook":           {hooked, &work.Refusal{Reason: cked.ReasonHook, Object: "pre_drain", Err: exited}},
		"a hook's not yet": {hooked, &work.Refusal{Reason: cked.ReasonHook, Object: "pre_drain", NotYet: true, Err: exited}},
		"a hook's premise": {hooked, &work.Refusal{Reason: cked.ReasonAPIError, Object: "n1", NotYet: true, Err: forbidden}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.given...)
			for after := time.Duration(0); after < time.Minute; after += time.Second {
				s.fail(s.step(after), after, c.err, func() {})
			}
			stored := func() []cked.Blocker { return s.State.Progress[s.State.Entries[0].ID()].Blockers }
			before := stored()
			unchanged := func(after time.Duration) *round.Decision {
				d := s.step(after)
				if len(before) == 0 || !slices.EqualFunc(before, stored(), func(a, b cked.Blocker) bool {
					return a.SameCause(b) && a.Since.Equal(b.Since) && a.NeedsAction == b.NeedsAction && a.Failing == b.Failing
				}) {
					t.Fatalf("after %s it waits on\n%+v, and before on\n%+v", after, stored(), before)
				}
				return d
			}

			s.Memory = work.NewMemory()
			strategy.InheritFailures(s.Snapshot, now.Add(time.Minute))

			if d := unchanged(time.Minute); len(d.Tasks) == 0 {
				t.Fatal("the new leader does not try at once")
			}
			for after := time.Minute; after < 2*time.Minute; after += time.Second {
				s.fail(unchanged(after), after, c.err, func() { unchanged(after) })
			}
		})
	}
}

func TestAFailedMemberRemovalOutlastsAChangeOfLeader(t *testing.T) {
	refusal := &work.Refusal{Reason: cked.ReasonQuorum, Object: "etcd", Err: errors.New("permission denied")}
	s := newScene(t, plane("n1"), plane("n2"), plane("n3"), members("n1", "n2", "n3"), entry("n1", drained, asControlPlane))
	s.Members.Value[2].Healthy = true
	changeLeader := func(after time.Duration) {
		s.Memory = work.NewMemory()
		strategy.InheritFailures(s.Snapshot, now.Add(after))
	}

	s.Members.At = time.Time{}
	s.step(0)
	changeLeader(0)
	s.Members.At = now
	first := s.step(0)
	if b := s.blocker(cked.ReasonQuorum); len(first.Tasks) != 1 || first.Tasks[0].Retry || b.Message != "" {
		t.Fatalf("a wait for the members is taken for a failure: %+v, %+v", first.Tasks, b)
	}
	s.fail(first, 0, refusal, func() {})
	s.goesOn(0, cked.Draining, cked.ReasonQuorum, "permission denied")

	changeLeader(5 * time.Second)
	s.Members.At = time.Time{}
	s.goesOn(5*time.Second, cked.Draining, cked.ReasonQuorum, "not been read")
	s.Members.At = now
	d := s.step(6 * time.Second)
	if len(d.Tasks) != 1 {
		t.Fatal("the new leader does not try at once")
	}
	stands := func() { s.goesOn(6*time.Second, cked.Draining, cked.ReasonQuorum, "permission denied") }
	s.fail(d, 6*time.Second, refusal, stands)
	stands()
}

func TestACommandToCopyHoldsNoTextThatAShellWouldActOn(t *testing.T) {
	for address, want := range map[string]string{
		"192.0.2.1": "192.0.2.1", "2001:db8::1": "2001:db8::1", "Rack_1.example": "Rack_1.example",
		"$(id)": "NODE", "a; id": "NODE", "a`id`": "NODE", "a\nid": "NODE", "--all": "NODE", "fe80::1%$(id)": "NODE",
	} {
		s := newScene(t, commands, entry("n1", requested, repair, func(e *cked.Entry) {
			e.Node, e.Address, e.Machine = address, address, cked.Machine{}
			e.HoldRestored(cked.Event{At: earlier})
		}))
		s.step(0)
		want = "ckecli repair-queue approve " + want
		if b := s.blocker(cked.ReasonRestored); b.Command != want || !strings.Contains(b.Message, "`"+want+"`") {
			t.Errorf("%q: got %+v", address, b)
		}
	}
}

func TestABlockerNamesItsWorkloadAndACommand(t *testing.T) {
	budgetNamed := func(name string) fact {
		return func(s *scene) {
			closedForNow("web")(s)
			editBudget("web", func(b *live.Budget) { b.Name = name })(s)
			s.View.Budgets.Delete(live.Key{Namespace: "shop", Name: "web"})
		}
	}
	bare := func(p *live.Pod) { p.Owner = live.Owner{} }
	held := func(e *cked.Entry) { e.Hold(cked.ReasonMassRemoval, cked.Event{At: earlier, Message: "too many"}) }
	for _, c := range []struct {
		given  []fact
		reason cked.Reason
		want   string
	}{
		{given(pod("web-2", "n1"), pod("web-1", "n1"), closedForNow("web"), entry("n1", secured)), cked.ReasonPDB,
			"shop/web (ReplicaSet shop/web) | shop/web-1 | kubectl -n shop describe pdb web"},
		{given(pod("web-1", "n1"), budgetNamed("$(id)"), entry("n1", secured)), cked.ReasonPDB,
			"shop/$(id) (ReplicaSet shop/web) | shop/web-1 | kubectl -n shop describe pdb"},
		{given(pod("web-1", "n1"), budgetNamed("--server=x"), entry("n1", secured)), cked.ReasonPDB,
			"shop/--server=x (ReplicaSet shop/web) | shop/web-1 | kubectl -n shop describe pdb"},
		{given(pod("debug", "n1", bare), entry("n1", marked)), cked.ReasonBarePod, "shop/debug | shop/debug | kubectl -n shop describe pod debug"},
		{given(entry("n1", requested, held)), cked.ReasonMassRemoval, "n1 |  | ckecli decommission approve n1"},
		{given(entry("n1", marked), disabled), cked.ReasonPaused, "decommission |  | ckecli decommission enable"},
		{given(pod("web-1", "n1"), entry("n1", secured), down("n1")), cked.ReasonNodeUnreachable, "n1 |  | kubectl describe node n1"},
	} {
		s := newScene(t, c.given...)
		s.step(0)
		s.step(0)
		b := s.blocker(c.reason)
		if got := fmt.Sprintf("%s | %s | %s", b.Subject(), b.Pod, b.Command); got != c.want {
			t.Errorf("%s:\n got: %s\nwant: %s", c.reason, got, c.want)
		}
	}
}

func TestThePhaseNamesTheQueueAtWork(t *testing.T) {
	for want, queue := range map[state.Phase]func(*cked.Entry){
		"decommission": func(*cked.Entry) {}, "reboot-nodes": reboot, "repair-machines": repair, "maintenance": maintenance(""),
	} {
		if got := newScene(t, rebootsWithinTwoMinutes, entry("n1", secured, queue)).step(0).Phase; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARepairGivesWayToTheDecommissionOfAMachineThatIsOff(t *testing.T) {
	const yml = "repair: {repair_procedures: [{machine_types: [bmc], repair_operations: " +
		"[{operation: unreachable, repair_steps: [{repair_command: [reset], need_drain: true}], health_check_command: [check]}]}]}"
	s := newScene(t, file(yml), entry("n1", drained, repair, ran(cked.OutcomeOK, time.Minute), is(cked.Repairing), back), down("n1"))
	s.State.Entries[0].Attempt.Run.Check = cked.OutcomeOK
	off := cked.NewEntry(0, s.View.Node("n1"), cked.FromRequest, cked.Event{At: earlier})
	off.Approved, off.PoweredOff = true, cked.NotReadySpellOf(s.View.Node("n1"))
	s.State.Entries = []*cked.Entry{off, s.State.Entries[0]}
	if got := s.decide(); !strings.Contains(got, "n1 is cancelling") {
		t.Errorf("got %s", got)
	}
}
