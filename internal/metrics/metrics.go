// Package metrics tells Prometheus what a server sees and does.
//
// No label names a node, a pod or an entry, so the number of series does not depend on the cluster.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/version"
)

// maxOperations bounds the values of the operation label: an added step names its operators as it likes.
const maxOperations = 50

// Metrics are those of one server.
type Metrics struct {
	registry *prometheus.Registry
	now      func() time.Time
	// state is the one that the server last decided from. It is nil unless the server leads.
	state  atomic.Pointer[state.State]
	drains *drains
	// Notifications counts what is sent to the receivers of cluster.yml.
	Notifications *Notifications

	evictions  *prometheus.CounterVec
	operations *prometheus.HistogramVec

	mu             sync.Mutex
	operationNames map[string]bool
}

// New returns the metrics of a server that does not lead yet.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	m := &Metrics{
		registry: registry, now: time.Now, drains: newDrains(with), operationNames: map[string]bool{},
		Notifications: newNotifications(with),
		evictions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "cked_evictions_total", Help: "Evictions that this server has asked for, by the API server's answer.",
		}, []string{"result"}),
		operations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cked_operation_duration_seconds", Help: "How long each try of an operation took.",
			Buckets: []float64{.01, .05, .25, 1, 5, 30, 300},
		}, []string{"operation", "result"}),
	}
	// A counter that first appears at 1 has no rate.
	for _, result := range []evictionResult{evicted, keptByBudget, podGone, refused, unanswered} {
		m.evictions.WithLabelValues(string(result))
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "cked_build_info", Help: "Always 1; the label gives the version.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	registry.MustRegister(
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(out, m.state.Load(), m.now()) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

// Handler answers a scrape. It reads neither etcd nor Kubernetes, so it answers while they do not.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Lead takes in a state that the leader is about to decide from. It and Resign are for the loop alone.
func (m *Metrics) Lead(st *state.State) {
	if m.state.Swap(st) != st {
		m.drains.observe(st, m.now())
	}
}

// Resign leaves the state for the next leader to report, so that sums over replicas count it once.
func (m *Metrics) Resign() {
	m.state.Store(nil)
	clear(m.drains.latest)
}

type operationResult string

const (
	completed operationResult = "completed"
	// deferred is an operation that met a race, a cancel, a budget or a hook's "not yet". Nothing is wrong.
	deferred operationResult = "deferred"
	failed   operationResult = "failed"
)

// Operation counts one try of an operation, which ended with err.
func (m *Metrics) Operation(name string, took time.Duration, err error) {
	result := failed
	if err == nil {
		result = completed
	} else if harmless(err) {
		result = deferred
	}
	m.operations.WithLabelValues(m.operationLabel(name), string(result)).Observe(took.Seconds())
}

func harmless(err error) bool {
	if refusals, ok := errors.AsType[work.Refusals](err); ok {
		for _, r := range refusals {
			if !harmless(r) {
				return false
			}
		}
		return true
	}
	r, ok := errors.AsType[*work.Refusal](err)
	return ok && (r.NotYet || r.Reason == cked.ReasonPDB) || work.Raced(err) || errors.Is(err, context.Canceled)
}

func (m *Metrics) operationLabel(name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.operationNames[name] && (len(m.operationNames) == maxOperations || !utf8.ValidString(name)) {
		return "other"
	}
	m.operationNames[name] = true
	return name
}

type evictionResult string

const (
	evicted      evictionResult = "evicted"
	keptByBudget evictionResult = "pdb"
	podGone      evictionResult = "gone"
	// refused is any other "no": from a webhook, from throttling, or for want of rights.
	refused    evictionResult = "refused"
	unanswered evictionResult = "error"
)

// Eviction counts one request for an eviction, which ended with err.
func (m *Metrics) Eviction(err error) {
	result := unanswered
	var status apierrors.APIStatus
	switch {
	case err == nil:
		result = evicted
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		result = keptByBudget
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		result = podGone
	case errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError:
		result = refused
	}
	m.evictions.WithLabelValues(string(result)).Inc()
}
