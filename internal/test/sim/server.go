package sim

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/strategy"
)

const (
	leaseTTL   = 15 * time.Second
	retryAfter = 500 * time.Millisecond
	// backstop is long, so that work which only the tick finds stands out.
	backstop = 20 * time.Minute
	// rereadAfter is longer than the real server's, which saves rounds and makes readings staler.
	rereadAfter = 10 * time.Second
)

// server is one term of a leader. It does what the loop of package server does, step for step.
type server struct {
	w    *world
	name string
	// over says that it has crashed, or knows that it no longer leads. Until thaw it is frozen.
	over bool
	thaw moment

	view *live.View
	// seen counts the changes of each watch that view shows, and stalled is when each flows again.
	seen    [resources]int
	stalled [resources + 1]moment
	mirror  *state.State
	memory  *work.Memory
	memo    strategy.Memo
	alerts  reading.Of[[]string]
	members reading.Of[[]cked.Member]

	rounds int
	last   *strategy.Decision
	tasks  []*task
	inbox  []func()
	// deciding says that a round is under way, and woken that another is due after it.
	deciding, woken bool
	alarm           *event
}

// task is an operator that runs, in goroutines of its own.
type task struct {
	work.Task
	writer
	name      string
	interrupt context.CancelCauseFunc
	// waiting are its requests that have no answer yet.
	waiting []*request
	saw     sighting
}

// elect starts a new term, with a cache that may be behind its predecessor's.
func (w *world) elect() {
	w.terms++
	s := &server{
		w: w, name: "server-" + strconv.Itoa(w.terms), view: live.NewView(), mirror: w.stored,
		memory: work.NewMemory(), last: &strategy.Decision{},
	}
	w.logf(everything, "%s leads", s.name)
	w.servers, w.leader = append(w.servers, s), s
	s.view.Namespaces.Put(&live.Namespace{Name: namespace})
	for from := range resources {
		// It has synced at least once, so it holds all that the world started with.
		lag, now := min(w.between(0, 2*time.Second), w.now), w.now
		s.stalled[from] = now + lag/2
		s.catchUp(from, now-lag)
		s.receive(from, 0, func() { s.catchUp(from, now) })
	}
	s.wake()
}

// depose takes the leader's key away after a while, and has another server lead.
func (s *server) depose(after time.Duration) {
	s.w.after(after, func() {
		if s.w.leader == s {
			s.w.elect()
		}
	})
}

// stop ends all that a server does. Requests that it has sent may still arrive.
func (s *server) stop() {
	if s.over {
		return
	}
	s.w.logf(everything, "%s stops", s.name)
	s.over = true
	s.w.servers = slices.DeleteFunc(s.w.servers, func(other *server) bool { return other == s })
	for _, t := range s.tasks {
		t.abort()
	}
}

// after schedules something that the server does, and so cannot while it is frozen.
func (s *server) after(d time.Duration, run func()) *event {
	return s.w.after(d, func() {
		if s.w.now < s.thaw {
			s.after(s.thaw-s.w.now, run)
		} else if !s.over {
			run()
		}
	})
}

func (s *server) see(st *state.State) {
	if st.Revision > s.mirror.Revision {
		s.mirror = st
		s.wake()
	}
}

func (s *server) wake() {
	if s.woken = true; !s.deciding {
		s.deciding = true
		s.after(s.w.latency(), s.round)
	}
}

func (s *server) wakeAt(at moment) {
	if s.alarm == nil || at < s.alarm.at {
		s.w.unschedule(s.alarm)
		s.alarm = s.after(at-s.w.now, s.wake)
	}
}

// round makes one decision and sets it going.
func (s *server) round() {
	w, now := s.w, s.w.time()
	for _, deliver := range s.inbox {
		deliver()
	}
	w.unschedule(s.alarm)
	s.inbox, s.woken, s.alarm = nil, false, nil

	refresh := s.memory.Refresh(s.view, now)
	d := s.decide(now)
	s.last = d
	w.check.decided(len(d.Tasks)+len(d.Entries) > 0)
	s.wakeAt(w.now + backstop)
	for _, at := range [...]time.Time{d.Wake, refresh} {
		if !at.IsZero() {
			s.wakeAt(at.Sub(w.start))
		}
	}
	by := &writer{s, w.now, s.mirror}
	s.execute(by, d, func(err error) {
		if err != nil || d.Empty() {
			s.endRound(err)
			return
		}
		s.send(&request{what: "commit", to: toEtcd, writes: true, serve: func() error { return w.commit(by, d.Change) }, answer: s.endRound})
	})
}

// decide also checks, in one round of a few, that the memo changes no answer.
func (s *server) decide(now time.Time) *strategy.Decision {
	snapshot := strategy.Snapshot{State: s.mirror, View: s.view, Memory: s.memory, Memo: &s.memo, Alerts: s.alerts, Members: &s.members}
	d := strategy.DecideOps(snapshot, now)
	if s.rounds++; s.rounds%8 == 0 {
		snapshot.Memo = nil
		fresh := strategy.DecideOps(snapshot, now)
		sameTask := func(a, b work.Task) bool {
			return a.Lane == b.Lane && a.Operator.Name() == b.Operator.Name() && reflect.DeepEqual(a.Moves, b.Moves)
		}
		if !reflect.DeepEqual(d.Change, fresh.Change) || !d.Wake.Equal(fresh.Wake) || !slices.EqualFunc(d.Tasks, fresh.Tasks, sameTask) {
			s.w.check.broken("purity", "the memo of %s has changed a decision", s.name)
		}
	}
	return d
}

func (s *server) endRound(err error) {
	switch {
	case errors.Is(err, errNotLeader):
		s.stop()
	case err != nil && !errors.Is(err, cked.ErrChanged):
		s.wakeAt(s.w.now + retryAfter)
	}
	if s.last.WantsAlerts {
		read(s, &s.alerts, s.w.firing)
	}
	if s.last.WantsMembers {
		read(s, &s.members, s.w.members)
	}
	if s.deciding = false; s.woken {
		s.wake()
	}
}

func read[T any](s *server, answer *reading.Of[T], value func() T) {
	if s.w.time().Sub(answer.At) >= rereadAfter {
		*answer, s.woken = reading.Of[T]{At: s.w.time(), Value: value()}, true
	}
	s.wakeAt(answer.At.Add(rereadAfter).Sub(s.w.start))
}

func (w *world) firing() []string {
	if w.alert == "" {
		return nil
	}
	return []string{w.alert}
}

// execute starts those of a decision's tasks that History.Begin would record.
func (s *server) execute(by *writer, d *strategy.Decision, then func(error)) {
	for _, t := range s.tasks {
		if slices.Contains(d.Interrupt, t.Lane) {
			t.abort()
		}
	}
	if len(d.Tasks) == 0 {
		then(nil)
		return
	}
	var recorded []*task
	begin := func() error {
		err := s.w.guard(s, by.basis, settingsKey)
		for _, t := range d.Tasks {
			if err == nil && (t.Entry == nil || s.w.unchanged(t.Entry)) {
				recorded = append(recorded, &task{Task: t, writer: writer{s, by.began, s.w.stored}, name: t.Operator.Name()})
			}
		}
		if errors.Is(err, cked.ErrChanged) {
			return nil
		}
		return err
	}
	s.send(&request{what: "begin", to: toEtcd, writes: true, serve: begin, answer: func(err error) {
		for _, t := range recorded {
			if err == nil {
				s.start(t)
			}
		}
		then(err)
	}})
}

func (s *server) start(t *task) {
	s.w.logf(everything, "%s starts %s %s", s.name, t.name, t.Node)
	s.memory.Start(t.Task, s.w.time())
	s.tasks = append(s.tasks, t)
	var ctx context.Context
	ctx, t.interrupt = context.WithCancelCause(context.Background())
	go func() {
		inf, effects := work.Track(infrastructure{t})
		err := t.run(ctx, inf)
		s.w.post("", func() { s.after(s.w.latency(), func() { s.finish(t, effects, err) }) })
	}()
	s.w.collect()
}

func (t *task) run(ctx context.Context, inf cked.Infrastructure) error {
	for command := t.Operator.NextCommand(); command != nil; {
		if err := command.Run(ctx, inf, t.server.name); err != nil {
			return err
		}
		if command = t.Operator.NextCommand(); command == nil {
			break
		}
		if err := t.call(ctx, &request{what: "update its record", to: toEtcd, writes: true, serve: func() error { return t.w.guard(t.server, nil) }}); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) finish(t *task, effects *work.Effects, err error) {
	if err != nil {
		s.w.logf(everything, "%s %s fails: %v", t.name, t.Node, err)
	}
	s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
	s.inbox = append(s.inbox, func() { s.memory.Finish(t.Lane, effects, err, s.w.time()) })
	s.wake()
}

// abort ends a task's context, and with it the wait for its answers.
func (t *task) abort() {
	t.interrupt(context.Canceled)
	for _, r := range slices.Clone(t.waiting) {
		if t.over || r.ctx.Err() != nil {
			r.finish(context.Canceled)
		}
	}
}
