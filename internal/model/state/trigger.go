package state

import (
	"time"

	"github.com/cked/cked"
)

// Causes is what the triggers remember of one node, by their names.
type Causes map[string]Cause

// Cause is what one trigger remembers of one node. It outlasts the leader, and the entries that it led to.
type Cause struct {
	// Sign is what the Node shows, and Machine what stood behind it. Both are empty once it has cleared.
	Sign    string       `json:"sign,omitempty"`
	Machine cked.Machine `json:"machine,omitzero"`
	// Since is when the server saw it appear, or clear.
	Since time.Time `json:"since,omitzero"`
	// Fired says that it has had its entry, and must clear before it gets another.
	Fired bool `json:"fired,omitempty"`
	// Flaps counts the times that it has cleared since it was last steady.
	Flaps int `json:"flaps,omitempty"`
	// Counted holds, by their IDs, when the entries that count against the daily limit started.
	Counted map[string]time.Time `json:"counted,omitempty"`
}

// Present reports whether the cause has appeared, and has not cleared since.
func (c *Cause) Present() bool { return c.Sign != "" }
