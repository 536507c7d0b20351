// Package strategy decides what the server does next. It is pure: it has no clock, client or
// logger, and gives the same answer to the same snapshot at the same time.
//
// It serves the server and ckecli, and takes their internal types. It is not a stable interface.
package strategy

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
)

// Snapshot is all that a decision reads.
type Snapshot struct {
	State  *state.State
	View   *live.View
	Memory *work.Memory
	// Memo, if set, is carried from one decision to the next to save work.
	Memo *Memo
	// Steps are those that the program added. A point's hook runs before them.
	Steps map[cked.HookPoint][]cked.Step
	// StateNode names the Node that holds the only copy of the state, if someone has said which.
	// Otherwise that Node is looked for by StateHost.
	StateNode string
	StateHost state.Host

	// Alerts holds the names of the matching alerts that fire.
	Alerts reading.Of[[]string]
	// Members holds those of the cluster's own etcd. It is nil if that is not configured.
	Members *reading.Of[[]cked.Member]
	// Verdicts holds the provider's last reply to this leader, and Ailing sabakan's to auto-repair.
	Verdicts reading.Of[inventory.Verdicts]
	Ailing   reading.Of[[]inventory.Machine]
}

// Decision is what to do now, and when to look again.
type Decision struct {
	// Change is what to write to etcd. Its Progress holds what differs from the stored one.
	state.Change
	Tasks []work.Task
	// Interrupt are lanes whose task is no longer wanted.
	Interrupt []work.Lane
	Phase     state.Phase

	// Wake is when time alone will change the answer, or zero.
	Wake  time.Time
	Focus live.Focus
	// Patient says that changes outside the focus may change the answer too, with less urgency.
	Patient bool
	// WantsAlerts and WantsMembers ask for those readings to be kept fresh.
	WantsAlerts, WantsMembers bool
}

// DecideOps compares the declared cluster and the open entries with the live cluster.
func DecideOps(s Snapshot, now time.Time) *Decision {
	d := newDecision(s, now)
	d.noticeOutage()
	d.followSources()
	for _, e := range d.open {
		d.advance(e)
	}
	d.admit()
	d.restoreSurged()
	d.tendNodes()
	d.writeBack()
	d.expire()
	return d.summarize()
}

// advance takes the next step of an entry's life.
func (d *decision) advance(e *entry) {
	switch {
	case e.decided:
	case d.guardRestored(e):
	case e.Status == cked.Cancelling:
		d.cancel(e)
	case e.Queue != cked.Decommissions:
		d.maintain(e)
	case e.Result != "":
		d.conclude(e)
	case !e.Machine.Is(e.node):
		d.lose(e)
	case d.followAddress(e):
	case d.voidProof(e):
	case e.Status == cked.Held:
		d.hold(e)
	case e.Status == cked.Queued:
		d.queue(e)
	default:
		d.retire(e)
	}
}

// retire takes an admitted node out. Each rung reports whether the entry has to stop at it.
func (d *decision) retire(e *entry) {
	switch {
	case d.watchClock(e):
	case d.keepSlot(e):
	case d.secure(e):
	case d.paused(e):
	case d.spareState(e):
	case d.honourOptOut(e):
	case d.runSteps(e, cked.PreDrain):
	case d.guardData(e):
	case d.recheckCapacity(e):
	case d.fence(e):
	case d.drain(e):
	case d.awaitVolumes(e):
	case d.reportDrained(e):
	case d.stepsPending(e, cked.PostDrain) && d.keepControlPlane(e):
	case d.runSteps(e, cked.PostDrain):
	case d.settle(e):
	case d.keepControlPlane(e):
	case e.KeepNode:
		d.keepNode(e)
	case d.removeMember(e):
	default:
		d.removeNode(e)
	}
}
