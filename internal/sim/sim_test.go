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
)

var (
	seeds     = flag.Uint64("seeds", 2000, "how many seeds to run with faults; a tenth as many fleets are run without")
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
	if w.chance(20) {
		w.do(pick(w, "power-off ", "cut-off ") + l.some(1))
	}
	for range 2 {
		w.after(w.between(0, stormy/2), func() { l.ask(2) })
	}
	newFaults(l).rage(stormy)
	l.finish()
}

func TestBudgetsHoldAndEveryEntryThatCanFinishDoes(t *testing.T) {
	explore(t, busyFleet, (*seeds+9)/10)
}

func TestPromisesHoldUnderFaults(t *testing.T) { explore(t, faultyFleet, *seeds) }

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := range uint64(10) {
		first, _ := play(t, faultyFleet, seed, everything)
		if again, _ := play(t, faultyFleet, seed, everything); len(first) == 0 || !slices.Equal(first, again) {
			t.Errorf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(first, "\n"), strings.Join(again, "\n"))
		}
	}
}

// explore plays seeds in silence, which is fast, and the first that fails again for its trace.
func explore(t *testing.T, s scenario, count uint64) {
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		switch _, err := play(t, s, seed, silent); {
		case err == nil:
		case t.Failed():
			t.Errorf("seed %d: %v", seed, err)
		default:
			trace, _ := play(t, s, seed, everything)
			t.Errorf("seed %d: %v\n%s\n\nTo see it again: go test ./internal/sim -run %s -first-seed %d -seeds 1", seed, err, strings.Join(trace, "\n"), t.Name(), seed)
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
