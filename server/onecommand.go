package server

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/server/strategy/round"
)

// OneCommand makes the server the engine of a command such as `cked decommission`. It works only on
// the nodes that such commands have named, and leaves it to its caller to run the embedded etcd.
// Once finish is closed, Run returns at the first moment at which no task is running.
func OneCommand(finish <-chan struct{}) Option {
	return Option{func(s *Server) error {
		s.finish = finish
		return nil
	}}
}

func (s *Server) isOneCommand() bool { return s.finish != nil }

func (s *Server) scope(st *state.State) *round.Scope {
	if !s.isOneCommand() {
		return nil
	}
	// A run with other settings has to wait for its own turn.
	foreign := func(run state.Run) bool { return run.Settings != s.settingsDigest && !run.Stopping }
	return round.ScopeOf(slices.DeleteFunc(slices.Collect(maps.Values(st.Runs)), foreign)...)
}

// stopWhenFinished calls stop once finish is closed, no task is running and the notifications are out.
// A task may be the hook of another run, which would have to start it again.
func (s *Server) stopWhenFinished(ctx context.Context, stop func()) {
	select {
	case <-s.finish:
	case <-ctx.Done():
	}
	// The lock is never given back, so that no task starts after it.
	for ctx.Err() == nil && !s.working.TryLock() {
		_ = delay.For(ctx, 20*time.Millisecond)
	}
	if flush := s.flush.Load(); flush != nil {
		(*flush)()
	}
	stop()
}
