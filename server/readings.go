package server

import (
	"context"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/alerts"
	"github.com/cked/cked/internal/model/reading"
)

const (
	// rereadAfter is how often a system is asked while a gate depends on it.
	rereadAfter = 2 * time.Second
	readTimeout = 10 * time.Second
)

// alertSource is the Prometheus that the settings name.
type alertSource struct {
	url     string
	watcher *alerts.Watcher
}

// follow keeps the watcher for as long as the URL stays the same, because what fired is still worth
// knowing after an edit of match or of the credentials.
func (a *alertSource) follow(settings *cked.Alerts) {
	switch {
	case settings == nil:
		*a = alertSource{}
	case a.watcher == nil || a.url != settings.URL.String():
		*a = alertSource{settings.URL.String(), &alerts.Watcher{}}
	}
}

func (t *term) ReadAlerts(ctx context.Context, settings *cked.Alerts, answer func(reading.Of[[]string])) {
	watcher := t.alerts.watcher
	spawnReading(ctx, t, answer, func(ctx context.Context) ([]string, error) { return watcher.Firing(ctx, *settings) })
}

func (t *term) ReadMembers(ctx context.Context, answer func(reading.Of[[]cked.Member])) {
	spawnReading(ctx, t, answer, t.inf.Members().List)
}

func spawnReading[T any](ctx context.Context, t *term, answer func(reading.Of[T]), read func(context.Context) (T, error)) {
	t.spawn(ctx, func() func() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		value, err := read(ctx)
		result := reading.Of[T]{At: time.Now(), Value: value, Err: err}
		return func() { answer(result) }
	})
}
