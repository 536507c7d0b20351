package loop

import (
	"context"

	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/server/strategy/round"
)

// meter holds the last reading of a system that a gate depends on.
type meter[T any] struct {
	reading.Of[T]
	busy bool
}

// refreshReadings asks an outside system only while an entry waits at its gate.
func (l *Loop) refreshReadings(ctx context.Context, d *round.Decision) {
	if d.WantsAlerts {
		l.alerts.refresh(l, func() { l.host.ReadAlerts(ctx, l.alertSettings, l.alerts.take) })
	}
	if d.WantsMembers {
		l.members.refresh(l, func() { l.host.ReadMembers(ctx, l.members.take) })
	}
}

// refresh starts a reading if one is due, and otherwise has the loop wake when one is.
func (m *meter[T]) refresh(l *Loop, start func()) {
	switch due := m.At.Add(l.config.RereadAfter); {
	case l.host.Now().Before(due):
		l.wake = Earliest(l.wake, due)
	case !m.busy:
		m.busy = true
		start()
	}
}

// take reports a failure beside the last good value.
func (m *meter[T]) take(answer reading.Of[T]) {
	if answer.Err != nil {
		answer.Value = m.Value
	}
	m.Of, m.busy = answer, false
}
