package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func stateOf(entries ...*cked.Entry) *state.State {
	st := state.New()
	st.Entries = entries
	return st
}

// busy returns metrics in which every family has a sample.
func busy() *Metrics {
	st := stateOf(
		&cked.Entry{Queue: cked.Decommissions, Index: 0, Status: cked.Draining, Attempt: &cked.Attempt{Stalled: true}},
		&cked.Entry{Queue: cked.Decommissions, Index: 1, Status: cked.Draining, Attempt: &cked.Attempt{}},
		&cked.Entry{Queue: cked.Decommissions, Index: 2, Status: cked.Held},
		&cked.Entry{Queue: cked.Decommissions, Index: 3, Status: cked.Done, Requeues: 1},
		&cked.Entry{Queue: cked.Reboots, Index: 0, Status: cked.Queued, Requeues: 1},
		&cked.Entry{Queue: cked.Repairs, Index: 0, Status: cked.Done, Result: cked.Failed},
	)
	for i, b := range map[int]cked.Blocker{
		0: {Reason: cked.ReasonPDB, Since: noon.Add(-time.Hour), NeedsAction: true},
		1: {Reason: cked.ReasonPDB, Since: noon.Add(-time.Minute)},
		2: {Reason: cked.ReasonHold, Since: noon, NeedsAction: true},
		4: {Reason: cked.ReasonPaused, Since: noon, NeedsAction: true},
	} {
		st.Progress[st.Entries[i].ID()] = state.Progress{PodsLeft: 3, Blockers: []cked.Blocker{b}}
	}
	st.Rollouts = []*cked.Rollout{
		{Status: cked.RolloutDone},
		{Status: cked.RolloutFailed, Nodes: []cked.RolloutNode{{Name: "n1"}, {Name: "n2"}}, WaveEnds: []int{2}, GivenUp: map[string]string{"n1": "its command failed"}},
	}
	st.Paused[cked.Reboots] = true
	st.Status = &state.Status{Phase: state.Decommissioning, Timestamp: time.Unix(1000, 0)}
	st.Notices = []state.Notice{{Kind: state.Awaited}}
	st.Problems = []state.Problem{{Key: "notices"}}
	st.Polls = map[state.Inventory]state.Poll{
		state.Sabakan:  {LastSuccess: time.Unix(900, 0), LastFailure: time.Unix(800, 0)},
		state.Provider: {LastFailure: noon},
	}

	m := New()
	m.now = func() time.Time { return noon }
	m.Lead(st)
	m.Operation("drain-node", time.Second, nil)
	return m
}

func scraped(m *Metrics) string {
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func wantSamples(t *testing.T, m *Metrics, samples string) {
	t.Helper()
	got := scraped(m)
	for sample := range strings.Lines(strings.TrimSpace(samples)) {
		if sample = strings.TrimSpace(sample); !strings.Contains(got, "\n"+sample+"\n") {
			t.Errorf("the scrape lacks %s", sample)
		}
	}
	if t.Failed() {
		t.Log(got)
	}
}

func TestGauges(t *testing.T) {
	m := busy()
	wantSamples(t, m, `
		cked_leader 1
		cked_phase{phase="decommission"} 1
		cked_phase{phase="halted"} 0
		cked_status_timestamp_seconds 1000
		cked_unreadable_values 1
		cked_notices{kind="awaited"} 1
		cked_entries{queue="decommission",status="draining"} 2
		cked_entries{queue="reboot",status="draining"} 0
		cked_queue_paused{queue="reboot"} 1
		cked_pods_left{queue="decommission"} 6
		cked_stalled_drains{queue="decommission"} 1
		cked_stalled_drains{queue="reboot"} 1
		cked_entries_needing_action{queue="decommission"} 1
		cked_entries_needing_action{queue="reboot"} 0
		cked_failed_repairs 1
		cked_rollouts{status="failed"} 1
		cked_rollouts{status="running"} 0
		cked_rollout_nodes{standing="failed"} 1
		cked_rollout_nodes{standing="waiting"} 1
		cked_inventory_last_success_timestamp_seconds{inventory="sabakan"} 900
		cked_inventory_last_success_timestamp_seconds{inventory="provider"} 0
		cked_inventory_failing{inventory="sabakan"} 0
		cked_inventory_failing{inventory="provider"} 1
		cked_blockers{queue="decommission",reason="pdb"} 2
		cked_oldest_blocker_age_seconds{queue="decommission",reason="pdb"} 3600`)
	if problems, err := promlint.New(strings.NewReader(scraped(m))).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the metrics break Prometheus' conventions: %v, %v", problems, err)
	}

	m.Resign()
	wantSamples(t, m, "cked_leader 0")
	if strings.Contains(scraped(m), "cked_entries") {
		t.Error("a standby reports entries, which sums would count twice")
	}
}

func TestEachDrainIsTimedOnce(t *testing.T) {
	m := New()
	at := func(minute int, status cked.Status, admitted int) {
		m.now = func() time.Time { return noon.Add(time.Duration(minute) * time.Minute) }
		m.Lead(stateOf(&cked.Entry{Queue: cked.Decommissions, Status: status, AdmittedAt: noon.Add(time.Duration(admitted) * time.Minute)}))
	}
	at(5, cked.Draining, 0) // found under way by a new leader
	at(30, cked.Queued, 0)
	at(40, cked.Draining, 40)
	at(42, cked.Removing, 40)
	at(43, cked.Draining, 40) // the delete was refused
	at(44, cked.Removing, 40)
	at(45, cked.Done, 40)
	wantSamples(t, m, `
		cked_drain_duration_seconds_sum{queue="decommission",result="requeued"} 1800
		cked_drain_duration_seconds_sum{queue="decommission",result="drained"} 120
		cked_drain_duration_seconds_count{queue="decommission",result="drained"} 1`)
	if len(m.drains.latest) > 0 {
		t.Error("a finished entry is still followed")
	}
}

func TestResults(t *testing.T) {
	m, pods := New(), policyv1.Resource("pods")
	budget := apierrors.NewTooManyRequests("", 0)
	budget.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
	for _, err := range []error{
		nil, budget, apierrors.NewNotFound(pods, "web"), apierrors.NewConflict(pods, "web", context.Canceled),
		apierrors.NewTooManyRequests("", 1), apierrors.NewInternalError(context.Canceled), context.DeadlineExceeded,
	} {
		m.Eviction(err)
	}
	closed, broken := &work.Refusal{Reason: cked.ReasonPDB, Err: budget}, &work.Refusal{Reason: cked.ReasonAPIError, Err: context.DeadlineExceeded}
	for _, err := range []error{
		nil,
		cked.ErrChanged, context.Canceled, &work.Refusal{NotYet: true}, errors.Join(work.Refusals{closed}),
		errors.Join(work.Refusals{closed, broken}), context.DeadlineExceeded,
	} {
		m.Operation("drain-node", time.Second, err)
	}
	wantSamples(t, m, `
		cked_evictions_total{result="evicted"} 1
		cked_evictions_total{result="pdb"} 1
		cked_evictions_total{result="gone"} 2
		cked_evictions_total{result="refused"} 1
		cked_evictions_total{result="error"} 2
		cked_operation_duration_seconds_count{operation="drain-node",result="completed"} 1
		cked_operation_duration_seconds_count{operation="drain-node",result="deferred"} 4
		cked_operation_duration_seconds_count{operation="drain-node",result="failed"} 2`)
}

// An added step may put a node's name in the name of its operator, or in its blocker's reason.
func TestNoLabelGrowsWithoutBound(t *testing.T) {
	series := func(nodes int64) int {
		m, st := New(), state.New()
		m.Operation("\xff", time.Second, nil)
		for i := range nodes {
			e := &cked.Entry{Queue: cked.Decommissions, Index: i, Node: fmt.Sprint("worker-", i), Status: cked.Draining}
			st.Entries = append(st.Entries, e)
			st.Progress[e.ID()] = state.Progress{Blockers: []cked.Blocker{{Reason: cked.Reason(e.Node), Object: e.Node}}}
			m.Operation("wipe-"+e.Node, time.Second, nil)
		}
		m.Lead(st)
		return strings.Count(scraped(m), "\ncked_")
	}
	if small, large := series(100), series(1000); small == 0 || small != large {
		t.Errorf("100 nodes make %d series, and 1,000 make %d", small, large)
	}
}
