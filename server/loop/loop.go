// Package loop is the leader's round of observing, deciding and executing, and the rules for when the
// next round is due. It has no clock and does no I/O, so that the simulation runs it as the server does.
//
// It takes the server's internal types, and is not a stable interface.
package loop

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

const (
	// minDebounce is how long a debounced change may wait for the next decision. In a large cluster
	// the wait is debounceFactor times as long as a decision takes, which bounds the CPU time that
	// such changes cost.
	minDebounce    = time.Second
	debounceFactor = 200
	// After a decision, the loop rests restFactor times as long as that took, and at most for longestRest.
	// With hundreds of drains, their own results would otherwise keep it deciding back to back, and
	// an eviction for which a budget has just gained room would always wait for another decision first.
	restFactor  = 3
	longestRest = 100 * time.Millisecond
	// RetryAfter is the pause after etcd has failed.
	RetryAfter = 500 * time.Millisecond
)

// Config is what a Loop works with.
type Config struct {
	Host Host
	// Decide is strategy.DecideOps, or a wrapper that checks it.
	Decide func(round.Snapshot, *strategy.Cache, time.Time) *round.Decision
	// Scope, if set, confines each decision.
	Scope func(*state.State) *round.Scope
	// Interval is the longest time between two rounds.
	Interval time.Duration
	// RereadAfter is how often an outside system is asked while a gate depends on it.
	RereadAfter time.Duration
	// HasMembers says that the host can read the members of the cluster's own etcd.
	HasMembers bool
}

// Loop is what one leader carries from round to round. The caller alternates Round and Sleep.
type Loop struct {
	config     Config
	host       Host
	memory     *work.Memory
	cache      strategy.Cache
	interrupts map[work.Lane]func()
	// decided says that this leader has made a decision.
	decided bool

	alerts *meter[[]string]
	// alertSettings are those that alerts is read with.
	alertSettings *cked.Alerts
	members       meter[[]cked.Member]

	// wake and patient are what the last round asks of the sleep after it.
	wake    time.Time
	patient bool
	// took is how long the last decision had the view, until decidedAt.
	took      time.Duration
	decidedAt time.Time
}

// New returns the loop of a leader that has done nothing yet.
func New(c Config) *Loop {
	return &Loop{config: c, host: c.Host, memory: work.NewMemory(), interrupts: map[work.Lane]func(){}, alerts: &meter[[]string]{}}
}

// Round makes one decision and sets it going. After a failure, the next Sleep is short.
func (l *Loop) Round(ctx context.Context) error {
	err := l.runRound(ctx)
	if err != nil {
		l.wake, l.patient = l.host.Now().Add(RetryAfter), false
	}
	return err
}

func (l *Loop) runRound(ctx context.Context) error {
	// Results come first, so that the state read next includes all that their tasks wrote.
	l.host.Deliver()
	st, err := l.host.State(ctx)
	if err != nil {
		return err
	}
	// These come before the decision, as they void the readings of a question that has changed.
	l.wake = l.host.Poll(ctx, st)
	if settings := st.Cluster.Decommission.Alerts; !reflect.DeepEqual(settings, l.alertSettings) {
		l.alerts, l.alertSettings = &meter[[]string]{}, settings
	}
	d := l.decide(st)
	if err := l.execute(ctx, st, d); err != nil {
		return err
	}
	l.refreshReadings(ctx, d)
	return l.host.Report(ctx, st, d.Phase)
}

func (l *Loop) decide(st *state.State) (d *round.Decision) {
	l.host.Observe(func(s round.Snapshot) live.Focus {
		now := l.host.Now()
		refresh := l.memory.Refresh(s.View, now)
		s.State, s.Memory, s.Alerts = st, l.memory, l.alerts.Of
		if l.config.Scope != nil {
			s.Scope = l.config.Scope(st)
		}
		if l.config.HasMembers {
			s.Members = &l.members.Of
		}
		// Whoever runs a single command again has probably mended what failed, and is not told of it again.
		if !l.decided && s.Scope == nil {
			strategy.InheritFailures(s, now)
		}
		d, l.decided = l.config.Decide(s, &l.cache, now), true
		l.wake, l.patient = Earliest(l.wake, d.Wake, refresh), d.Patient
		l.decidedAt = l.host.Now()
		l.took = l.decidedAt.Sub(now)
		return d.Focus
	})
	return d
}

func (l *Loop) execute(ctx context.Context, st *state.State, d *round.Decision) error {
	for _, lane := range d.Interrupt {
		if interrupt := l.interrupts[lane]; interrupt != nil {
			interrupt()
		}
	}
	if len(d.Tasks) > 0 {
		started, err := l.host.Start(ctx, st, d.Tasks)
		for _, task := range started {
			l.memory.Start(task.Task, l.host.Now())
			l.interrupts[task.Lane] = task.Interrupt
		}
		if err != nil {
			return err
		}
	}
	if d.Empty() {
		return nil
	}
	err := l.host.Commit(ctx, st, d.Change)
	if errors.Is(err, cked.ErrChanged) {
		// Whatever got in first is on its way to the host, and so to another round.
		return nil
	}
	return err
}

// Finish takes in how the task of a lane ended.
func (l *Loop) Finish(lane work.Lane, effects *work.Effects, err error) {
	l.memory.Finish(lane, effects, err, l.host.Now())
	delete(l.interrupts, lane)
}

// Sleep returns when there may be something new to decide.
func (l *Loop) Sleep(ctx context.Context) {
	deadline := Earliest(l.wake, l.host.Now().Add(l.config.Interval))
	urgency := l.host.Wait(ctx, deadline, Sources{Cluster: l.patient, State: true})
	if urgency == live.Debounced {
		l.debounce(ctx, deadline)
	}
	// Even in a storm of immediate changes, the view needs some time to take them in.
	l.host.Pause(l.decidedAt.Add(l.took/4), l.decidedAt.Add(min(restFactor*l.took, longestRest)))
}

// debounce lets more changes gather, unless something urgent comes first.
func (l *Loop) debounce(ctx context.Context, deadline time.Time) {
	gathered := l.host.Now().Add(max(minDebounce, debounceFactor*l.took))
	l.host.Wait(ctx, Earliest(deadline, gathered), Sources{})
}

// Earliest takes a zero time for never.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if earliest.IsZero() || !t.IsZero() && t.Before(earliest) {
			earliest = t
		}
	}
	return earliest
}
