// Package alerts asks Prometheus which alerts fire, and whether its answer can be believed yet.
//
// A Prometheus that restarts during an incident first shows no alert, because it has neither
// evaluated its rules nor scraped its targets. Then it shows the alert as pending for the length of
// the rule's "for". Neither means that the incident is over.
package alerts

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/model"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/reading"
)

// rememberFor is how long a Watcher trusts its memory of an alert while it does not look. After a
// longer pause, a pending alert is more likely a new one.
const rememberFor = 5 * time.Minute

// Firing returns the sorted names of the firing alerts that settings.Match selects. If there is
// none but one may be about to return, the error is an *UnsettledError. Any reply but a whole,
// successful list is an error too. No error shows a token, or the URL's user part or query.
func Firing(ctx context.Context, settings cked.Alerts) ([]string, error) {
	return new(Watcher).Firing(ctx, settings)
}

// Watcher reads one Prometheus again and again, and remembers the alerts that it saw firing. The
// zero value is ready to use.
type Watcher struct {
	mu sync.Mutex
	// fired holds when each alert that has fired was last seen firing or pending.
	fired    map[model.Fingerprint]time.Time
	lastRead time.Time
}

// Firing is like the function Firing, and also doubts a pending alert that it saw firing.
func (w *Watcher) Firing(ctx context.Context, settings cked.Alerts) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(w.lastRead) > rememberFor {
		w.fired = map[model.Fingerprint]time.Time{}
	}
	w.lastRead = now

	c, err := newClient(settings)
	if err != nil {
		return nil, err
	}
	defer c.http.CloseIdleConnections()
	s, err := c.status(ctx)
	if err != nil {
		return nil, err
	}
	selected := selector{match: settings.Match, external: s.externalLabels}
	s.rules = slices.DeleteFunc(s.rules, func(r rule) bool { return !selected.rule(r) })
	s.alerts = slices.DeleteFunc(s.alerts, func(a alert) bool { return !selected.alert(a) })

	var firing, pendingAgain []string
	for _, a := range s.alerts {
		id := a.Labels.fingerprint()
		_, fired := w.fired[id]
		switch {
		case a.State == stateFiring:
			firing = append(firing, a.name())
			w.fired[id] = now
		case a.State == statePending && fired:
			pendingAgain = append(pendingAgain, a.name())
			w.fired[id] = now
		}
	}
	unevaluated := s.doubtRules()
	if unevaluated == nil {
		w.forgetCleared(s, now)
	}
	switch {
	case len(firing) > 0:
		return sorted(firing), nil
	case len(pendingAgain) > 0:
		return nil, doubt(reading.PendingAgain, pendingAgain)
	case unevaluated != nil:
		return nil, unevaluated
	}
	return nil, s.doubtPending(ctx, c)
}

// forgetCleared forgets the alerts that the reading of now did not show. Thanos does not tell when
// a Prometheus behind it restarts, so there an alert has to stay away for a while.
func (w *Watcher) forgetCleared(s *status, now time.Time) {
	if s.started.IsZero() {
		now = now.Add(-rememberFor)
	}
	maps.DeleteFunc(w.fired, func(_ model.Fingerprint, seen time.Time) bool { return seen.Before(now) })
}

// doubt returns an *UnsettledError, or nil if there are no names.
func doubt(d reading.Doubt, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return &reading.UnsettledError{Doubt: d, Names: sorted(names)}
}

func sorted(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
