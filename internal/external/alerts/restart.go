package alerts

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/cked/cked/internal/model/reading"
)

// longestDoubt is the longest "for" that is waited out with no evidence that the alert fired.
// Alerts for incidents have short ones, and a guess should not hold drains up for hours.
const longestDoubt = 30 * time.Minute

// doubtRules reports the rules whose silence means nothing yet. A rule that fails counts as
// evaluated, since waiting would not mend it.
func (s *status) doubtRules() error {
	var unevaluated, early []string
	for _, r := range s.rules {
		switch {
		case r.Health == healthUnknown:
			unevaluated = append(unevaluated, r.Name)
		case s.warmUp > 0 && r.LastEvaluation.Before(s.loaded.Add(s.warmUp)):
			early = append(early, r.Name)
		}
	}
	return cmp.Or(doubt(reading.NotEvaluated, unevaluated), doubt(reading.NotScraped, early))
}

// doubtPending reports the alerts that have been pending ever since Prometheus started, unless its
// own record shows that they were no more than pending before. It needs no memory, so it serves a
// new leader and ckecli too.
func (s *status) doubtPending(ctx context.Context, c *client) error {
	suspects := slices.DeleteFunc(slices.Clone(s.alerts), func(a alert) bool { return !s.pendingSinceStart(a) })
	if len(suspects) == 0 {
		return nil
	}
	before, err := c.statesBefore(ctx, s.started)
	if err != nil {
		return err
	}
	var again, unknown []string
	for _, a := range suspects {
		state, recorded := before[a.Labels.fingerprint()]
		switch {
		case state == stateFiring:
			again = append(again, a.name())
		case !recorded && slices.ContainsFunc(s.rules, func(r rule) bool { return r.mayRaise(a) && r.For.duration() <= longestDoubt }):
			unknown = append(unknown, a.name())
		}
	}
	return cmp.Or(doubt(reading.PendingAgain, again), doubt(reading.PendingSinceStart, unknown))
}

// pendingSinceStart says whether an alert became pending as early after the start as it could.
func (s *status) pendingSinceStart(a alert) bool {
	if a.State != statePending || s.started.IsZero() {
		return false
	}
	return slices.ContainsFunc(s.rules, func(r rule) bool {
		// Prometheus gives the time of loading in whole seconds.
		return r.mayRaise(a) && a.ActiveAt.Before(s.loaded.Add(time.Second+s.warmUp+2*r.interval))
	})
}

// mayRaise says whether an alert can stem from the rule. Several rules may share a name.
func (r rule) mayRaise(a alert) bool {
	for name := range r.Labels {
		if value, fixed := r.fixedLabel(name); fixed && a.Labels[name] != value {
			return false
		}
	}
	return a.Labels[model.AlertNameLabel] == model.LabelValue(r.Name)
}
