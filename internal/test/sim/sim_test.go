package sim

import (
	"flag"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cked/cked"
)

const (
	defaultSeeds = 800
	// fewestRuns is how many of those have to get into a situation for it to count as tested.
	fewestRuns = 5
)

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to run with faults; each other kind of fleet gets a quarter to a tenth as many")
	firstSeed = flag.Uint64("first-seed", 1, "the seed to start from")
)

// scenario is what happens in a random world.
type scenario func(*world)

// busyFleet fills all three queues of a larger fleet, some of whose nodes are down.
func busyFleet(w *world) {
	l := newWorkload(w, 4+w.rand.IntN(9))
	if w.chance(40) {
		w.do(pick(w, "power-off ", "cut-off ") + l.some(3))
	}
	for range 4 {
		w.pass(w.between(0, 20*time.Second))
		l.ask(5)
		w.after(w.between(0, 10*time.Second), func() {
			switch name := l.some(1); w.rand.IntN(6) {
			case 0, 1:
				l.flicker(l.some(5))
			case 2:
				l.do("lease " + name)
			case 3:
				l.reassign(name)
			}
		})
	}
	if w.chance(30) {
		w.pass(w.between(0, 20*time.Second))
		w.check.disturbed = w.now + leaseTTL
		w.do("crash")
	}
	w.pass(time.Minute)
	l.finish()
}

// faultyFleet has a small fleet work through a few requests while things go wrong.
func faultyFleet(w *world) {
	const stormy = 45 * time.Second
	l := newWorkload(w, 2+w.rand.IntN(3))
	if w.chance(30) {
		w.do(pick(w, "power-off ", "cut-off ") + l.some(2))
	}
	for range 2 {
		w.after(w.between(0, stormy/2), func() { l.ask(2) })
	}
	newFaults(l).rage(stormy)
	l.finish()
}

// partedFleet has a fence hook, and loses touch with several nodes at once, while others only blip.
func partedFleet(w *world) {
	l := newWorkload(w, 4+w.rand.IntN(3))
	l.file.Decommission.Hooks[cked.Fence] = cked.Hook{Command: []string{programPowerOff}}
	l.store(l.file.Nodes)
	lost := l.some(4)
	w.do(pick(w, "power-off ", "cut-off ") + lost)
	w.after(w.between(0, 20*time.Second), func() { l.reassign(pick(w, strings.Fields(lost)...)) })
	w.after(w.between(0, 30*time.Second), func() { w.do("add " + lost + pick(w, "", " selected=true")) })
	w.after(w.between(0, 30*time.Second), func() { l.ask(3) })
	w.after(w.between(20*time.Second, time.Minute), func() {
		if w.chance(30) {
			w.do("approve " + lost + " selected=true allow=" + string(cked.ReasonAddress))
		}
	})
	for range 3 {
		w.after(w.between(0, 40*time.Second), func() { l.flicker(l.some(4)) })
	}
	if w.chance(50) {
		newFaults(l).rage(45 * time.Second)
	}
	w.pass(l.file.Decommission.DeadAfter.Duration + time.Minute)
	l.finish()
}

// servingFleet moves workloads of all kinds while they are rolled out, scaled and broken, and while
// people change their minds.
func servingFleet(w *world) {
	const busy = 40 * time.Second
	l := newWorkload(w, 2+w.rand.IntN(3))
	l.deployReplicas()
	l.file.Decommission.MaxConcurrent, l.file.Decommission.MaxPerZone = pick(w, cked.Count(1), cked.Percent(100)), nil
	l.store(l.file.Nodes)
	for range 2 {
		at := w.between(time.Second, busy/2)
		w.after(at, func() { l.ask(3) })
		w.after(max(at+w.between(-2*time.Second, 6*time.Second), time.Second), l.upset)
		w.after(at+w.between(0, 6*time.Second), func() {
			switch names := l.some(3); w.rand.IntN(6) {
			case 0, 1:
				l.do("cancel " + names + " queue=" + string(pick(w, cked.Decommissions, cked.Decommissions, cked.Reboots)))
			case 2:
				l.dedicate(l.some(1))
			}
		})
	}
	if w.chance(70) {
		l.upsetSurge(busy)
	}
	if w.chance(50) {
		newFaults(l).rage(busy)
	}
	w.pass(busy)
	l.finish()
}

// maintainedFleet lends nodes out, runs procedures that may fail, and has rollouts that people meddle with.
func maintainedFleet(w *world) {
	const busy = time.Minute
	l := newWorkload(w, 2+w.rand.IntN(3))
	l.declareProcedures()
	switch n := w.rand.IntN(100); {
	case n < 10:
		l.tolerateFailure()
	case n < 75:
		l.startRollout()
	}
	for range 2 {
		w.after(w.between(0, busy), l.meddle)
	}
	w.after(w.between(0, busy/2), func() {
		switch n := w.rand.IntN(10); {
		case n < 6:
			l.do("maintain " + l.some(2) + pick(w, "", " procedure=patch", " procedure=kernel"))
		case n < 7:
			l.startRollout()
		case n < 8:
			l.ask(2)
		}
	})
	if w.chance(70) {
		f := newFaults(l)
		for range 4 {
			f.accidents = append(f.accidents, pick(w, maintenanceAccidents...))
		}
		f.rage(busy)
	} else {
		w.pass(busy + longestDelay)
	}
	l.finish()
}

func TestProceduresRunOnceAndRolloutsKeepToTheirWaves(t *testing.T) {
	explore(t, maintainedFleet, (*seeds+3)/4, lent, parked, skippedByQuestion, checkRefused, retried, givenBack,
		laterProcedure, laterReboot, laterDecommission, rolloutFailed, failureTolerated, canaryReplaced, madeAgain)
}

func TestApplicationsStayUp(t *testing.T) {
	explore(t, servingFleet, (*seeds+3)/4, surgeFinished, putBack, severalOut, strandedLeft)
}

func TestOnlyNodesThatAreDownAreFenced(t *testing.T) {
	explore(t, partedFleet, (*seeds+5)/6, admittedNamed, admittedDead, fencedUnnamed, fencesQueued, addressRefused, hookWithoutAddress)
}

func TestBudgetsHoldAndEveryEntryThatCanFinishDoes(t *testing.T) {
	explore(t, busyFleet, (*seeds+9)/10, blipWhileQueued, blipWhileDraining, admittedNotReady, addressFollowed)
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	explore(t, faultyFleet, *seeds, blipWhileQueued, blipWhileDraining, admittedNotReady, admittedNamed,
		addressFollowed, addressRefused, unseenMove, netbootUnderWay, netbootRetired, quorumWaived, cancelledRebootKept, surgeFinished)
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := range uint64(10) {
		first, _ := play(t, faultyFleet, seed, everything)
		if again, _ := play(t, faultyFleet, seed, everything); len(first) == 0 || !slices.Equal(first, again) {
			t.Errorf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(first, "\n"), strings.Join(again, "\n"))
		}
	}
}

// explore plays seeds in silence, which is fast, and the first that fails again for its trace.
// A full run must meet each of the wanted situations.
func explore(t *testing.T, s scenario, count uint64, wanted ...situation) {
	runs := map[situation]int{}
	counted := func(w *world) {
		s(w)
		for met := range w.check.met {
			runs[met]++
		}
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		switch _, err := play(t, counted, seed, silent); {
		case err == nil:
		case t.Failed():
			t.Errorf("seed %d: %v", seed, err)
		default:
			trace, _ := play(t, s, seed, everything)
			t.Errorf("seed %d: %v\n%s\n\nTo see it again: go test ./internal/test/sim -run %s -first-seed %d -seeds 1", seed, err, strings.Join(trace, "\n"), t.Name(), seed)
		}
	}
	for _, want := range wanted {
		t.Logf("%4d of %d runs: %s", runs[want], count, want)
		if *seeds >= defaultSeeds && runs[want] < fewestRuns {
			t.Errorf("in only %d runs, and not %d or more, %s", runs[want], fewestRuns, want)
		}
	}
}

func play(t *testing.T, s scenario, seed uint64, shown detail) (trace []string, err error) {
	return playIn(t, s, rand.New(rand.NewPCG(seed, 0)), shown)
}

func playIn(t *testing.T, s scenario, random *rand.Rand, shown detail) (trace []string, err error) {
	synctest.Test(t, func(*testing.T) {
		w := newWorld(random, shown)
		defer func() {
			if cause := recover(); cause != nil {
				w.failf("panic: %v\n%s", cause, debug.Stack())
			}
			trace, err = w.trace, w.err
			w.close()
		}()
		s(w)
	})
	return trace, err
}
