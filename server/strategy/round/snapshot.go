// Package round holds what all parts of a decision share: the snapshot that they read, the outcome
// that each returns, and the one ledger that they may change.
package round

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
	// Requests are the NodeRequests, oldest first.
	Requests []live.NodeRequest
	// Scope is nil for a server.
	Scope *Scope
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

// FreshFor is how long a reading of an outside system is believed.
const FreshFor = 15 * time.Second

// Decision is what to do now, and when to look again.
type Decision struct {
	// Change is what to write to etcd. Its Progress holds what differs from the stored one.
	state.Change
	Tasks []work.Task
	// RequestWrites bring the NodeRequests up to date with the stored entries.
	RequestWrites []live.RequestWrite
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
