package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Notifications are the metrics of the outbox, summed over the receivers.
type Notifications struct {
	Sent, Failed, Dropped prometheus.Counter
	Waiting               prometheus.Gauge
}

func newNotifications(with promauto.Factory) *Notifications {
	total := with.NewCounterVec(prometheus.CounterOpts{
		Name: "cked_notifications_total", Help: "Notifications that were sent, tries that failed, and notifications dropped from a full backlog.",
	}, []string{"result"})
	return &Notifications{
		Sent: total.WithLabelValues("sent"), Failed: total.WithLabelValues("failed"), Dropped: total.WithLabelValues("dropped"),
		Waiting: with.NewGauge(prometheus.GaugeOpts{Name: "cked_notifications_waiting", Help: "Notifications that have yet to be delivered. It is 0 on a standby."}),
	}
}
