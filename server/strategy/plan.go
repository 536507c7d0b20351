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
	// Fits says that each of its pods has a place on another node, as far as that is checked.
	Fits bool `json:"-"`
	// Returns says that the node goes back into service.
	Returns bool `json:"-"`
}

// Plan asks the gates and the pod rules about entries, without waiting for their turn. Each
// entry is a new one, or stands in for the stored one of its ID. The result is in the order in
// which the nodes would go. The harms are those of all the nodes together.
func Plan(s round.Snapshot, entries []*cked.Entry, now time.Time) ([]Forecast, []drain.Harm) {
	g, planned := suppose(s, entries, now)
	// A node that returns waits for the room that the ones before it have taken.
	alone := !slices.ContainsFunc(planned, func(e *entry) bool { return !e.Policy.Returns })
	g.admission.StartForecast(alone)
	forecaster := drain.NewForecaster(g.drainer, alone)
	forecasts := make(map[*entry]*Forecast, len(planned))
	var bound, starting []*entry
	for _, e := range planned {
		f := &Forecast{Node: e.Node, Pods: []drain.PodForecast{}, Claims: []string{}, Data: []pods.Data{}, Fits: true, Returns: e.Policy.Returns}
		forecasts[e] = f
		if e.Bound() {
			bound = append(bound, e)
			if starts := forecastAdmission(g, e); starts {
				starting = append(starting, e)
			}
			f.Data, f.Unplaced = append(f.Data, g.drainer.Pods.Data(e)...), g.admission.Unplaced(e)
			f.Pods = forecastDrain(g, forecaster, e)
			f.Fits = g.admission.Fits(e) && len(f.Unplaced)+len(g.drainer.StrandedPods(e)) == 0
			if g.LosesDisk(e) {
				f.Claims = append(f.Claims, g.drainer.Removal(e).Claims...)
			}
		}
		f.Blockers = g.Blockers(e)
	}
	var plan []Forecast
	widest := 1
	for i, wave := range g.admission.Waves(starting) {
		widest = max(widest, len(wave))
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
	forecaster.Outages(bound, widest)
	return plan, forecaster.Harms.List()
}

// PodsLeft says what becomes of each pod that is still on an open entry's node.
func PodsLeft(s round.Snapshot, open *cked.Entry, now time.Time) []drain.PodForecast {
	g, planned := suppose(s, []*cked.Entry{open}, now)
	if !planned[0].Bound() {
		return nil
	}
	return forecastDrain(g, drain.NewForecaster(g.drainer, false), planned[0])
}

// suppose starts a round on a state that has these open entries in it.
func suppose(s round.Snapshot, entries []*cked.Entry, now time.Time) (*engine, []*entry) {
	stored, st := s.State, *s.State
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
		_, found := stored.Find(e.ID())
		e.Planned, e.Proposed = supposed[e.Entry], !found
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
	out := awaitOwner(g, e).And(g.admission.Forecast(e).And(g.Unable(e)))
	g.Apply(e, out)
	return !out.NeedsAction()
}

func forecastDrain(g *engine, forecaster *drain.Forecaster, e *entry) []drain.PodForecast {
	forecasts, out := forecaster.Pods(e, e.Policy.Fences && len(g.steps(e, cked.Fence)) > 0)
	g.Apply(e, out)
	return forecasts
}
