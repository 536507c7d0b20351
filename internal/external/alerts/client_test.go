package alerts_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/alerts"
	"github.com/cked/cked/internal/model/reading"
)

const noAlerts = `{"status":"success","data":{"alerts":null}}`

func oneAlert(name, state string) string {
	return fmt.Sprintf(`{"status":"success","data":{"alerts":[{"labels":{"alertname":%q},"state":%q}]}}`, name, state)
}

// thanos answers as Thanos Query does, which has rules and alerts but no configuration.
func thanos(reply func() string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/alerts", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply()) })
	mux.HandleFunc("/api/v1/rules", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status":"success","data":{"groups":null}}`)
	})
	return mux
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectError(t *testing.T, when string, settings cked.Alerts, want string) {
	t.Helper()
	if _, err := alerts.Firing(t.Context(), settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("%s: got %v, want an error with %q and no secret", when, err, want)
	}
}

func TestThanos(t *testing.T) {
	var reply atomic.Pointer[string]
	server := httptest.NewServer(thanos(func() string { return *reply.Load() }))
	defer server.Close()
	settings, w := cked.Alerts{URL: cked.URL(server.URL)}, &alerts.Watcher{}
	for _, step := range [][2]string{
		{noAlerts, open},
		{oneAlert("Down", "pending"), open},
		{oneAlert("Down", "firing"), "[Down]"},
		{noAlerts, open},
		{oneAlert("Down", "pending"), doubted(reading.PendingAgain, "Down")},
	} {
		reply.Store(&step[0])
		expect(t, step[0], w, settings, step[1])
	}
	reply.Store(new(`{"status":"success","data":{"alerts":null},"warnings":["a store is down"]}`))
	expectError(t, "a store is down", settings, "partial answer")
	reply.Store(new(noAlerts + strings.Repeat(" ", 32<<20)))
	expectError(t, "a long reply", settings, "32 MiB")
}

func TestEveryAlertThatCkedShipsIsIgnored(t *testing.T) {
	file, err := os.ReadFile("../../../deploy/monitoring/alerts.yml")
	shipped := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(file), -1)
	if err != nil || len(shipped) == 0 {
		t.Fatalf("found no alerts: %v", err)
	}
	for _, name := range shipped {
		server := httptest.NewServer(thanos(func() string { return oneAlert(name[1], "firing") }))
		expect(t, "ownAlerts must list "+name[1], &alerts.Watcher{}, cked.Alerts{URL: cked.URL(server.URL)}, open)
		server.Close()
	}
}

func TestTheTokenAndTheQueryAreSentOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer SECRET-new" || r.URL.Query().Get("tenant") != "SECRET&a" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/prefix", thanos(func() string { return noAlerts })).ServeHTTP(w, r)
	}))
	defer server.Close()
	dir := t.TempDir()
	settings := cked.Alerts{URL: cked.URL(server.URL + "/prefix?tenant=SECRET%26a")}
	expectError(t, "an unknown authority", settings, "ca_file")
	settings.CAFile = write(t, filepath.Join(dir, "ca"), "SECRET")
	expectError(t, "no certificate", settings, "PEM")
	write(t, settings.CAFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	settings.TokenFile = filepath.Join(dir, "SECRET")
	expectError(t, "no file", settings, "token_file: no such file")
	for content, want := range map[string]string{"": "one bearer token", "SECRET\nSECRET": "one bearer token", "SECRET-old": "401"} {
		write(t, settings.TokenFile, content)
		expectError(t, "a bad token", settings, want)
	}
	write(t, settings.TokenFile, "SECRET-new\n")
	expect(t, "a rotated token", &alerts.Watcher{}, settings, open)
}

func TestNoFailureShowsASecret(t *testing.T) {
	token := write(t, filepath.Join(t.TempDir(), "token"), "SECRET")
	for name, c := range map[string]struct{ reply, want string }{
		"a closed connection":    {"", "/api/v1/"},
		"not HTTP":               {"SECRET\r\n\r\n", "no valid HTTP"},
		"an echo in the status":  {"HTTP/1.1 500 SECRET\r\n\r\nSECRET", "500"},
		"an echo in a header":    {"HTTP/1.1 200 OK\r\nSECRET\r\n\r\n", "no valid HTTP"},
		"an echo in the body":    {"HTTP/1.1 200 OK\r\n\r\n" + `{"status":"error","error":"SECRET"}`, "no answer"},
		"an echo in the YAML":    {"HTTP/1.1 200 OK\r\n\r\n" + `{"status":"success","data":{"yaml":"SECRET"}}`, "no answer"},
		"a loop of redirects":    {"HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: /SECRET?SECRET\r\n\r\n", "redirects"},
		"a redirect that is bad": {"HTTP/1.1 302 Found\r\nLocation: /%SECRET\r\n\r\n", "no valid HTTP"},
		"a redirect elsewhere":   {"HTTP/1.1 302 Found\r\nLocation: http://localhost:PORT/SECRET\r\n\r\n", "redirects"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			host, port, _ := strings.Cut(r.Host, ":")
			if host == "localhost" {
				t.Errorf("%s: the redirect was followed", name)
			}
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			_, _ = io.WriteString(conn, strings.Replace(c.reply, "PORT", port, 1))
			_ = conn.Close()
		}))
		settings := cked.Alerts{URL: cked.URL(strings.Replace(server.URL, "//", "//SECRET@", 1) + "?token=SECRET"), TokenFile: token}
		expectError(t, name, settings, c.want)
		server.Close()
	}
	expectError(t, "no URL", cked.Alerts{URL: "http://SECRET@127.0.0.1:port"}, "decommission.alerts.url")
}
