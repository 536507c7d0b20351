package work

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
)

const (
	// catchUp bounds how long a finished task keeps its lane while the view has yet to show its
	// effects. Past it, the task may be repeated, which is safe.
	catchUp = 10 * time.Second
	// roomHeld bounds how long an eviction holds room in a budget whose status has not changed.
	roomHeld = 2 * time.Second
	// forgetAfter is how long a backoff is kept once nothing has tried again.
	forgetAfter = 10 * time.Minute
	// forgetEvery spaces the searches for what can be forgotten, as hundreds of drains leave thousands of backoffs.
	forgetEvery = time.Second
)

// Memory is the work of one leader. It is not safe for concurrent use.
type Memory struct {
	runs     map[Lane]*Run
	backoffs map[Subject]*Backoff
	// inherited are the blockers that background tasks had under an earlier leader, by their objects.
	inherited map[Subject]*Backoff
	// failing holds when the last task on each node failed, if it did.
	failing map[string]time.Time
	// spent are the evictions of finished tasks, while their budgets look as they did before.
	spent []spending
	// writes are the recent changes to Nodes, which tell when another controller undoes them.
	writes map[nodeField]fieldWrite
	// forgotAt is when the last search was.
	forgotAt time.Time
}

type spending struct {
	Move
	until time.Time
}

// Run is a task that has its lane.
type Run struct {
	Task
	Started time.Time
	// ended and effects are set once the task has returned.
	ended   time.Time
	effects *Effects
}

// Ended reports whether the task has returned.
func (r *Run) Ended() bool { return r.effects != nil }

// Backoff is a failure that is not to be tried again at once.
type Backoff struct {
	cked.Blocker
	Count   int
	RetryAt time.Time
	// Quiet says that it is a lost race, not worth a blocker unless it keeps happening.
	Quiet bool
	// failures is Count without the races and the answers of "not yet", and all that came before those.
	failures int
	// underWay holds the Info of a task that answered "not yet", and so may still be taking effect.
	underWay string
}

// NewMemory returns the memory of a leader that has done nothing yet.
func NewMemory() *Memory {
	return &Memory{
		runs: map[Lane]*Run{}, backoffs: map[Subject]*Backoff{}, inherited: map[Subject]*Backoff{},
		failing: map[string]time.Time{}, writes: map[nodeField]fieldWrite{},
	}
}

// Running returns the task that has a lane, or nil.
func (m *Memory) Running(lane Lane) *Run { return m.runs[lane] }

// Runs yields every task that has a lane, in no particular order.
func (m *Memory) Runs() iter.Seq[*Run] { return maps.Values(m.runs) }

// Backoff returns the last failure of a subject, unless it has succeeded since.
func (m *Memory) Backoff(s Subject) *Backoff { return m.backoffs[s] }

// UnderWay returns the sorted names of the nodes on which a background task with this Info is
// running, or has last answered "not yet".
func (m *Memory) UnderWay(info string) (nodes []string) {
	for lane, run := range m.runs {
		if lane.Background && run.Info == info {
			nodes = append(nodes, lane.Node)
		}
	}
	for subject, backoff := range m.backoffs {
		if backoff.underWay == info {
			nodes = append(nodes, subject.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Failing reports whether the last task on a node failed.
func (m *Memory) Failing(node string) bool { return !m.failing[node].IsZero() }

// Start gives a task its lane.
func (m *Memory) Start(t Task, now time.Time) {
	m.takeOver(&t)
	m.runs[t.Lane] = &Run{Task: t, Started: now}
}

// Finish takes in how the task of a lane ended. It keeps the lane until the view shows its effects.
func (m *Memory) Finish(lane Lane, effects *Effects, err error, now time.Time) {
	run := m.runs[lane]
	run.ended, run.effects = now, effects
	if m.failing[lane.Node] = now; err == nil {
		delete(m.failing, lane.Node)
	}

	var refusals Refusals
	if errors.As(err, &refusals) {
		err = nil
	}
	m.note(run, run.Subject(""), err, now)
	m.noteRewrites(run, now)
	for _, move := range run.Moves {
		var failure error
		spent := move.Budget != nil
		if i := slices.IndexFunc(refusals, func(r *Refusal) bool { return r.Pod == move.Pod.UID }); i >= 0 {
			// A budget that refused has less room than it showed, so that room stays taken.
			failure, spent = refusals[i], spent && refusals[i].Reason == cked.ReasonPDB
		}
		m.note(run, move.Subject(), failure, now)
		if spent {
			m.spent = append(m.spent, spending{move, now.Add(roomHeld)})
		}
	}
}

func (m *Memory) note(run *Run, subject Subject, err error, now time.Time) {
	if refusal, ok := errors.AsType[*Refusal](err); err == nil || ok && refusal.Final {
		delete(m.backoffs, subject)
		return
	}
	refusal := &Refusal{Reason: cked.ReasonAPIError, Object: run.Operator.Name(), Err: err}
	if run.Background {
		refusal.Reason = cked.ReasonHook
	}
	errors.As(err, &refusal)
	s := &Backoff{Blocker: cked.Blocker{Reason: refusal.Reason, Object: refusal.Object, Message: phrase.Clip(refusal.Err.Error())}, Count: 1}
	if last := m.backoffs[subject]; last != nil {
		s.Count, s.failures = s.Count+last.Count, last.failures
	}
	if s.failures++; refusal.NotYet || Raced(err) {
		s.failures = 0
	}
	s.Failing = refusal.Reason == cked.ReasonHook && s.failures > 0
	s.judge(refusal)
	first, longest := time.Second, 30*time.Second
	switch raced := Raced(err); {
	case subject.Probe && !raced:
		first, longest = 2*time.Second, 2*time.Minute
	case raced || refusal.Reason == cked.ReasonPDB:
		const quietRaces = 5
		first, s.Quiet = 50*time.Millisecond, raced && s.Count <= quietRaces
	case refusal.NotYet:
		longest = 10 * time.Second
		if refusal.Reason == cked.ReasonHook {
			s.underWay = run.Info
		}
	case run.Background:
		longest = 2 * time.Minute
	}
	s.RetryAt = now.Add(min(first<<min(s.Count-1, 16), longest))
	m.backoffs[subject] = s
}

// Refresh lets go of what the view has caught up with. It returns when to call it again at the
// latest, or zero.
func (m *Memory) Refresh(view *live.View, now time.Time) (next time.Time) {
	pending := func(until time.Time) bool {
		if until.After(now) && (next.IsZero() || until.Before(next)) {
			next = until
		}
		return until.After(now)
	}
	maps.DeleteFunc(m.runs, func(_ Lane, run *Run) bool {
		return run.Ended() && (run.effects.shownIn(view) || !pending(run.ended.Add(catchUp)))
	})
	m.spent = slices.DeleteFunc(m.spent, func(s spending) bool {
		b := view.Budgets.Get(s.Budget.Key)
		return b == nil || b.Version != s.Budget.Version || !pending(s.until)
	})
	if now.Sub(m.forgotAt) >= forgetEvery {
		m.forget(now)
	}
	return next
}

// forget drops the failures and the writes that are too old to matter.
func (m *Memory) forget(now time.Time) {
	m.forgotAt = now
	forgotten := func(_ Subject, s *Backoff) bool { return now.Sub(s.RetryAt) > forgetAfter }
	maps.DeleteFunc(m.backoffs, forgotten)
	maps.DeleteFunc(m.inherited, forgotten)
	maps.DeleteFunc(m.failing, func(_ string, at time.Time) bool { return now.Sub(at) > forgetAfter })
	m.forgetWrites(now)
}

// Spent returns, for each budget, the evictions that its status in the view has not paid for yet.
func (m *Memory) Spent(view *live.View) map[live.Key]int {
	spent := map[live.Key]int{}
	for _, s := range m.spent {
		spent[s.Budget.Key]++
	}
	for _, run := range m.runs {
		for _, move := range run.Moves {
			if move.Budget != nil && !run.Ended() && !paid(view, move) {
				spent[move.Budget.Key]++
			}
		}
	}
	return spent
}

func paid(view *live.View, move Move) bool {
	b := view.Budgets.Get(move.Budget.Key)
	if b == nil || b.Version == move.Budget.Version {
		return false
	}
	_, disrupted := b.Disrupted[move.Pod.Name]
	return disrupted || leaving(view, move.Pod.Key, move.Pod.UID)
}
