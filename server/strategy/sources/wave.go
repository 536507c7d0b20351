package sources

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/rollout"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/round"
)

// advanceWave takes a running rollout to its next wave, once this one has passed and soaked.
func advanceWave(r *round.Round, ro *cked.Rollout, progress *rollout.Progress) round.Outcome {
	soFar := progress.Nodes[:ro.WaveEnds[ro.Wave]]
	has := func(standings ...rollout.Standing) bool {
		return slices.ContainsFunc(soFar, func(n rollout.Node) bool { return slices.Contains(standings, n.Standing) })
	}
	switch {
	case has(rollout.Waiting, rollout.UnderWay):
		ro.SoakingSince, ro.SoakWaitsOn = time.Time{}, ""
	case len(soFar) == len(ro.Nodes):
		for _, n := range progress.Nodes {
			// Its entries expire in time, and a Node that was gone may come back.
			if _, noted := ro.Skipped[n.Name]; n.Standing == rollout.Skipped && !noted {
				ro.Skip(n.Name, r.Event("", n.Why))
			}
		}
		ro.SetStatus(cked.RolloutDone, r.Event("", ""))
	// A canary on which nothing was done proves nothing, so the next node takes its place.
	case !has(rollout.Passed):
		ro.WaveEnds[ro.Wave]++
		ro.WaveEnds = slices.Compact(ro.WaveEnds)
	default:
		return soak(r, ro, soFar)
	}
	return round.Proceed()
}

// soak waits until a wave has worked for long enough with the alert gate open. Any trouble begins it again.
func soak(r *round.Round, ro *cked.Rollout, soFar []rollout.Node) round.Outcome {
	alerts := admission.AlertGate(r)
	out, trouble := round.Outcome{Wake: alerts.Wake, Watch: alerts.Watch}, ""
	if alerts.Stop && !ro.Template.Allows(cked.ReasonAlert) {
		// A new leader has yet to read them, which is no sign of trouble.
		if r.Alerts.At.IsZero() || !r.Now.Before(r.Alerts.At.Add(round.FreshFor)) {
			return out
		}
		trouble = "the alert gate is closed: " + alerts.Blockers[0].Message
	}
	for _, n := range soFar {
		node := r.View.Node(n.Name)
		if n.Wave == ro.Wave+1 && n.Standing == rollout.Passed && r.EntryOf(n.Entry).Policy.Returns && (node == nil || !live.Working(node)) {
			trouble = fmt.Sprintf("%s has stopped working; mend it, or leave it out with `ckecli rollout resume %s --skip %s`", n.Name, ro.Name, n.Name)
		}
	}
	if trouble != "" && ro.SoakWaitsOn == "" {
		ro.Note(r.Event(cked.EventStalled, trouble))
	}
	ro.SoakWaitsOn = trouble
	if trouble != "" {
		ro.SoakingSince = time.Time{}
		return out
	}
	ro.SoakingSince = cmp.Or(ro.SoakingSince, r.Now.UTC())
	if end := ro.SoakingSince.Add(ro.Soak.Duration); r.Now.Before(end) {
		return out.WakeAt(end)
	}
	ro.Wave++
	ro.SoakingSince = time.Time{}
	ro.Note(r.Event(cked.EventWave, fmt.Sprintf("wave %d of %d has started", ro.Wave+1, len(ro.WaveEnds))))
	return out
}
