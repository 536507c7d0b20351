package strategy_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy"
)

// remembered has a decision made, which the next one may go by.
func remembered(s *scene) {
	s.cache = &strategy.Cache{}
	s.decide()
}

// closedForNow adds a budget that has no room until one more pod is healthy.
func closedForNow(app string) fact {
	return func(s *scene) {
		budget(app, 0)(s)
		b := *s.View.Budgets.Get(live.Key{Namespace: "shop", Name: app})
		b.Expected++
		s.View.Budgets.Put(&b)
	}
}

// asIfAfresh holds that the cache changes nothing that is stored, done or waited for.
func asIfAfresh(s *scene) {
	got, want := strategy.DecideOps(s.Snapshot, s.cache, now), strategy.DecideOps(s.Snapshot, nil, now)
	if !reflect.DeepEqual(got.Change, want.Change) || !reflect.DeepEqual(got.Focus, want.Focus) || got.Patient != want.Patient || len(got.Tasks) != len(want.Tasks) {
		s.t.Errorf("\n got: %+v\nwant: %+v", got, want)
	}
}

func TestADrainThatStoodStillNoticesEachChange(t *testing.T) {
	after := func(changes ...fact) []fact {
		return slices.Concat(given(entry("n1", secured), pod("web-1", "n1"), closedForNow("web"), remembered), changes, given(asIfAfresh))
	}
	secondBudget := func(s *scene) {
		twin := *s.View.Budgets.Get(live.Key{Namespace: "shop", Name: "web"})
		twin.Name = "twin"
		s.View.Budgets.Put(&twin)
	}
	// The blocker names the Deployment, once the view has that.
	ownerSeen := func(s *scene) {
		deployment := &live.Deployment{Workload: live.Workload{Key: live.Key{Namespace: "shop", Name: "front"}, Kind: cked.KindDeployment, UID: "front"}}
		s.View.Deployments.Put(deployment)
		s.View.ReplicaSets.Put(&live.ReplicaSet{
			Workload: live.Workload{Key: live.Key{Namespace: "shop", Name: "web"}, Kind: cked.KindReplicaSet, UID: "web"},
			Owner:    live.Owner{Name: deployment.Name, UID: deployment.UID},
		})
	}
	noBudget := func(s *scene) { s.View.Budgets.Delete(live.Key{Namespace: "shop", Name: "web"}) }
	check(t, []rule{
		{"its workload", after(ownerSeen), "n1 waits on pdb shop/web"},
		{"no budget", after(noBudget), "drain-node(evict-pods shop/web-1)"},
		{"none", after(), "n1 waits on pdb shop/web"},
		{"room", after(budget("web", 1)), "drain-node(evict-pods shop/web-1)"},
		{"a second budget", after(secondBudget), "n1 waits on pdb-overlap shop/web-1"},
		{"a replacement to wait for", after(pod("web-2", "n2", func(p *live.Pod) { p.Ready = false })), "n1 waits on pdb shop/web"},
		{"another pod", after(pod("api-1", "n1")), "drain-node(evict-pods shop/api-1); n1 waits on pdb shop/web"},
		{"a pod that fails", after(pod("web-1", "n1", func(p *live.Pod) { p.Ready = false })), "drain-node(evict-pods shop/web-1)"},
	})
}

func TestADrainThatStandsStillCountsAllThatItWaitsOn(t *testing.T) {
	facts, want := given(entry("n1", secured)), ""
	for i := range 13 {
		app := fmt.Sprintf("app%02d", i)
		if facts = append(facts, pod(app+"-1", "n1"), closedForNow(app)); i < 10 {
			want += "n1 waits on pdb shop/" + app + "; "
		}
	}
	check(t, []rule{{"ten, and the others", append(facts, remembered, asIfAfresh), want + "n1 waits on pdb others"}})
}

func TestAPodThatGoesLastIsAskedForOnceTheOthersHaveRecovered(t *testing.T) {
	pinned := func(p *live.Pod) { p.NodeSelector = map[string]string{corev1.LabelHostname: "n1"} }
	movedWeb := func(e *cked.Entry) {
		ref := cked.WorkloadRef{Kind: cked.KindReplicaSet, ObjectName: cked.ObjectName{Namespace: "shop", Name: "web"}, UID: "web"}
		e.Queue, e.Maintenance, e.Baselines = cked.Maintenances, &cked.MaintenanceOrder{}, []cked.Baseline{{WorkloadRef: ref, Ready: 1}}
	}
	starting := replica("web-2", "n2", 1, func(p *live.Pod) { p.Ready = false })
	waiting := given(replica("db-1", "n1", 2, pinned), closedForNow("db"), longClosed, starting, entry("n1", secured, movedWeb), remembered)
	check(t, []rule{
		{"before", waiting, "n1 waits on recovery ReplicaSet shop/web; wake in 10m0s"},
		{"after", slices.Concat(waiting, given(replica("web-2", "n2", 1))), "drain-node(evict-pods shop/db-1); n1 waits on pdb shop/db"},
	})
}

// longClosed has every budget closed since before the drains began.
func longClosed(s *scene) {
	for _, b := range slices.Collect(s.View.Budgets.All()) {
		closed := *b
		closed.ClosedSince = earlier
		s.View.Budgets.Put(&closed)
	}
}

// dueToAsk has some drains, each of which is just due to ask a closed budget for the first time.
func dueToAsk(t *testing.T, drains int, closed func(app string) fact) *scene {
	var facts []fact
	for i := range drains {
		name := fmt.Sprint("m", i)
		facts = append(facts, registers(name, name), pod(name+"-1", name), closed(name),
			entry(name, secured, func(e *cked.Entry) { e.Attempt.CordonedAt = now.Add(-5 * time.Second) }))
	}
	return newScene(t, append(facts, longClosed, remembered)...)
}

func tasksAfter(s *scene, wait time.Duration) []work.Task {
	s.Memory.Refresh(s.View, now.Add(wait))
	return strategy.DecideOps(s.Snapshot, s.cache, now.Add(wait)).Tasks
}

func TestTheFirstRequestToAClosedBudgetWaitsLittleOrNotAtAll(t *testing.T) {
	const rack, many = 64, 200
	if got := len(tasksAfter(dueToAsk(t, rack, closedForNow), 0)); got != rack {
		t.Errorf("%d of a rack's %d drains asked at once", got, rack)
	}
	neverOpens := func(app string) fact { return budget(app, 0) }
	if got := len(tasksAfter(dueToAsk(t, many, neverOpens), 0)); got != many {
		t.Errorf("%d of %d budgets that never open were asked at once", got, many)
	}
	s := dueToAsk(t, many, closedForNow)
	if got := len(tasksAfter(s, 0)); got > 4 {
		t.Errorf("%d of %d drains asked at once; want at most 4", got, many)
	}
	if got := len(tasksAfter(s, 64*time.Second)); got != many {
		t.Errorf("%d of %d drains asked within 64 s", got, many)
	}
}

func TestManyDrainsTakeTurnsToAskClosedBudgetsAgain(t *testing.T) {
	const drains, backoff, cycle = 20, 2 * time.Second, 32 * time.Second
	s := dueToAsk(t, drains, closedForNow)
	for _, task := range tasksAfter(s, 0) {
		refusal := &work.Refusal{Pod: task.Moves[0].Pod.UID, Reason: cked.ReasonPDB, Err: errors.New("no room")}
		s.Memory.Start(task, now)
		s.Memory.Finish(task.Lane, &work.Effects{}, work.Refusals{refusal}, now)
	}
	if got := len(tasksAfter(s, backoff+3*time.Second)); got > 4 {
		t.Errorf("%d drains asked again within 3 s; want one a second", got)
	}
	if got := len(tasksAfter(s, backoff+cycle)); got != drains {
		t.Errorf("%d of %d drains have had a turn in a whole cycle", got, drains)
	}
}

func TestARequestThatFallsDueBehindATaskIsSentAfterIt(t *testing.T) {
	s := dueToAsk(t, 1, closedForNow)
	other := work.Task{Lane: work.Lane{Node: "m0"}, Operator: op.CordonNode(s.View.Node("m0"))}
	s.Memory.Start(other, now)
	if got := len(tasksAfter(s, 0)) + len(tasksAfter(s, 0)); got != 0 {
		t.Errorf("%d tasks were started on a busy node", got)
	}
	s.Memory.Finish(other.Lane, &work.Effects{}, nil, now)
	if got := len(tasksAfter(s, 0)); got != 1 {
		t.Errorf("%d tasks were started once the node was free; want the request", got)
	}
}

func TestAnOutageIsForeseenOnceTheReplicaThatServedElsewhereIsLost(t *testing.T) {
	for name, loss := range map[string]fact{
		"it fails":         pod("web-2", "n2", func(p *live.Pod) { p.Ready = false }),
		"its Node is gone": deleted("n2"),
	} {
		s := newScene(t, replica("web-1", "n1", 2), replica("web-2", "n2", 2), budget("web", 5), entry("n1", marked), remembered)
		foreseen := func() bool {
			admitted := strategy.DecideOps(s.Snapshot, s.cache, now).Entries[0]
			return slices.ContainsFunc(admitted.Timeline, func(e cked.Event) bool { return e.Kind == cked.EventOutage })
		}
		before := foreseen()
		loss(s)
		if after := foreseen(); before || !after {
			t.Errorf("when %s: an outage was foreseen before: %t, and after: %t; want only after", name, before, after)
		}
	}
}
