package alerts_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/alerts"
	"github.com/cked/cked/internal/test/testcluster/testprometheus"
)

const rules = `
groups:
  - name: test
    rules:
      - {alert: DiskFull, expr: vector(1), labels: {severity: critical, team: storage, disk: a}}
      - {alert: DiskFull, expr: vector(1), labels: {severity: critical, team: storage, disk: b}}
      - {alert: APIDown, expr: vector(1), labels: {severity: critical, team: web}}
      - {alert: Slow, expr: vector(1), labels: {severity: warning, cluster: other}}
      - {alert: NotYet, expr: vector(1), for: 1h, labels: {severity: critical, team: network}}
      - {alert: Watchdog, expr: vector(1), labels: {severity: none}}
      - {alert: CkedDrainStalled, expr: vector(1), labels: {severity: warning, team: platform}}
      - {alert: Quiet, expr: vector(1) > 1, labels: {severity: critical, team: network}}
`

func TestFiring(t *testing.T) {
	p := testprometheus.New(t, testprometheus.Options{Rules: rules, ExternalLabels: map[string]string{"cluster": "prod"}})
	p.Await(`count(ALERTS) == 7`)
	for name, c := range map[string]struct {
		match map[string]string
		want  []string
	}{
		"no labels match every alert": {nil, []string{"APIDown", "DiskFull", "Slow"}},
		"one label":                   {map[string]string{"severity": "critical"}, []string{"APIDown", "DiskFull"}},
		"every label must match":      {map[string]string{"severity": "critical", "team": "web"}, []string{"APIDown"}},
		"by name":                     {map[string]string{"alertname": "Slow"}, []string{"Slow"}},
		"nothing matches":             {map[string]string{"severity": "page"}, nil},
		"an external label":           {map[string]string{"cluster": "prod"}, []string{"APIDown", "DiskFull"}},
		"the alert's own label wins":  {map[string]string{"cluster": "other"}, []string{"Slow"}},
		"cked's own is ignored":       {map[string]string{"team": "platform"}, nil},
		"cked's own by name":          {map[string]string{"alertname": "CkedDrainStalled"}, []string{"CkedDrainStalled"}},
		"Watchdog by name":            {map[string]string{"alertname": "Watchdog"}, []string{"Watchdog"}},
		"Watchdog by severity":        {map[string]string{"severity": "none"}, []string{"Watchdog"}},
		"pending is not firing":       {map[string]string{"team": "network"}, nil},
	} {
		got, err := alerts.Firing(t.Context(), cked.Alerts{URL: cked.URL(p.URL + "/"), Match: c.match})
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}

	if _, err := alerts.Firing(t.Context(), cked.Alerts{URL: cked.URL(p.URL + "/wrong")}); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("with a wrong path: got %v, want a 404", err)
	}
	p.Stop()
	if got, err := alerts.Firing(t.Context(), cked.Alerts{URL: cked.URL(p.URL)}); err == nil {
		t.Errorf("with Prometheus down: got %v, want an error", got)
	}
	expectError(t, "with Prometheus down", cked.Alerts{URL: cked.URL(strings.Replace(p.URL, "//", "//SECRET@", 1) + "?token=SECRET")}, "connection refused")
	p.Restart("")
	if got, err := alerts.Firing(t.Context(), cked.Alerts{URL: cked.URL(p.URL)}); err != nil || len(got) > 0 {
		t.Errorf("with no rules: got %v, %v; want no alerts", got, err)
	}
}

// Taking any of these for an empty list would open the gate.
func TestGarbageIsAnError(t *testing.T) {
	for name, body := range map[string]string{
		"nothing":      "",
		"a login page": "<html>Sign in</html>",
		"other JSON":   `{}`,
		"no list":      `{"status":"success","data":{}}`,
		"a failure":    `{"status":"error","data":{"alerts":[]}}`,
		"a wrong type": `{"status":"success","data":{"alerts":[{"labels":1}]}}`,
		"cut short":    `{"status":"success","data":{"alerts":[`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		_, err := alerts.Firing(t.Context(), cked.Alerts{URL: cked.URL(strings.Replace(server.URL, "//", "//ana:secret@", 1))})
		if err == nil || !strings.Contains(err.Error(), "decommission.alerts.url") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want an error that names the setting and not the password", name, err)
		}
		server.Close()
	}
}

func TestSilenceEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := alerts.Firing(ctx, cked.Alerts{URL: cked.URL(server.URL)}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
