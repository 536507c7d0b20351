package dashboard

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/rollout"
)

// maxWaves is how many waves of a rollout are shown, around the current one.
const maxWaves = 8

// rolloutView is a Rollout with how its nodes have fared.
type rolloutView struct {
	*cked.Rollout
	Waves []wave
	Tally tally
	// WaitsOn is what holds it up as a whole, and Remedy what gets it going if it has failed.
	WaitsOn, Remedy string
	Failures        []rollout.Node
}

type wave struct {
	tally
	// Number counts from 1.
	Number  int
	Current bool
}

type tally struct{ rollout.Counts }

// Spans returns the parts of a bar that are filled.
func (t tally) Spans() (spans []span) {
	x := 0.0
	for _, part := range []legendItem{{done, t.Done}, {past, t.Skipped}, {failed, t.Failed}, {draining, t.UnderWay}} {
		if part.Count > 0 {
			width := 100 * float64(part.Count) / float64(t.Total)
			spans, x = append(spans, span{part.Look, x, width}), x+width
		}
	}
	return spans
}

// rolloutsOf returns those that are open, and then those that have ended within a day. Each part is newest first.
func rolloutsOf(s snapshot) []*rolloutView {
	var open, ended []*rolloutView
	for _, r := range slices.Backward(s.state.Rollouts) {
		if !r.Status.Finished() {
			open = append(open, rolloutViewOf(r, s))
		} else if s.now.Sub(r.FinishedAt) < 24*time.Hour {
			ended = append(ended, rolloutViewOf(r, s))
		}
	}
	return append(open, ended...)
}

func rolloutViewOf(r *cked.Rollout, s snapshot) *rolloutView {
	progress := rollout.Assess(r, s.state, nil, s.now)
	v := &rolloutView{Rollout: r, Waves: make([]wave, len(r.WaveEnds)), WaitsOn: progress.WaitsOn(r, s.state, clock)}
	for i := range v.Waves {
		v.Waves[i] = wave{Number: i + 1, Current: i == r.Wave && !r.Status.Finished()}
	}
	for _, n := range progress.Nodes {
		v.Tally.Add(n.Standing)
		v.Waves[n.Wave-1].Add(n.Standing)
		if n.Standing == rollout.Failed && len(v.Failures) < fewTallRows {
			v.Failures = append(v.Failures, n)
		}
	}
	if r.Status == cked.RolloutFailed {
		v.Remedy = progress.Remedy(r)
	}
	first := max(min(r.Wave-maxWaves/2, len(v.Waves)-maxWaves), 0)
	v.Waves = v.Waves[first:min(first+maxWaves, len(v.Waves))]
	return v
}

// Request is what was asked for. Its batch is left out, as that only repeats the rollout's name.
func (v *rolloutView) Request() *cked.Entry {
	request := *v.Template
	request.Batch = ""
	return &request
}

// WaveNumber is that of the current one.
func (v *rolloutView) WaveNumber() int { return v.Wave + 1 }

func (v *rolloutView) Look() look {
	switch v.Status {
	case cked.RolloutFailed:
		return failed
	case cked.RolloutRunning:
		return draining
	case cked.RolloutPaused:
		return held
	case cked.RolloutDone:
		return done
	default:
		return past
	}
}

// matches reports whether the filter finds the rollout's name, or one of its nodes.
func (v *rolloutView) matches(q query, shown func(node string) bool) bool {
	return q.Look == "" && containsAll(q.words(), v.Name) || slices.ContainsFunc(v.Nodes, func(n cked.RolloutNode) bool { return shown(n.Name) })
}
