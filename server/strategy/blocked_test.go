package strategy_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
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
	check(t, []rule{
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

func TestManyDrainsTakeTurnsToAskClosedBudgets(t *testing.T) {
	const drains, cycle = 20, 32 * time.Second
	asked := func(closed func(app string) fact, after time.Duration) (nodes int) {
		var facts []fact
		for i := range drains {
			name := fmt.Sprint("m", i)
			facts = append(facts, registers(name, name), pod(name+"-1", name), closed(name),
				entry(name, secured, func(e *cked.Entry) { e.Attempt.CordonedAt = now.Add(-5 * time.Second) }))
		}
		s := newScene(t, facts...)
		for _, b := range slices.Collect(s.View.Budgets.All()) {
			longClosed := *b
			longClosed.ClosedSince = earlier
			s.View.Budgets.Put(&longClosed)
		}
		remembered(s)
		return len(strategy.DecideOps(s.Snapshot, s.cache, now.Add(after)).Tasks)
	}
	neverOpens := func(app string) fact { return budget(app, 0) }
	if got := asked(closedForNow, 3*time.Second); got > 4 {
		t.Errorf("%d drains asked within 3 s; want one a second", got)
	}
	if got := asked(closedForNow, cycle); got != drains {
		t.Errorf("%d of %d drains have had a turn in a whole cycle", got, drains)
	}
	if got := asked(neverOpens, 0); got != drains {
		t.Errorf("%d of %d budgets that never open were asked at once", got, drains)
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
