package alerts_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/alerts"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testprometheus"
)

const open = "open"

// verdict words a reading: open, the firing alerts, the doubt with its alerts, or the error.
func verdict(names []string, err error) string {
	unsettled, inDoubt := errors.AsType[*reading.UnsettledError](err)
	switch {
	case inDoubt:
		return doubted(unsettled.Doubt, unsettled.Names...)
	case err != nil:
		return err.Error()
	case len(names) > 0:
		return fmt.Sprint(names)
	}
	return open
}

func doubted(d reading.Doubt, names ...string) string { return fmt.Sprint(d, " ", names) }

func expect(t *testing.T, when string, w *alerts.Watcher, settings cked.Alerts, want string) {
	t.Helper()
	if got := verdict(w.Firing(t.Context(), settings)); got != want {
		t.Errorf("%s: got %q, want %q", when, got, want)
	}
}

func group(rules string) string { return "groups: [{name: g, rules: [" + rules + "]}]" }

func TestAnAlertSeenFiringClosesTheGateUntilItClears(t *testing.T) {
	t.Parallel()
	const pending = "{alert: Down, expr: vector(1), for: 1h}"
	p := testprometheus.New(t, testprometheus.Options{Rules: group("{alert: Down, expr: vector(1)}")})
	settings, w := cked.Alerts{URL: cked.URL(p.URL)}, &alerts.Watcher{}
	p.Await("ALERTS")
	expect(t, "at first", w, settings, "[Down]")

	p.Restart("groups: [{name: g, interval: 1y, rules: [" + pending + ", {alert: Slow, expr: vector(1), labels: {severity: info}}]}]")
	expect(t, "before the evaluation", w, settings, doubted(reading.NotEvaluated, "Down", "Slow"))
	expect(t, "rules that cannot match", &alerts.Watcher{}, cked.Alerts{URL: settings.URL, Match: map[string]string{"severity": "page"}}, doubted(reading.NotEvaluated, "Down"))

	p.Restart(group(pending))
	p.Await("ALERTS")
	expect(t, "after the evaluation", w, settings, doubted(reading.PendingAgain, "Down"))

	p.Restart(group("{alert: Down, expr: vector(1) > 1}, {record: evaluated, expr: vector(1)}"))
	p.Await("evaluated")
	expect(t, "once it has cleared", w, settings, open)

	p.Restart(group(pending))
	p.Await("ALERTS")
	expect(t, "pending anew", w, settings, open)
}

func TestPrometheusTellsANewReaderWhatFiredBeforeItsRestart(t *testing.T) {
	t.Parallel()
	const never = "{alert: Never, expr: vector(1), for: 5m}, "
	p := testprometheus.New(t, testprometheus.Options{Rules: group(never + "{alert: Down, expr: vector(1)}")})
	only := func(name string) cked.Alerts {
		return cked.Alerts{URL: cked.URL(p.URL), Match: map[string]string{"alertname": name}}
	}
	p.Await("count(count_over_time(ALERTS[1m]) > 1) == 2")
	expect(t, "with no record", &alerts.Watcher{}, only("Never"), doubted(reading.PendingSinceStart, "Never"))

	for range 2 {
		p.RestartWithData(group(never + "{alert: Down, expr: vector(1), for: 1h}, {record: evaluated, expr: vector(time())}"))
		p.Await(fmt.Sprintf("evaluated > %d / 1000", time.Now().UnixMilli()))
		expect(t, "it fired before", &alerts.Watcher{}, only("Down"), doubted(reading.PendingAgain, "Down"))
		expect(t, "it was only pending before", &alerts.Watcher{}, only("Never"), open)
	}
}

func TestAnAlertThatBecomesPendingLaterLeavesTheGateOpen(t *testing.T) {
	t.Parallel()
	// The rule holds once Prometheus has evaluated its group for three seconds.
	p := testprometheus.New(t, testprometheus.Options{Rules: group(`{record: tick, expr: vector(1)}, {alert: Later, expr: "count_over_time(tick[1h]) > 15", for: 5m}`)})
	p.Await(`ALERTS{alertstate="pending"}`)
	expect(t, "pending", &alerts.Watcher{}, cked.Alerts{URL: cked.URL(p.URL)}, open)
}

func TestRulesEvaluatedBeforeTheFirstScrapeDoNotOpenTheGate(t *testing.T) {
	t.Parallel()
	var broken atomic.Int32
	broken.Store(1)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, fmt.Sprintln("broken", broken.Load()))
	}))
	defer target.Close()
	p := testprometheus.New(t, testprometheus.Options{Rules: group("{alert: Down, expr: broken == 1, for: 1s}"), Targets: []string{target.Listener.Addr().String()}})
	readUntil := func(want string) (seen []string) {
		testcluster.Eventually(t, want, func() error {
			got := verdict(alerts.Firing(t.Context(), cked.Alerts{URL: cked.URL(p.URL)}))
			seen = append(seen, got)
			if got != want {
				return errors.New(got)
			}
			return nil
		})
		return slices.Compact(seen)
	}

	if seen := readUntil("[Down]"); slices.Contains(seen, open) {
		t.Errorf("the gate opened during the incident: %q", seen)
	}
	broken.Store(0)
	readUntil(open)
}
