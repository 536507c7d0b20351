package state

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
)

// Inventory names something that the leader asks about machines, at intervals.
type Inventory string

// The inventories. Sabakan and AutoRepair are two searches of one sabakan.
const (
	Sabakan    Inventory = "sabakan"
	AutoRepair Inventory = "auto-repair"
	Provider   Inventory = "provider"
)

// Poll is how asking an inventory has gone.
type Poll struct {
	// LastSuccess is when the last question that got a good reply was sent.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Skipped says what of that reply could not be used.
	Skipped []string `json:"skipped,omitempty"`
	// Search is the Revision of the search that it answered.
	Search int64 `json:"search_revision,omitempty"`

	// LastError and LastFailure stay after a later success.
	LastError   string    `json:"last_error,omitempty"`
	LastFailure time.Time `json:"last_failure,omitzero"`
}

// Failing reports whether the last question got no good reply.
func (p Poll) Failing() bool { return p.LastFailure.After(p.LastSuccess) }

// SabakanState holds the settings that `ckecli sabakan` and `ckecli auto-repair` store, and the
// machines that `cluster` was last generated from.
type SabakanState struct {
	// URL and Template are unset if they are absent or unreadable.
	URL      cked.URL
	Template *cked.Cluster
	// Membership finds the machines of the cluster, and Repairs those to repair.
	Membership, Repairs Search
	// WritesCluster says that the integration is set up and not disabled. It holds even while a
	// setting is unreadable, so that the node list does not take over by accident.
	WritesCluster bool
	// Machines are ordered by serial.
	Machines []inventory.Machine
}

// Search is a standing question to sabakan.
type Search struct {
	Disabled  bool
	Variables inventory.Variables
	// Revision is that of the last change to what is asked, or where.
	Revision int64
}

// Search returns the question that Sabakan or AutoRepair stands for.
func (s *SabakanState) Search(inventory Inventory) *Search {
	if inventory == AutoRepair {
		return &s.Repairs
	}
	return &s.Membership
}

// Finding is the outcome of one poll. The fields after Poll are those of its inventory; nil leaves
// the stored ones as they are.
type Finding struct {
	Inventory Inventory
	Poll      Poll
	Generated *inventory.Generation
	Instances map[string]inventory.Instance
}
