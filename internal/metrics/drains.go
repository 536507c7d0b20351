package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

type drainResult string

const (
	drained   drainResult = "drained"
	requeued  drainResult = "requeued"
	cancelled drainResult = "cancelled"
	// nodeGone is a drain whose Node someone else deleted, or another machine took.
	nodeGone drainResult = "gone"
)

// drains times each drain by watching its entry leave the status. The start is stored in the
// entry, so a drain that outlasts a leader is timed whole by the next.
type drains struct {
	durations *prometheus.HistogramVec
	// latest holds the last drain of each open entry that has had one.
	latest map[cked.EntryID]*drain
}

type drain struct {
	start time.Time
	// timed keeps an entry that returns to draining, because its delete was refused, from counting twice.
	timed bool
}

func newDrains(with promauto.Factory) *drains {
	durations := with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "cked_drain_duration_seconds", Help: "How long each drain took from admission, by how it ended.",
		Buckets: []float64{2, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600},
	}, []string{"queue", "result"})
	for _, queue := range cked.Queues() {
		for _, result := range []drainResult{drained, requeued, cancelled, nodeGone} {
			durations.WithLabelValues(string(queue), string(result))
		}
	}
	return &drains{durations: durations, latest: map[cked.EntryID]*drain{}}
}

func (d *drains) observe(st *state.State, now time.Time) {
	for id, last := range d.latest {
		e := st.Entry(id)
		if !last.timed && (e == nil || e.Status != cked.Draining) {
			last.timed = true
			d.durations.WithLabelValues(string(id.Queue), string(resultOf(e))).Observe(max(0, now.Sub(last.start).Seconds()))
		}
		if e == nil || e.Status.Finished() {
			delete(d.latest, id)
		}
	}
	for _, e := range st.Entries {
		if e.Status != cked.Draining {
			continue
		}
		if last := d.latest[e.ID()]; last == nil || !last.start.Equal(e.AdmittedAt) {
			d.latest[e.ID()] = &drain{start: e.AdmittedAt}
		}
	}
}

// resultOf says how the drain of an entry that is no longer draining has ended.
func resultOf(e *cked.Entry) drainResult {
	switch {
	case e == nil, e.Status == cked.Cancelling, e.Status == cked.Cancelled:
		return cancelled
	case e.Status == cked.Queued:
		return requeued
	case e.Result == cked.AlreadyGone, e.Result == cked.Replaced:
		return nodeGone
	}
	return drained
}
