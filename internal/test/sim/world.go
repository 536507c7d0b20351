// Package sim runs the real loop, decisions and operators against a model of Kubernetes and etcd, on a
// virtual clock, and checks all that they do against cked's promises. The same commands and seed
// always give the same run.
package sim

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// world is a cluster, its machines, and the cked servers that work on it. It must be made and
// used inside a testing/synctest bubble.
type world struct {
	start time.Time
	now   moment
	// agenda is what is going to happen, last first.
	agenda []*event
	// rand is nil in a world where everything takes its shortest time and nothing fails.
	rand *rand.Rand

	cluster
	stored *state.State
	// servers are those that run, and leader the one whose key is first in etcd, if any is.
	servers []*server
	leader  *server
	terms   int
	// mishap, if set, is asked what becomes of each request.
	mishap func(*request) mishap

	db          store
	admin       administrator
	controllers controllers
	hardware    hardware
	mail        mailbox

	check *checker
	// shown is how much goes into trace.
	shown detail
	trace []string
	// err is the first broken promise or bad command. Nothing more happens after it.
	err error
}

// moment is the time since a world's start.
type moment = time.Duration

const (
	// longAgo is when all that a world starts with last changed.
	longAgo moment = -24 * time.Hour
	never   moment = math.MaxInt64
)

type event struct {
	at  moment
	run func()
}

// detail is how much a trace tells. Each level includes those before it.
type detail int

const (
	silent detail = iota
	entries
	operators
	everything
)

// newWorld returns an empty cluster with one server.
func newWorld(random *rand.Rand, shown detail) *world {
	w := &world{start: time.Date(2026, time.January, 5, 10, 0, 0, 0, time.UTC), rand: random, shown: shown, stored: state.New()}
	w.ordered = map[string]*machine{}
	w.db = store{world: w, urgencies: map[int64]live.Urgency{}}
	w.admin, w.controllers = administrator{w}, controllers{world: w}
	w.hardware = hardware{world: w, exits: map[string]int{}}
	w.check = newChecker(w)
	w.elect()
	return w
}

// close stops the servers, and lets their goroutines end.
func (w *world) close() {
	for len(w.servers) > 0 {
		w.servers[0].stop()
	}
}

func (w *world) time() time.Time { return w.start.Add(w.now) }

func (w *world) logf(level detail, format string, args ...any) {
	if level > w.shown {
		return
	}
	layout := time.TimeOnly
	if w.shown == everything {
		layout += ".000"
	}
	w.printf(w.time().Format(layout)+" "+format, args...)
}

func (w *world) printf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

func (w *world) failf(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
		w.logf(everything, "FAILED: %v", w.err)
	}
}

// after schedules run. Events of one moment happen in the order in which they were scheduled.
func (w *world) after(d time.Duration, run func()) *event {
	e := &event{w.now + max(d, 0), run}
	i, _ := slices.BinarySearchFunc(w.agenda, e.at, func(other *event, at moment) int { return cmp.Compare(at, other.at) })
	w.agenda = slices.Insert(w.agenda, i, e)
	return e
}

func (w *world) unschedule(e *event) {
	if i := slices.Index(w.agenda, e); i >= 0 {
		w.agenda = slices.Delete(w.agenda, i, i+1)
	}
}

// pass lets time go by.
func (w *world) pass(d time.Duration) {
	end := w.now + d
	for last := len(w.agenda) - 1; last >= 0 && w.agenda[last].at <= end && w.err == nil; last = len(w.agenda) - 1 {
		next := w.agenda[last]
		w.agenda, w.now = w.agenda[:last], next.at
		next.run()
	}
	w.now = end
}

// between returns how long something takes.
func (w *world) between(shortest, longest time.Duration) time.Duration {
	if w.rand == nil {
		return shortest
	}
	return shortest + time.Duration(w.rand.Int64N(int64(longest-shortest)))
}

// latency returns how long a message takes.
func (w *world) latency() time.Duration { return w.between(time.Millisecond, 10*time.Millisecond) }
