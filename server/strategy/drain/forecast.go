package drain

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// PodForecast is what would become of one pod.
type PodForecast struct {
	Pod    string      `json:"pod"`
	Action pods.Action `json:"action"`
	// Surge says that its replacement is started before it is evicted.
	Surge bool   `json:"surge,omitempty"`
	Why   string `json:"why,omitempty"`
	// EmptyDirs are the volumes whose data would be lost.
	EmptyDirs []string `json:"empty_dirs,omitempty"`
}

// Data returns all the data that is lost with an entry's pods, or with its node.
func (d *Drainer) Data(e *round.Entry) []pods.Data { return d.dataOn(e).all }

// Forecast says what becomes of each pod, in the order of the drain. The outcome has the blockers.
// fenced says that a dead node would be fenced with nobody's help.
func (d *Drainer) Forecast(e *round.Entry, fenced bool) (forecasts []PodForecast, out round.Outcome) {
	var verdicts []*podVerdict
	for _, v := range d.verdicts(e) {
		verdicts = append(verdicts, d.judgeReturn(e, &v))
	}
	slices.SortStableFunc(verdicts, func(a, b *podVerdict) int { return a.rank.Compare(b.rank) })
	forecasts = make([]PodForecast, len(verdicts))
	for i, v := range verdicts {
		f := &forecasts[i]
		*f = PodForecast{Pod: v.pod.String(), Action: v.Action, Why: v.Why}
		if v.Action == pods.Leave {
			continue
		}
		for _, data := range d.Data(e) {
			if data.Source == live.EmptyDir && data.ID.Owner == v.pod.UID {
				f.EmptyDirs = append(f.EmptyDirs, data.Volume)
			}
		}
		if unreachable := Unreachable(e); unreachable.Stop {
			unreachable.Blockers[0].NeedsAction = !fenced
			out.Add(&unreachable)
		}
		switch {
		case e.PoweredOff != nil:
			f.Action, f.Why = pods.Wait, "the machine is off, so Kubernetes deletes it"
		case v.Action == pods.Evict:
			out.Add(new(d.forecastMove(e, v.pod, f)))
		default:
			out.Blockers = append(out.Blockers, podBlocker(e, v))
		}
	}
	return forecasts, out
}

func (f *PodForecast) add(clause string) {
	if f.Why != "" {
		f.Why += "; "
	}
	f.Why += clause
}

func (d *Drainer) forecastMove(e *round.Entry, pod *live.Pod, f *PodForecast) (out round.Outcome) {
	next := d.nextMove(e, pod)
	f.Surge = next.surges
	if f.Surge {
		f.add("its replacement is started first")
	} else if next.noSurge != nil {
		f.add("it is not surged, as " + next.noSurge.Error())
	}
	// A wait for a replacement is shown only if something is in its way already.
	for _, b := range next.wait.Blockers {
		if b.Reason == cked.ReasonSurge || b.Reason == cked.ReasonRecovery {
			out.Blockers = append(out.Blockers, b)
		}
	}
	switch eviction := d.eviction(pod); {
	case eviction.Budget != nil:
		f.add("PodDisruptionBudget " + eviction.Budget.String() + " has room")
	case next.Method == work.Delete:
		f.add("it is deleted, as its namespace is not protected")
	case !eviction.wait.Stop:
		f.add("no PodDisruptionBudget is in the way")
	// The replacement of a surged pod makes the room that it needs.
	case !f.Surge || len(d.BudgetsOf(pod)) > 1 || !pods.OpensBySurge(d.BudgetsOf(pod)[0]):
		f.add("it waits on " + string(eviction.wait.Blockers[0].Reason) + " " + eviction.wait.Blockers[0].Object)
		return out.And(eviction.wait)
	}
	return out
}
