package sim

import (
	"reflect"
	"slices"
	"time"

	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/loop"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

// decided is a server's last decision, and what it was made from.
type decided struct {
	at, synced moment
	snapshot   round.Snapshot
	acts       bool
}

func acts(d *round.Decision) bool { return len(d.Tasks)+len(d.Entries) > 0 }

// decide also checks, in one round of a few, that the cache changes no answer.
func (s *server) decide(snapshot round.Snapshot, cache *strategy.Cache, now time.Time) *round.Decision {
	d := strategy.DecideOps(snapshot, cache, now)
	s.last = decided{s.w.now, s.synced(), snapshot, acts(d)}
	s.w.check.decided(acts(d))
	s.rounds++
	if s.rounds%8 == 0 && !sameDecision(d, strategy.DecideOps(snapshot, nil, now)) {
		s.w.check.broken("purity", "the cache of %s has changed a decision", s.name)
	}
	return d
}

func sameDecision(a, b *round.Decision) bool {
	sameTask := func(a, b work.Task) bool {
		return a.Lane == b.Lane && a.Operator.Name() == b.Operator.Name() && reflect.DeepEqual(a.Moves, b.Moves)
	}
	return reflect.DeepEqual(a.Change, b.Change) && slices.EqualFunc(a.Tasks, b.Tasks, sameTask) &&
		a.Wake.Equal(b.Wake) && reflect.DeepEqual(a.Focus, b.Focus) && a.Patient == b.Patient
}

// checkSleep catches a missed wake-up as it happens, before some other change hides it. If the loop
// has slept through a change, its last decision must still find nothing to do when it is made again.
func (s *server) checkSleep(through stream) {
	debouncing := s.waiting != nil && s.waiting.sources == loop.Sources{}
	if s.waiting == nil || debouncing || s.last.acts {
		return
	}
	switch d := strategy.DecideOps(s.last.snapshot, nil, s.w.start.Add(s.last.at)); {
	case len(d.Tasks) > 0:
		s.w.check.broken(nothingLost, "%s sleeps through a change of %s that calls for %s on %s", s.name, streamNames[through], d.Tasks[0].Operator.Name(), d.Tasks[0].Node)
	case len(d.Entries) > 0:
		s.w.check.broken(nothingLost, "%s sleeps through a change of %s that calls for a write: %s", s.name, streamNames[through], describe(d.Entries[0]))
	}
}
