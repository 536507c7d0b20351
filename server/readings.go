package server

import (
	"context"
	"reflect"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/alerts"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/server/strategy"
)

const (
	// rereadAfter is how often a system is asked while a gate depends on it.
	rereadAfter = 2 * time.Second
	readTimeout = 10 * time.Second
)

// outside holds the readings of the systems that gates depend on. They are taken beside the loop,
// and only while an entry waits at such a gate.
type outside struct {
	alerts *meter[[]string]
	// alertSettings are those that alerts is read with.
	alertSettings *cked.Alerts
	alertWatcher  *alerts.Watcher
	members       meter[[]cked.Member]
}

type meter[T any] struct {
	reading.Of[T]
	busy bool
}

func (t *term) addReadings(s *strategy.Snapshot) {
	if settings := s.State.Cluster.Decommission.Alerts; t.outside.alerts == nil || !reflect.DeepEqual(settings, t.outside.alertSettings) {
		// What fired is still worth knowing after an edit of match or of the credentials.
		if old := t.outside.alertSettings; old == nil || settings == nil || old.URL.String() != settings.URL.String() {
			t.outside.alertWatcher = &alerts.Watcher{}
		}
		t.outside.alerts, t.outside.alertSettings = &meter[[]string]{}, settings
	}
	s.Alerts = t.outside.alerts.Of
	s.Verdicts, s.Ailing = t.inventories.provider.Of, t.inventories.autoRepair.Of
	if t.inf.Members() != nil {
		s.Members = &t.outside.members.Of
	}
}

func (t *term) refreshReadings(ctx context.Context, st *state.State, d *strategy.Decision) {
	if d.WantsAlerts {
		watcher := t.outside.alertWatcher
		t.outside.alerts.refresh(ctx, t, d, func(ctx context.Context) ([]string, error) {
			return watcher.Firing(ctx, *st.Cluster.Decommission.Alerts)
		})
	}
	if d.WantsMembers {
		t.outside.members.refresh(ctx, t, d, t.inf.Members().List)
	}
}

func (m *meter[T]) refresh(ctx context.Context, t *term, d *strategy.Decision, read func(context.Context) (T, error)) {
	if due := m.At.Add(rereadAfter); time.Now().Before(due) {
		d.Wake = earliest(d.Wake, due)
		return
	}
	if m.busy {
		return
	}
	m.busy = true
	t.spawn(ctx, func() func() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		value, err := read(ctx)
		answer := reading.Of[T]{At: time.Now(), Value: value, Err: err}
		return func() {
			// A failure is reported beside the last good value.
			if err != nil {
				answer.Value = m.Value
			}
			m.Of, m.busy = answer, false
		}
	})
}
