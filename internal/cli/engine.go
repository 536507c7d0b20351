package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/server/strategy/round"
)

// Engine is a server that is ready to run.
type Engine interface {
	Run(context.Context) error
	Close()
}

// NewEngine returns the engine of a one-command run, with the option server.OneCommand(finish).
// settings are those of --cluster-file, or nil.
type NewEngine func(ctx context.Context, settings *cked.Cluster, finish <-chan struct{}) (Engine, error)

const (
	// stopTimeout bounds how long a run that ends early waits for its hooks to end and its surged pods to be settled.
	stopTimeout = 20 * time.Second
)

// job is a request that a one-command run has stored.
type job struct {
	entries []*cked.Entry
	goal    waitGoal
	// advise says what to do about the entries that have not reached the goal and are still open.
	advise func(left []*cked.Entry)
}

// withEngine runs a command that stores a request and sees it through, with no server to set up.
// Of several such runs on one state, one at a time runs its engine, for the nodes of them all.
// intends is called once the flags are parsed.
func (a *app) withEngine(newEngine NewEngine, intends func() intent, request func(s *session, args []string) (job, error)) runner {
	return a.unopened(func(s *session, args []string) error {
		if err := readFileFlag(s); err != nil {
			return err
		}
		defer stopOnHangup(s)()
		// A cluster that cannot be reached must not leave a new data directory behind.
		if err := s.connect(); err != nil {
			return err
		}
		if err := openOrHandOver(s, intends(), args); err != nil {
			return err
		}
		if s.remote != nil {
			j, err := request(s, args)
			if err != nil {
				return err
			}
			return s.follow(j)
		}
		finish := make(chan struct{})
		engine, err := newEngine(s.ctx, s.settings.cluster, finish)
		if err != nil {
			return err
		}
		defer engine.Close()
		// The engine starts only once the request is stored, so bad input sets nothing going.
		j, err := request(s, args)
		if err != nil {
			return err
		}
		if !s.oneCommand || !slices.ContainsFunc(j.entries, j.goal.awaits) {
			return s.follow(j)
		}
		return s.work(j, engine, finish)
	})
}

// follow waits for a job that a server does, or that needs no work.
func (s *session) follow(j job) error {
	if s.oneCommand {
		listOtherEntries(s, j.entries)
	}
	err := s.waitFor(j.entries, j.goal)
	if readerGone(s.out) {
		s.out = s.err
	}
	j.advise(leftOf(s, j))
	return err
}

func leftOf(s *session, j job) []*cked.Entry {
	return where(open(s.current(j.entries)), func(e *cked.Entry) bool { return !j.goal.reached(e) })
}

// work is follow with an engine beside it.
func (s *session) work(j job, engine Engine, finish chan<- struct{}) error {
	// The engine outlasts a signal, because it has to stop the work in order.
	interrupted := s.ctx
	running, stopEngine := context.WithCancel(context.WithoutCancel(interrupted))
	defer stopEngine()
	var stopWaiting context.CancelFunc
	s.ctx, stopWaiting = context.WithCancel(interrupted)
	defer stopWaiting()

	run := state.RunOf(j.entries)
	run.Settings = state.SettingsDigest(s.settings.cluster)
	registration := s.store.Register(run)
	kept := make(chan struct{})
	go func(ctx context.Context) {
		registration.Keep(ctx)
		close(kept)
	}(s.ctx)

	t := &turn{dataDir: s.config.DataDir, store: s.store}
	defer t.leave()
	if s.visit != nil && s.visit.Hosts() {
		t.visit, s.visit = s.visit, nil
	}
	wanted, giveUpTurn := context.WithCancel(running)
	defer giveUpTurn()
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if failure = t.await(wanted); failure == nil {
			failure = engine.Run(running)
		}
		stopEngine()
		stopWaiting()
	}()

	err := s.follow(j)
	stopWaiting()
	<-kept
	s.leave()
	if slices.ContainsFunc(s.current(j.entries), j.goal.awaits) {
		stopWork(running, s, registration)
	}
	registration.Close()

	giveUpTurn()
	close(finish)
	// The hooks of other runs get to end, unless this one is told to go.
	defer context.AfterFunc(interrupted, stopEngine)()
	select {
	case <-ended:
	case <-time.After(handOver):
		fmt.Fprintln(s.err, "Waiting for a hook of another run to end, because this program runs it.")
		<-ended
	}
	if errors.Is(failure, context.Canceled) {
		return err
	}
	return cmp.Or(failure, err)
}

// stopWork waits until whoever leads has ended the run's hooks and settled its surged pods.
func stopWork(ctx context.Context, s *session, registration *storage.Registration) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if registration.Stop(ctx) != nil {
		fmt.Fprintf(s.err, "The work could not be stopped in order. If pods were surged, some may have no owner until you resume or cancel; "+
			"they have the annotation %s.\n", live.SurgedAnnotation)
	}
}

// listOtherEntries names the open entries that a run leaves as they are.
func listOtherEntries(s *session, own []*cked.Entry) {
	scope := round.ScopeOf(append(slices.Collect(maps.Values(s.state.Runs)), state.RunOf(own))...)
	var t table
	for _, e := range open(s.state.Entries) {
		if !scope.Advances(e) {
			t.add(e.Node, string(e.Queue), standing(e), strings.TrimSuffix("asked "+age(e.RequestedAt)+" ago by "+e.RequestedBy, " by "))
		}
	}
	section(s.speech(), "Other open entries, which this command does not touch", t.cut(false, "ckecli decommission list"))
}
