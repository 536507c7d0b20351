package sim

import (
	"context"
	"errors"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/loop"
	"github.com/cked/cked/server/strategy/round"
)

// signals holds the changes that the loop has yet to hear of. Like the real server's channels, each
// stands for any number of changes, and stays until a wait takes it.
type signals struct{ urgent, cluster, state bool }

// wait is a call of Wait that has not returned.
type wait struct {
	sources loop.Sources
	alarm   *event
}

func (s *server) Now() time.Time { return s.w.time() }

func (s *server) Deliver() {
	for _, deliver := range s.inbox {
		deliver()
	}
	s.inbox = nil
}

func (s *server) State(context.Context) (*state.State, error) { return s.mirror, nil }

// Poll has nothing to do, as no inventory is modelled.
func (s *server) Poll(context.Context, *state.State) time.Time { return time.Time{} }

// Report has nothing to do, as neither Events nor the status key are modelled.
func (s *server) Report(context.Context, *state.State, state.Phase) error { return nil }

func (s *server) Observe(decide func(round.Snapshot) live.Focus) {
	s.focus = decide(round.Snapshot{View: s.view})
}

// Start starts those tasks that History.Begin would record.
func (s *server) Start(_ context.Context, basis *state.State, tasks []work.Task) (started []loop.Started, err error) {
	var recorded []*task
	began, synced := s.last.at, s.last.synced
	err = s.writeEtcd("begin", func() error {
		err := s.w.db.guard(s, basis, settingsKey)
		for _, t := range tasks {
			if err == nil && (t.Entry == nil || s.w.db.unchanged(t.Entry)) {
				recorded = append(recorded, &task{Task: t, writer: writer{s, began, s.w.stored, synced}, name: t.Operator.Name()})
			}
		}
		if errors.Is(err, cked.ErrChanged) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, t := range recorded {
		s.launch(t)
		started = append(started, loop.Started{Task: t.Task, Interrupt: t.abort})
	}
	return started, nil
}

func (s *server) Commit(_ context.Context, basis *state.State, change state.Change) error {
	by := &writer{s, s.last.at, basis, s.last.synced}
	return s.writeEtcd("commit", func() error { return s.w.db.commit(by, change) })
}

// writeEtcd sends a request of the loop's own, and waits for the answer.
func (s *server) writeEtcd(what string, serve func() error) error {
	outcome := errNotLeader
	s.send(&request{what: what, to: toEtcd, writes: true, serve: serve, answer: func(err error) {
		outcome = err
		s.proceed()
	}})
	s.suspend(struct{}{})
	return outcome
}

func (s *server) ReadAlerts(_ context.Context, _ *cked.Alerts, answer func(reading.Of[[]string])) {
	result := reading.Of[[]string]{At: s.Now(), Value: s.w.firing()}
	s.handOver(func() { answer(result) })
}

func (s *server) ReadMembers(_ context.Context, answer func(reading.Of[[]cked.Member])) {
	result := reading.Of[[]cked.Member]{At: s.Now(), Value: s.w.members()}
	s.handOver(func() { answer(result) })
}

func (s *server) Wait(_ context.Context, deadline time.Time, sources loop.Sources) live.Urgency {
	if !s.hasNews(sources) {
		s.waiting = &wait{sources: sources}
		s.waiting.alarm = s.after(deadline.Sub(s.Now()), s.ringAlarm(s.waiting))
		s.suspend(struct{}{})
	}
	switch {
	case s.signals.urgent:
		s.signals.urgent = false
	case len(s.inbox) > 0:
	case sources.State && s.signals.state:
		s.signals.state = false
		return live.Debounced
	case sources.Cluster && s.signals.cluster:
		s.signals.cluster = false
		return live.Debounced
	}
	return live.Urgent
}

// Pause takes as long as a message does. Decisions take no virtual time, so they earn no rest.
func (s *server) Pause(_, _ time.Time) {
	s.after(s.w.latency(), s.proceed)
	s.suspend(struct{}{})
}

func (s *server) hasNews(sources loop.Sources) bool {
	return s.signals.urgent || len(s.inbox) > 0 || sources.State && s.signals.state || sources.Cluster && s.signals.cluster
}

// ringAlarm checks that the wait is still on, since a freeze puts an alarm off where unschedule cannot find it.
func (s *server) ringAlarm(of *wait) func() {
	return func() {
		if s.waiting == of {
			s.endWait()
		}
	}
}

// notify ends the loop's wait, if there is news that it waits for.
func (s *server) notify() {
	if s.waiting != nil && s.hasNews(s.waiting.sources) {
		s.endWait()
	}
}

func (s *server) endWait() {
	s.w.unschedule(s.waiting.alarm)
	s.waiting = nil
	s.proceed()
}

// handOver gives the loop a result.
func (s *server) handOver(deliver func()) {
	s.inbox = append(s.inbox, deliver)
	s.notify()
}

// see takes in a later state, and signals as storage.Mirror does.
func (s *server) see(st *state.State) {
	if st.Revision <= s.mirror.Revision {
		return
	}
	for revision := s.mirror.Revision + 1; revision <= st.Revision; revision++ {
		urgency := s.w.db.urgencies[revision]
		s.signals.state = s.signals.state || urgency != live.Ignored
		s.signals.urgent = s.signals.urgent || urgency == live.Urgent
	}
	s.mirror = st
	s.notify()
}
