package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/test/testcluster/testchromium"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// site is a dashboard on an etcd of its own. Its methods end the test on failure.
type site struct {
	*httptest.Server
	t     *testing.T
	etcd  *testetcd.Cluster
	store *storage.Store
	// nodes is nil while the cluster has not been read.
	nodes atomic.Pointer[[]*corev1.Node]
	// report is what the server knows of its contact with Kubernetes and etcd.
	report atomic.Pointer[contact.Report]
}

// newSite serves a fleet of Ready nodes, which are named by nodeName and lie in three zones by turns.
func newSite(t *testing.T, size int) *site {
	s := &site{t: t, etcd: testetcd.New(t, testetcd.Options{})}
	var err error
	s.store, err = storage.Open(t.Context(), &config.Config{Etcd: config.Etcd{Endpoints: s.etcd.Endpoints, Timeout: 30 * time.Second}})
	s.must(err)
	t.Cleanup(s.store.Close)
	s.put("leader/1", "ops1")

	nodes := make([]*corev1.Node, size)
	for i := range nodes {
		nodes[i] = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: nodeName(i), UID: types.UID(nodeName(i)), Labels: map[string]string{corev1.LabelTopologyZone: fmt.Sprintf("zone-%c", 'a'+i%3)},
			},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}
	}
	s.nodes.Store(&nodes)
	s.report.Store(&contact.Report{})
	s.Server = httptest.NewServer(New(t.Context(), Config{
		Server: "ops2", Hosts: []string{"cked.example", ""}, Store: s.store, Nodes: s.allNodes,
		Contact: func(ctx context.Context) contact.Report {
			report := *s.report.Load()
			report.Etcd.Err = cmp.Or(report.Etcd.Err, ctx.Err()) // as a Probe answers
			return report
		},
	}))
	t.Cleanup(s.Close)
	return s
}

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func (s *site) allNodes() ([]*corev1.Node, bool) {
	if nodes := s.nodes.Load(); nodes != nil {
		return *nodes, true
	}
	return nil, false
}

func (s *site) node(i int) *corev1.Node { return (*s.nodes.Load())[i] }

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) put(key, value string) {
	s.t.Helper()
	_, err := s.etcd.Client.Put(s.t.Context(), key, value)
	s.must(err)
}

func putJSON[T any](s *site, key string, value T) {
	s.t.Helper()
	data, err := json.Marshal(value)
	s.must(err)
	s.put(key, string(data))
}

func (s *site) record(r cked.Record) { putJSON(s, fmt.Sprintf("records/%016x", r.ID), r) }

// entry returns a decommission of the node of that number, with the same index.
func (s *site) entry(i int, status cked.Status) *cked.Entry {
	now := time.Now()
	e := cked.NewEntry(int64(i), s.node(i), cked.FromRequest, cked.Event{At: now.Add(-time.Hour), By: "admin@ops1"})
	if e.Status = status; status != cked.Held && status != cked.Queued {
		e.AdmittedAt, e.Attempt = now.Add(-30*time.Minute), &cked.Attempt{}
		e.Note(cked.Event{At: e.AdmittedAt, Kind: cked.EventAdmitted})
	}
	if status == cked.Done {
		e.Result, e.FinishedAt, e.Attempt = cked.Drained, now, nil
	}
	return e
}

// save stores new entries, each with two pods left and the blockers.
func (s *site) save(entries []*cked.Entry, blockers ...cked.Blocker) {
	s.t.Helper()
	st, err := s.store.Load(s.t.Context())
	s.must(err)
	change := state.Change{Entries: entries, Progress: map[cked.EntryID]*state.Progress{}}
	for _, e := range entries {
		change.Progress[e.ID()] = &state.Progress{PodsLeft: 2, Blockers: blockers}
	}
	s.must(s.store.Commit(s.t.Context(), "", st, change))
}

// ask sends a request to the site, under a host name if one is given.
func (s *site) ask(method, host, path string) (code int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, nil)
	s.must(err)
	request.Host = host
	resp, err := s.Client().Do(request)
	s.must(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	s.must(err)
	return resp.StatusCode, string(data)
}

func (s *site) open(browser *rod.Browser, query string) *testchromium.Tab {
	s.t.Helper()
	return testchromium.Open(s.t, browser, s.URL+query)
}

// failedRepair returns a repair that has failed a minute ago, and keeps its node cordoned.
func (s *site) failedRepair(i int) *cked.Entry {
	e := s.entry(i, cked.Done)
	e.Queue, e.Address, e.Repair = cked.Repairs, "192.0.2.6", &cked.RepairOrder{Operation: "unhealthy", MachineType: "bmc"}
	e.Result, e.KeepsCordon, e.FinishedAt = cked.Failed, true, time.Now().Add(-time.Minute)
	e.Note(cked.Event{At: e.FinishedAt, Kind: cked.EventStep, Message: "repair_command: no route to the BMC"})
	e.Note(cked.Event{At: e.FinishedAt, Kind: cked.EventDone, Message: string(cked.Failed)})
	return e
}

// rollout stores a rollout of reboots of the nodes from a number on. It returns an entry for each of the statuses, in its order.
func (s *site) rollout(r cked.Rollout, first int, statuses ...cked.Status) (entries []*cked.Entry) {
	r.Template = &cked.Entry{Queue: cked.Reboots, Status: cked.Queued, RequestedBy: "admin@ops1", RequestedAt: time.Now().Add(-2 * time.Hour), Reason: "kernel update"}
	for i := range r.WaveEnds[len(r.WaveEnds)-1] {
		r.Nodes = append(r.Nodes, cked.RolloutNodeOf(s.node(first+i)))
	}
	for i, status := range statuses {
		e := s.entry(first+i, status)
		e.Queue, e.Address, e.Source, e.Rollout = cked.Reboots, "192.0.2.5", cked.FromRollout, &cked.RolloutRef{Name: r.Name, Position: i}
		if status == cked.Done {
			e.Result = cked.Rebooted
		}
		entries = append(entries, e)
	}
	putJSON(s, "rollouts/data/"+r.Name, r)
	return entries
}
