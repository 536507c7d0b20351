package sources

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/round"
)

const (
	// keptWhole is how many finished entries keep their whole timeline.
	keptWhole = 1000
	// keptRollouts is how many finished rollouts are kept, each with its entries.
	keptRollouts = 10
	// expireAtOnce bounds the writes of one decision.
	expireAtOnce = 100
)

// Expire bounds the finished entries. Beyond the newest, one that no longer bears on a machine is
// deleted, and one that does is cut down to what it takes to know that machine again.
func Expire(r *round.Round) {
	change := r.Change()
	finished := slices.DeleteFunc(slices.Clone(r.State.Rollouts), func(ro *cked.Rollout) bool { return !ro.Status.Finished() })
	change.ExpiredRollouts = finished[:max(len(finished)-keptRollouts, 0)]
	surplus := len(r.State.Entries) - len(r.Open) - keptWhole
	if surplus <= 0 || len(change.Entries) > 0 {
		return
	}
	for _, e := range r.State.Entries {
		if surplus == 0 || len(change.Entries)+len(change.Expired) == expireAtOnce {
			return
		}
		if !e.Status.Finished() {
			continue
		}
		surplus--
		switch {
		// The hourly budget and the mass guard count recent entries.
		case r.Now.Sub(e.FinishedAt) < time.Hour:
		// A repair stays until it is deleted.
		case e.Repair != nil && e.Status == cked.Done:
		case !e.Retired() && (e.Rollout == nil || r.State.Rollout(e.Rollout.Name) == nil) && !stillCancels(r, e) && !guardsName(e):
			change.Expired = append(change.Expired, e)
		// A rollout under way reads its nodes' timelines.
		case e.Rollout != nil && r.State.Rollout(e.Rollout.Name) != nil && !r.State.Rollout(e.Rollout.Name).Status.Finished():
		case len(e.Timeline) > 2:
			short := e.Clone()
			short.Timeline = slices.Delete(short.Timeline, 1, len(short.Timeline)-1)
			r.Store(short)
		}
	}
}

// stillCancels reports whether a cancelled decommission keeps its machine from getting another.
func stillCancels(r *round.Round, e *cked.Entry) bool {
	node := r.View.Node(e.Node)
	return cancelStands(e) && node != nil && e.Machine.Runs(node)
}

// guardsName reports whether an entry is what holds a decommission that is put back under its NodeRequest's name.
func guardsName(e *cked.Entry) bool { return e.Queue == cked.Decommissions && len(e.Requests) > 0 }
