package strategy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

// Audit says which workloads would block, go down or lose data if each of some nodes were retired
// alone. It takes no notice of the entries that there are.
func Audit(s round.Snapshot, nodes []*corev1.Node, now time.Time) []drain.Harm {
	st := *s.State
	st.Entries, st.Progress, s.State = nil, nil, &st
	g, _ := suppose(s, nil, now)
	g.admission.StartForecast(true)
	forecaster := drain.NewForecaster(g.drainer, true)
	for i, node := range nodes {
		e := g.EntryOf(cked.NewEntry(int64(i), node, cked.FromRequest, cked.Event{At: now}))
		misfits := g.admission.ForecastCapacity(e).Blockers
		forecasts, _ := forecaster.Pods(e, false)
		for _, p := range forecasts {
			// Data has harms of its own, and a pod that is shutting down says nothing about its workload.
			blockers := slices.DeleteFunc(p.Blockers, func(b cked.Blocker) bool {
				return b.Reason == cked.ReasonEmptyDir || b.Reason == cked.ReasonLocalVolume || b.Reason == cked.ReasonTerminating
			})
			if i := slices.IndexFunc(misfits, func(b cked.Blocker) bool { return b.Object == p.Pod }); i >= 0 {
				blockers = append(blockers, misfits[i])
			}
			for _, b := range blockers {
				forecaster.Harms.AddBlocker(s.View, p.Live, b)
			}
		}
		forecaster.Outages([]*entry{e}, 1)
	}
	return forecaster.Harms.List()
}
