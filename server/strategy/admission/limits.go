package admission

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// Paused is closed while the entry's queue is disabled, or a stored value is unreadable.
func Paused(c *Controller, e *round.Entry) round.Outcome { return c.Paused(e.Queue) }

// Backoff is closed for a while after an attempt that got nowhere.
func Backoff(c *Controller, e *round.Entry) round.Outcome {
	if !c.Now.Before(e.RetryAt) {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonBudget, "back-off", "its last attempt got nowhere, so it gave up its slot; it is not tried again before %s", round.Clock(e.RetryAt)).WakeAt(e.RetryAt)
}

// NotBefore is closed until the time for which the entry was scheduled.
func NotBefore(c *Controller, e *round.Entry) round.Outcome {
	if !c.Now.Before(e.NotBefore) {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonWindow, "not-before", "it is scheduled for %s", round.Clock(e.NotBefore)).WakeAt(e.NotBefore)
}

// RolloutWave is closed until the wave of an entry's node has started, and while its rollout is stopped.
func RolloutWave(c *Controller, e *round.Entry) round.Outcome {
	if e.Rollout == nil || e.RetriedByHand() {
		return round.Proceed()
	}
	switch ro := c.State.Rollout(e.Rollout.Name); {
	case ro == nil:
		return round.Stuck(cked.ReasonRollout, e.Rollout.Name, "its rollout is gone or unreadable; %s drops the entry", e.CancelCommand())
	case ro.Status != cked.RolloutRunning:
		return round.Wait(cked.ReasonRollout, ro.Name, "the rollout is %s; see %s", ro.Status, round.Command("ckecli rollout status "+ro.Name))
	case !ro.Released(e.Rollout.Position):
		return round.Wait(cked.ReasonRollout, ro.Name, "it is in wave %d, which has not started", ro.WaveOf(e.Rollout.Position)+1)
	}
	return round.Proceed()
}

// MaxConcurrent limits the nodes that are out at once, whatever their queues.
func MaxConcurrent(c *Controller, e *round.Entry) round.Outcome {
	limit, foreign := c.Settings.MaxConcurrent, c.foreignWorkBeside(e)
	slots := limit.Of(max(c.census().total, 1))
	switch own := slices.IndexFunc(foreign, func(w foreignWork) bool { return w.node == e.Node }); {
	case c.Down(e):
	case own >= 0:
		return round.Wait(cked.ReasonBudget, e.Node, "another tool is working on this node, which has %s; it waits until that is gone", foreign[own].sign)
	case c.slots.used >= slots:
		return round.Wait(cked.ReasonBudget, "max_concurrent", "max_concurrent is %s, and every slot is taken; it waits until another node finishes", limit)
	case c.slots.used+len(foreign) >= slots:
		return round.Wait(cked.ReasonBudget, "max_concurrent", "max_concurrent is %s, and every slot is taken, counting %s that other tools have out: %s has %s; it waits until a node finishes",
			limit, phrase.Count(len(foreign), "node"), foreign[0].node, foreign[0].sign)
	}
	return round.Proceed()
}

// MaxPerZone limits the nodes of one zone that are out at once.
func MaxPerZone(c *Controller, e *round.Entry) round.Outcome {
	limit, zone := c.Settings.MaxPerZone, c.zone(e.Live)
	if limit == nil || c.Down(e) || c.slots.usedInZone[zone] < limit.Of(max(c.census().zoneSizes[zone], 1)) {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonBudget, "max_per_zone", "max_per_zone is %s, and every slot in zone %q is taken; it waits until a node there finishes", limit, zone)
}

// MaxPerHour limits how many entries start in an hour.
func MaxPerHour(c *Controller, _ *round.Entry) round.Outcome {
	limit := c.Settings.MaxPerHour
	if limit == nil {
		return round.Proceed()
	}
	excess := len(c.slots.admissions) - max(limit.Of(c.census().total), 1)
	if excess < 0 {
		return round.Proceed()
	}
	opens := c.slots.admissions[excess].Add(time.Hour)
	return round.Wait(cked.ReasonBudget, "max_per_hour", "max_per_hour is %s, and that many have started in the last hour; it waits until %s", limit, round.Clock(opens)).WakeAt(opens)
}

// QueueConcurrency holds a queue to a limit of its own, if it has one.
func QueueConcurrency(c *Controller, e *round.Entry) round.Outcome {
	if e.Policy.Concurrency == nil {
		return round.Proceed()
	}
	limit, setting := e.Policy.Concurrency(c.State.Cluster)
	most := 1
	if limit != nil {
		most = *limit
	}
	if c.slots.admitted[e.Queue] < most {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonBudget, setting, "%s is %d, and every slot is taken; it waits until another node finishes", setting, most)
}

// window is whether any window is open, which is worked out once for all candidates.
type window struct {
	open bool
	// opens is when the next one does, and changes when any opens or closes.
	opens, changes time.Time
}

// Window is closed outside the maintenance windows, if there are any.
func Window(c *Controller, _ *round.Entry) round.Outcome {
	if c.window == nil {
		c.window = windowAt(c.Settings.Windows, c.Now)
	}
	if c.window.open {
		return c.WakeAt(c.window.changes)
	}
	return round.Wait(cked.ReasonWindow, "decommission.windows", "no window is open; the next opens at %s", round.Clock(c.window.opens)).WakeAt(c.window.changes)
}

func windowAt(windows []cked.Window, now time.Time) *window {
	all := &window{open: len(windows) == 0}
	for _, w := range windows {
		open, change := w.At(now)
		all.open = all.open || open
		if all.changes.IsZero() || change.After(now) && change.Before(all.changes) {
			all.changes = change
		}
		if !open && (all.opens.IsZero() || change.Before(all.opens)) {
			all.opens = change
		}
	}
	return all
}
