package state

import (
	"encoding/json"
	"time"

	"github.com/cked/cked"
)

// Outbox is what has been notified, and what has yet to be delivered. It is one value, so that no
// event is noted as told unless it has also been queued. No decision reads it.
type Outbox struct {
	// Cursors say whose end has yet to be told.
	Cursors map[cked.Queue]Cursor `json:"cursors"`
	// Told holds the troubles that have been told, and when each cleared. That is zero while it stands.
	Told map[string]time.Time `json:"told,omitempty"`
	// Backlogs are in the order of the receivers.
	Backlogs []Backlog `json:"backlogs"`
}

// Cursor covers the entries of a queue that were open when last seen, and all from Next on.
type Cursor struct {
	Next int64   `json:"next"`
	Open []int64 `json:"open,omitempty"`
}

// Backlog is what waits for one receiver, oldest first.
type Backlog struct {
	// Receiver is a digest of its URL, file or command.
	Receiver string   `json:"receiver"`
	Letters  []Letter `json:"letters,omitempty"`
}

// Letter is a notification as it is sent.
type Letter struct {
	ID    string           `json:"id"`
	Event cked.NotifyEvent `json:"event"`
	Body  json.RawMessage  `json:"body"`
}
