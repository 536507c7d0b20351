package strategy

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

// Forecast is what would become of one node.
type Forecast struct {
	Node string `json:"node"`
	// Wave counts from 1: a node starts as those of the wave before it finish. It is 0 for one
	// that cannot start until someone acts.
	Wave int                 `json:"wave"`
	Pods []drain.PodForecast `json:"pods"`
	// Claims are those whose data would stay on the machine.
	Claims []string `json:"claims_left"`
	// Data is all that would be lost, those claims included.
	Data     []pods.Data    `json:"data"`
	Blockers []cked.Blocker `json:"blockers"`
	// Unplaced are the pods of a dead node that fit nowhere else. They do not keep it from going.
	Unplaced []string `json:"unplaced,omitempty"`
}

// Plan asks the gates and the pod rules about entries, without waiting for their turn. Each
// entry is a new one, or stands in for the stored one of its ID. The result is in the order in
// which the nodes would go.
func Plan(s round.Snapshot, entries []*cked.Entry, now time.Time) []Forecast {
	g, planned := suppose(s, entries, now)
	g.admission.StartForecast()
	forecasts := make(map[*entry]*Forecast, len(planned))
	var starting []*entry
	for _, e := range planned {
		f := &Forecast{Node: e.Node, Pods: []drain.PodForecast{}, Claims: []string{}, Data: []pods.Data{}}
		forecasts[e] = f
		if e.Bound() {
			if starts := forecastAdmission(g, e); starts {
				starting = append(starting, e)
			}
			f.Data, f.Unplaced = append(f.Data, g.drainer.Data(e)...), g.admission.Unplaced(e)
			f.Pods, f.Claims = forecastDrain(g, e), append(f.Claims, g.drainer.Removal(e).Claims...)
		}
		f.Blockers = g.Blockers(e)
	}
	var plan []Forecast
	for i, wave := range g.admission.Waves(starting) {
		for _, e := range wave {
			forecasts[e].Wave = i + 1
			plan = append(plan, *forecasts[e])
		}
	}
	for _, e := range planned {
		if forecasts[e].Wave == 0 {
			plan = append(plan, *forecasts[e])
		}
	}
	return plan
}

// PodsLeft says what becomes of each pod that is still on an open entry's node.
func PodsLeft(s round.Snapshot, open *cked.Entry, now time.Time) []drain.PodForecast {
	g, planned := suppose(s, []*cked.Entry{open}, now)
	if !planned[0].Bound() {
		return nil
	}
	return forecastDrain(g, planned[0])
}

// suppose starts a round on a state that has these open entries in it.
func suppose(s round.Snapshot, entries []*cked.Entry, now time.Time) (*engine, []*entry) {
	st := *s.State
	st.Entries = slices.Clone(st.Entries)
	supposed := make(map[*cked.Entry]bool, len(entries))
	for _, e := range entries {
		supposed[e] = true
		if i, found := st.Find(e.ID()); found {
			st.Entries[i] = e
		} else {
			st.Entries = slices.Insert(st.Entries, i, e)
		}
	}
	s.State, s.Memory = &st, work.NewMemory()
	g := newEngine(s, nil, now)
	for _, e := range g.Open {
		e.Planned = supposed[e.Entry]
	}
	return g, slices.DeleteFunc(slices.Clone(g.Open), func(e *entry) bool { return !e.Planned })
}

// forecastAdmission gathers what would keep an entry queued, and reports whether all of that passes by itself.
func forecastAdmission(g *engine, e *entry) bool {
	if e.Attempt != nil {
		g.Apply(e, guardData(g, e))
		return true
	}
	if e.Status == cked.Held {
		g.Apply(e, hold(g, e))
	}
	out := awaitOwner(g, e).And(g.admission.Forecast(e))
	g.Apply(e, out)
	return !out.NeedsAction()
}

func forecastDrain(g *engine, e *entry) []drain.PodForecast {
	forecasts, out := g.drainer.Forecast(e, e.Policy.Fences && len(g.steps(e, cked.Fence)) > 0)
	g.Apply(e, out)
	return forecasts
}
