package strategy

import (
	"slices"
	"time"

	"github.com/cked/cked"
)

const (
	// keptWhole is how many finished entries keep their whole timeline.
	keptWhole = 1000
	// expireAtOnce bounds the writes of one decision.
	expireAtOnce = 100
)

// expire bounds the finished entries. Beyond the newest, one that no longer bears on a machine is
// deleted, and one that does is cut down to what it takes to know that machine again.
func (d *decision) expire() {
	surplus := len(d.State.Entries) - len(d.open) - keptWhole
	if surplus <= 0 || len(d.Entries) > 0 {
		return
	}
	for _, e := range d.State.Entries {
		if surplus == 0 || len(d.Entries)+len(d.Expired) == expireAtOnce {
			return
		}
		if !e.Status.Finished() {
			continue
		}
		surplus--
		switch {
		// The hourly budget and the mass guard count recent entries.
		case d.now.Sub(e.FinishedAt) < time.Hour:
		// A repair stays until it is deleted.
		case e.Queue == cked.Repairs && e.Status == cked.Done:
		case !e.Retired() && !d.stillCancels(e):
			d.Expired = append(d.Expired, e)
		case len(e.Timeline) > 2:
			short := e.Clone()
			short.Timeline = slices.Delete(short.Timeline, 1, len(short.Timeline)-1)
			d.Entries = append(d.Entries, short)
		}
	}
}

// stillCancels reports whether a cancelled decommission keeps its machine from getting another.
func (d *decision) stillCancels(e *cked.Entry) bool {
	node := d.View.Node(e.Node)
	return e.Queue == cked.Decommissions && e.Status == cked.Cancelled && !e.Forgotten && node != nil && e.Machine.Runs(node)
}
