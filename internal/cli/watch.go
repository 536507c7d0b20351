package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cked/cked/internal/delay"
)

const (
	// leaderlessLimit is how long a wait outlasts the loss of etcd or of the leader.
	leaderlessLimit = time.Minute
	// handOver is how long a change of leader may take before it is worth a word.
	handOver = 2 * time.Second
)

var (
	errTimedOut    = errors.New("the wait has timed out")
	errInterrupted = errors.New("interrupted")
)

// watch calls done with each new state, and about once a second, until it returns true. It says
// when nobody leads, or the leader stands by. shown is the display that done draws on, if there is one.
func (s *session) watch(timeout time.Duration, shown display, done func() bool) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	mirror, err := s.mirror(ctx)
	if ctx.Err() != nil {
		return errInterrupted
	} else if err != nil {
		return err
	}
	s.leave()
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	tell := func(format string, args ...any) {
		if shown != nil {
			shown.keep()
		}
		fmt.Fprintf(s.err, format+"\n", args...)
	}
	checks, led, told := checkLeader(ctx, s), time.Now(), false
	for {
		st, unreadable := mirror.State(ctx)
		if unreadable == nil {
			if s.state = st; done() {
				return nil
			}
		}
		select {
		case <-mirror.Changed():
		case err := <-checks:
			switch err = cmp.Or(err, unreadable, standingBy(s.state)); {
			case ctx.Err() != nil:
			case err == nil:
				if told {
					tell("A server leads again.")
				}
				led, told = time.Now(), false
			case time.Since(led) > leaderlessLimit:
				return fmt.Errorf("nothing has moved for %s: %w; start `cked` again", leaderlessLimit, err)
			// A one-command run is about to lead itself.
			case !told && time.Since(led) > handOver && !s.oneCommand:
				// The last news may have been lost with the program that ran the embedded etcd.
				if glimpse(s) == nil && done() {
					return nil
				}
				tell("Nothing is moving: %v. Waiting up to %.0f seconds for a server to lead.", err, leaderlessLimit.Seconds())
				told = true
			}
		case <-deadline:
			return errTimedOut
		case <-ctx.Done():
			return errInterrupted
		}
	}
}

// checkLeader reports each second whether a server leads. An etcd that is down holds up only this.
func checkLeader(ctx context.Context, s *session) <-chan error {
	checks, store := make(chan error), s.entryStore()
	go func() {
		for delay.For(ctx, time.Second) == nil {
			select {
			case checks <- store.CheckLeader(ctx):
			case <-ctx.Done():
			}
		}
	}()
	return checks
}

// glimpse reads the state of an embedded etcd that may not be running.
func glimpse(s *session) error {
	if s.config.DataDir == "" || s.remote != nil {
		return nil
	}
	if err := s.join(); err != nil {
		return err
	}
	defer s.leave()
	st, err := s.store.Load(s.ctx)
	if err == nil {
		s.state = st
	}
	return err
}
