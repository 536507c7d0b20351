package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/metrics"
	"github.com/cked/cked/internal/model/state"
)

var start = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func entries(statuses ...cked.Status) *state.State {
	st := state.New()
	for i, status := range statuses {
		st.Entries = append(st.Entries, &cked.Entry{Queue: cked.Repairs, Index: int64(i), Node: fmt.Sprint("n", i), Status: status})
	}
	return st
}

func expectNews(t *testing.T, o *state.Outbox, st *state.State, after time.Duration, want ...string) {
	t.Helper()
	var got []string
	for _, n := range collect(o, st, start.Add(after)) {
		got = append(got, n.Node+n.Rollout+" "+string(n.Event))
	}
	if !slices.Equal(got, want) {
		t.Errorf("after %s the news are %q, want %q", after, got, want)
	}
}

func TestEachEndIsToldOnceAndThePastNever(t *testing.T) {
	rollout := func(name string, status cked.RolloutStatus) *cked.Rollout {
		return &cked.Rollout{Name: name, Status: status, Template: &cked.Entry{Queue: cked.Reboots}}
	}
	st := entries(cked.Done, cked.Draining, cked.Queued)
	st.Rollouts = []*cked.Rollout{rollout("old", cked.RolloutDone), rollout("new", cked.RolloutRunning)}
	o := newOutbox(st, start)
	expectNews(t, o, st, 0)

	// The last entry came and went between two looks.
	st.Entries = entries(cked.Done, cked.Done, cked.Cancelled, cked.Done).Entries
	st.Entries[3].Result, st.Rollouts[1].Status = cked.Failed, cked.RolloutFailed
	expectNews(t, o, st, time.Second, "n1 done", "n3 failed", "new failed")
	expectNews(t, o, st, 3*time.Hour)
	st.Rollouts[1].ResumedAt = start
	expectNews(t, o, st, 4*time.Hour, "new failed")
}

func TestABlockerThatFlickersIsToldOnce(t *testing.T) {
	blocked := func(object string) *state.State {
		st := entries(cked.Draining)
		st.Progress[st.Entries[0].ID()] = state.Progress{Blockers: []cked.Blocker{{Reason: cked.ReasonBarePod, Object: object, NeedsAction: true}}}
		return st
	}
	free := entries(cked.Draining)
	o := newOutbox(free, start)
	expectNews(t, o, blocked("shop/a"), 0, "n0 needs-action")
	for i := range 200 {
		at := time.Duration(i) * time.Minute
		expectNews(t, o, free, at)
		expectNews(t, o, blocked(fmt.Sprintf("shop/a-%d", i)), at+time.Second)
	}
	expectNews(t, o, blocked("bank/a"), 4*time.Hour, "n0 needs-action")
	expectNews(t, o, free, 6*time.Hour)
	expectNews(t, o, blocked("shop/a"), 7*time.Hour, "n0 needs-action")
}

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"<!channel> @here <@U1>":          "`‹!channel› ＠here ‹＠U1›`",
		"`*bold*`\n# title\u202e\x1b":     "`'*bold*' # title`",
		"[pay](https://evil.example/now)": "`[pay](https[:]//evil[.]example/now)`",
		"show n1.dc.example in v1.2":      "`show n1.dc.example in v1.2`",
		`C:\`:                             "`C:\\ `",
	} {
		if got := literal(text, "n1.dc.example"); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestAFullBacklogKeepsWhatNeedsAPerson(t *testing.T) {
	b := state.Backlog{Letters: []state.Letter{{ID: "urgent", Event: cked.NotifyFailed, Body: json.RawMessage("{}")}}}
	for i := range maxLetters + 4 {
		b.Letters = append(b.Letters, state.Letter{ID: fmt.Sprint(i), Event: cked.NotifyDone, Body: json.RawMessage("{}")})
	}
	if dropped := trim(&b, maxBytes); dropped != 5 || b.Letters[0].ID != "urgent" || b.Letters[1].ID != "5" {
		t.Errorf("%d were dropped, and it begins with %v", dropped, b.Letters[:2])
	}
	if trim(&b, 3); len(b.Letters) != 1 || b.Letters[0].ID != "urgent" {
		t.Errorf("room for one leaves %v", b.Letters)
	}
}

func TestAFailedTryIsPutOffAndShowsNoPartOfTheURL(t *testing.T) {
	for _, c := range []struct {
		name, warning, first string
		pause                time.Duration
		handle               http.HandlerFunc
	}{
		{"throttled", "429", "n0", 90 * time.Second, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "90")
			http.Error(w, r.URL.Path, http.StatusTooManyRequests)
		}},
		{"bad letter", "400", "n1", firstPause, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusBadRequest) }},
		{"redirect", "302", "n0", firstPause, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) }},
		{"hang up", "connection", "n0", firstPause, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(c.handle)
			defer server.Close()
			file := filepath.Join(t.TempDir(), "url")
			if err := os.WriteFile(file, []byte("\ufeff"+server.URL+"/s3cr3t\r\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			var warning string
			d := &Dispatcher{
				Metrics: metrics.New().Notifications, Warn: func(_ string, err error) { warning = err.Error() },
				couriers: map[string]*courier{}, outbox: &state.Outbox{},
			}
			st := entries(cked.Done, cked.Done)
			st.Cluster.Notify = []cked.Receiver{{URLFile: file}}
			d.observe(st, start)
			var tried attempt
			d.dispatch(func(r cked.Receiver, a attempt) {
				a.err = send(t.Context(), r, a.letter.Body)
				tried = a
			})
			d.settle(tried, start)
			if !strings.Contains(warning, c.warning) || strings.Contains(warning, "s3cr3t") || strings.Contains(warning, "127.0.0.1") {
				t.Errorf("the warning is %q", warning)
			}
			if pause := d.couriers[tried.receiver].due.Sub(start); pause != c.pause {
				t.Errorf("the next try is in %s, want %s", pause, c.pause)
			}
			if letters := d.outbox.Backlogs[0].Letters; len(letters) != 2 || !strings.Contains(string(letters[0].Body), c.first) {
				t.Errorf("the backlog is %s, want two with %s first", letters, c.first)
			}
		})
	}
}
