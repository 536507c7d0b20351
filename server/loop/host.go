package loop

import (
	"context"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/strategy/round"
)

// Host gives a Loop its clock and all its I/O. Work that the host does beside the loop must hand its
// result over during Deliver or Wait, as a Loop is not safe for concurrent use.
type Host interface {
	Now() time.Time
	// Deliver hands over the results that have come in.
	Deliver()
	// State returns the stored state, including all that this leader is known to have written.
	State(ctx context.Context) (*state.State, error)
	// Poll starts the polls of inventories that are due, and returns when the next one is, or zero.
	Poll(ctx context.Context, st *state.State) time.Time
	// Observe calls decide with the live view, which stands still meanwhile, and with whatever else
	// of a snapshot only the host knows. Later changes are weighed against the focus that it returns.
	Observe(decide func(round.Snapshot) live.Focus)

	// Start records tasks, and starts those whose entry and settings are still as in basis. It may
	// start some and also fail. The result of each is a call of Loop.Finish.
	Start(ctx context.Context, basis *state.State, tasks []work.Task) ([]Started, error)
	// Commit writes a change. It fails with cked.ErrChanged if another write got in first.
	Commit(ctx context.Context, basis *state.State, change state.Change) error
	// ReadAlerts and ReadMembers start a reading. Its result is a call of answer.
	ReadAlerts(ctx context.Context, settings *cked.Alerts, answer func(reading.Of[[]string]))
	ReadMembers(ctx context.Context, answer func(reading.Of[[]cked.Member]))
	// Report tells the outside world of a round that has been carried out.
	Report(ctx context.Context, st *state.State, phase state.Phase) error

	// Wait returns live.Urgent at a deadline, or earlier for a result or an urgent change. It returns
	// live.Debounced for a lesser change from one of the sources. A change that nothing was waiting
	// for is kept for the next call that does.
	Wait(ctx context.Context, deadline time.Time, sources Sources) live.Urgency
	// Pause lasts until earliest, whatever happens meanwhile. It then lasts until latest, unless
	// there has been a live.Immediate change since the last call of Observe.
	Pause(earliest, latest time.Time)
}

// Sources says whose debounced changes end a wait.
type Sources struct{ Cluster, State bool }

// Started is a task that runs.
type Started struct {
	work.Task
	Interrupt func()
}
