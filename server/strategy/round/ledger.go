package round

import (
	"time"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
)

const (
	// maxTasks bounds the tasks under way, so that each gets done well within its deadline.
	maxTasks = 64
	// slowAfter is when a task stops counting towards maxTasks, or holding up others in any way.
	slowAfter = 2 * time.Second
)

// Ledger holds what the entries of one round compete for. It is the only thing that a stage changes.
type Ledger struct {
	state  *state.State
	view   *live.View
	memory *work.Memory
	now    time.Time
	// lanes holds the Info of the task that this round has given each lane.
	lanes map[work.Lane]string
	// tasksLeft is how many more tasks may start.
	tasksLeft int
	// spent counts the evictions that each PodDisruptionBudget's status has not paid for yet.
	spent map[live.Key]int
	// pacing is nil until it is needed. booked holds this round's moves until then.
	pacing *pacing
	booked []work.Move
}

// Busy reports whether a lane has a task.
func (l *Ledger) Busy(lane work.Lane) bool {
	_, taken := l.lanes[lane]
	return taken || l.memory.Running(lane) != nil
}

// Reserve keeps a lane from starting a task in this round.
func (l *Ledger) Reserve(lane work.Lane) { l.lanes[lane] = "" }

// Started returns the node on which this round has started a background task with this Info.
func (l *Ledger) Started(info string) (node string, found bool) {
	for lane, its := range l.lanes {
		if lane.Background && its == info {
			return lane.Node, true
		}
	}
	return "", false
}

// InBackground counts the background tasks with this Info that are running, or that this round has started.
func (l *Ledger) InBackground(info string) (count int) {
	for lane, its := range l.lanes {
		if lane.Background && its == info {
			count++
		}
	}
	for run := range l.memory.Runs() {
		if run.Background && run.Info == info {
			count++
		}
	}
	return count
}

// Start gives a task its lane, unless that is taken or the task has failed too recently. The outcome
// always stops, and has the blocker that the last failure amounts to.
func (l *Ledger) Start(task work.Task) Outcome {
	due, out := l.Due(task.Subject(""))
	if inherited := l.memory.Inherited(&task); inherited != nil {
		out = Block(&inherited.Blocker)
	}
	task.Retry = task.Retry || l.memory.Backoff(task.Subject("")) != nil
	// Evictions are what a drain waits for, so they never queue behind other work.
	unbounded := task.Background || len(task.Moves) > 0
	if due && !l.Busy(task.Lane) && (unbounded || l.tasksLeft > 0) {
		out.Tasks, l.lanes[task.Lane] = []work.Task{task}, task.Info
		if !unbounded {
			l.tasksLeft--
		}
	}
	out.Stop = true
	return out
}

// Due reports whether something may be tried now. The outcome has what its last failure calls for.
func (l *Ledger) Due(subject work.Subject) (bool, Outcome) {
	backoff := l.memory.Backoff(subject)
	if backoff == nil {
		return true, Outcome{}
	}
	var out Outcome
	if !backoff.Quiet {
		out = Block(&backoff.Blocker)
	}
	if l.now.Before(backoff.RetryAt) {
		return false, out.WakeAt(backoff.RetryAt)
	}
	return true, out
}

// Allowance returns how many more evictions a PodDisruptionBudget allows.
func (l *Ledger) Allowance(b *live.Budget) int {
	if !b.Current {
		return 0
	}
	return b.Allowed - l.spent[b.Key]
}

// Spend uses up one eviction of a PodDisruptionBudget, which may be nil.
func (l *Ledger) Spend(b *live.Budget) {
	if b != nil {
		l.spent[b.Key]++
	}
}
