package cked

import (
	"slices"
	"time"
)

// Event is a line of an entry's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Kind EventKind `json:"kind"`
	// By is the user@host who acted, as they stated it. It is empty for the server.
	By      string   `json:"by,omitempty"`
	Message string   `json:"message,omitempty"`
	Pods    []string `json:"pods,omitempty"`
}

// EventKind says what an Event reports.
type EventKind string

// The kinds of Event.
const (
	EventRequested  EventKind = "requested"
	EventHeld       EventKind = "held"
	EventApproved   EventKind = "approved"
	EventWaived     EventKind = "waived"
	EventAdmitted   EventKind = "admitted"
	EventMoved      EventKind = "moved"
	EventStep       EventKind = "step"
	EventStalled    EventKind = "stalled"
	EventRequeued   EventKind = "requeued"
	EventPoweredOff EventKind = "powered-off"
	EventRevived    EventKind = "revived"
	EventRestarted  EventKind = "restarted"
	EventRemoving   EventKind = "removing"
	EventDone       EventKind = "done"
	EventCancelling EventKind = "cancelling"
	EventCancelled  EventKind = "cancelled"
	EventForgotten  EventKind = "forgotten"
)

// maxTimeline keeps an entry that is retried for months within one etcd request.
const maxTimeline = 300

// Note adds an event to the timeline. A full timeline drops the server's oldest event but the
// first; what people did is always kept.
func (e *Entry) Note(event Event) {
	event.At = event.At.UTC()
	if len(e.Timeline) >= maxTimeline {
		if i := slices.IndexFunc(e.Timeline[1:], func(old Event) bool { return old.By == "" }); i >= 0 {
			e.Timeline = slices.Delete(e.Timeline, i+1, i+2)
		}
	}
	e.Timeline = append(e.Timeline, event)
}
