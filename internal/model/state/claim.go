package state

import (
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// Claim is what a state remembers of its claim on the cluster.
type Claim struct {
	// Generation tells this copy of the state from an earlier or a later one.
	Generation int64 `json:"generation,omitempty"`
	// Imported says that the state came from a backup, and has yet to draw a generation of its own.
	Imported bool `json:"imported,omitempty"`
	// Displaced is the state whose claim this one was last told to take.
	Displaced cked.StateID `json:"displaced,omitempty"`
}

// Holder is what the Lease kube-system/cked says.
type Holder struct {
	State      cked.StateID
	Generation int64
	// Server is the host that renewed the Lease last.
	Server    string
	RenewedAt time.Time
	// Uninstalling says that `ckecli uninstall` has begun, and that the holder must stop.
	Uninstalling bool
	// Version is the resourceVersion of the Lease.
	Version string
}

func (h *Holder) String() string {
	return phrase.Clip(fmt.Sprintf("the cked server on %s (state %s)", h.Server, h.State))
}
