package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/loop"
)

const (
	leaseTTL = 15 * time.Second
	// backstop is long, so that work which only the tick finds stands out.
	backstop = 20 * time.Minute
	// rereadAfter is longer than the real server's, which saves rounds and makes readings staler.
	rereadAfter = 10 * time.Second
)

// server is one term of a leader. It is the loop.Host of the real loop, which runs as a coroutine:
// the world stands still until the loop waits for something.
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
	focus   live.Focus

	loop *loop.Loop
	// resume runs the loop until it next calls suspend, which returns false once unwind has been called.
	resume  func() (struct{}, bool)
	suspend func(struct{}) bool
	unwind  func()
	// signals stands for the real server's channels, and waiting is set while the loop listens to them.
	signals signals
	waiting *wait
	inbox   []func()
	tasks   []*task

	rounds int
	last   decided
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
	s := &server{w: w, name: "server-" + strconv.Itoa(w.terms), view: live.NewView(), mirror: w.stored}
	s.loop = loop.New(loop.Config{Host: s, Decide: s.decide, Interval: backstop, RereadAfter: rereadAfter, HasMembers: true})
	s.resume, s.unwind = iter.Pull(s.lead)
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
	s.after(w.latency(), s.proceed)
}

// lead runs the loop until the server stops, or learns that it no longer leads.
func (s *server) lead(suspend func(struct{}) bool) {
	s.suspend = suspend
	for ctx := context.Background(); !s.over; s.loop.Sleep(ctx) {
		err := s.loop.Round(ctx)
		if errors.Is(err, errNotLeader) {
			return
		}
		// A round that has failed is made again shortly, whatever changes.
		s.last.acts = s.last.acts || err != nil
	}
}

// proceed lets the loop go on from where it waits.
func (s *server) proceed() {
	_, leads := s.resume()
	if !leads {
		s.stop()
	}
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
	s.unwind()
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

func (w *world) firing() []string {
	if w.alert == "" {
		return nil
	}
	return []string{w.alert}
}

func (s *server) launch(t *task) {
	s.w.logf(everything, "%s starts %s %s", s.name, t.name, t.Node)
	s.tasks = append(s.tasks, t)
	var ctx context.Context
	ctx, t.interrupt = context.WithCancelCause(context.Background())
	go func() {
		inf, effects := work.Track(infrastructure{t})
		run := func(command cked.Commander) error { return command.Run(ctx, inf, s.name) }
		err := loop.RunOperator(t.Operator, t.Operator.NextCommand(), run, func(cked.Commander) error {
			return t.call(ctx, &request{what: "update its record", to: toEtcd, writes: true, serve: func() error { return s.w.db.guard(s, nil) }})
		})
		s.w.mail.post("", func() { s.after(s.w.latency(), func() { s.finish(t, effects, err) }) })
	}()
	s.w.mail.collect()
}

func (s *server) finish(t *task, effects *work.Effects, err error) {
	if err != nil {
		s.w.logf(everything, "%s %s fails: %v", t.name, t.Node, err)
	}
	s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
	s.handOver(func() { s.loop.Finish(t.Lane, effects, err) })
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
