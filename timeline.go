package cked

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Event is a line of an entry's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Kind EventKind `json:"kind"`
	// By is the user@host who acted, as they stated it. It is empty for the server.
	By      string   `json:"by,omitempty"`
	Message string   `json:"message,omitempty"`
	Pods    []string `json:"pods,omitempty"`
	// MorePods counts those for whose names Pods had no room.
	MorePods int `json:"more_pods,omitempty"`
	// Point says where the hook or step of an EventStep ran.
	Point HookPoint `json:"point,omitempty"`
	// Reason and Object name the blocker of an EventWaited, and Seconds sums up all its spells. At is when the last one ended.
	Reason  Reason `json:"reason,omitempty"`
	Object  string `json:"object,omitempty"`
	Seconds int64  `json:"seconds,omitempty"`
}

// EventKind says what an Event reports.
type EventKind string

// The kinds of Event.
const (
	EventRequested     EventKind = "requested"
	EventHeld          EventKind = "held"
	EventApproved      EventKind = "approved"
	EventWaived        EventKind = "waived"
	EventAdopted       EventKind = "adopted"
	EventAdmitted      EventKind = "admitted"
	EventWaited        EventKind = "waited"
	EventOutage        EventKind = "outage"
	EventMoved         EventKind = "moved"
	EventStep          EventKind = "step"
	EventCommand       EventKind = "command"
	EventStalled       EventKind = "stalled"
	EventRequeued      EventKind = "requeued"
	EventPoweredOff    EventKind = "powered-off"
	EventRevived       EventKind = "revived"
	EventRestarted     EventKind = "restarted"
	EventRemoving      EventKind = "removing"
	EventInMaintenance EventKind = "in-maintenance"
	EventParked        EventKind = "parked"
	EventEnded         EventKind = "ended"
	EventReturning     EventKind = "returning"
	EventWave          EventKind = "wave"
	EventSkipped       EventKind = "skipped"
	EventDone          EventKind = "done"
	EventCancelling    EventKind = "cancelling"
	EventCancelled     EventKind = "cancelled"
	EventForgotten     EventKind = "forgotten"
)

// These keep an entry that is retried for months within one etcd request.
const (
	maxTimeline  = 300
	maxEventPods = 5000
)

// Note adds an event to the timeline. A full timeline drops the server's oldest event but the
// first. What people did, what the entry waited on and the names of the pods that it moved are kept.
func (e *Entry) Note(event Event) {
	event.At = event.At.UTC()
	if len(e.Timeline) >= maxTimeline {
		e.shortenTimeline()
	}
	e.Timeline = append(e.Timeline, event)
}

// shortenTimeline drops one event. If that names pods, the first event of its sort takes them over.
func (e *Entry) shortenTimeline() {
	for i, old := range e.Timeline {
		if i == 0 || old.By != "" || old.Kind == EventWaited {
			continue
		}
		if len(old.Pods) > 0 {
			first := slices.IndexFunc(e.Timeline[:i], func(other Event) bool { return other.Kind == old.Kind && other.Message == old.Message })
			if first < 0 {
				continue
			}
			into := &e.Timeline[first]
			pods := slices.Compact(slices.Sorted(slices.Values(slices.Concat(into.Pods, old.Pods))))
			into.Pods = pods[:min(len(pods), maxEventPods)]
			into.MorePods += old.MorePods + len(pods) - len(into.Pods)
		}
		e.Timeline = slices.Delete(e.Timeline, i, i+1)
		return
	}
}

// NoteWaits puts each wait into the timeline, before whatever happened once it was over.
func (e *Entry) NoteWaits(waits []Event) {
	for _, wait := range waits {
		i := len(e.Timeline)
		for i > 1 && !e.Timeline[i-1].At.Before(wait.At) {
			i--
		}
		e.Timeline = slices.Insert(e.Timeline, i, wait)
	}
}

// The Message of an EventMoved is one word for what was done to its pods. With these, they have left
// the node. A pod that was only surged may have been put back.
const (
	movedByEviction = "evicted"
	movedByDeletion = "deleted"
)

// MovedPods names the pods that have left the node in all the entry's attempts, and counts those whose
// names the timeline had no room for. A name that came back and left again is there once.
func (e *Entry) MovedPods() (names []string, unnamed int) {
	seen := map[string]bool{}
	for _, event := range e.Timeline {
		if event.Kind != EventMoved || event.Message != movedByEviction && event.Message != movedByDeletion {
			continue
		}
		unnamed += event.MorePods
		for _, pod := range event.Pods {
			if !seen[pod] {
				seen[pod] = true
				names = append(names, pod)
			}
		}
	}
	return names, unnamed
}

// NewEntry returns a queued decommission of a Node. request is the event that starts its timeline.
func NewEntry(index int64, node *corev1.Node, source Source, request Event) *Entry {
	e := &Entry{
		Queue: Decommissions, Index: index, Request: index, Node: node.Name, Machine: MachineOf(node),
		Status: Queued, Source: source, RequestedBy: request.By, RequestedAt: request.At.UTC(),
	}
	request.Kind = EventRequested
	e.Note(request)
	return e
}

// Hold makes an entry wait for approval. One that is cancelling or finished is left as it is.
func (e *Entry) Hold(reason Reason, why Event) {
	if err := e.SetStatus(Held); err != nil {
		return
	}
	e.HeldFor, why.Kind = reason, EventHeld
	e.Note(why)
}

// HoldRestored takes an imported entry back to its start, to wait for approval. Its waivers and
// proof go too: they were given for a request that may have ended since.
func (e *Entry) HoldRestored(why Event) {
	if e.CheckStatus(Held) != nil {
		return
	}
	e.Imported, e.Approved, e.Forgotten, e.Result = false, false, false, ""
	e.Named, e.NamedDown, e.Allow, e.MayLose, e.PoweredOff = false, nil, nil, nil, nil
	e.Baselines, e.FirstAdmittedAt = nil, time.Time{}
	e.Attempt, e.StepsDone, e.Requeues, e.AdmittedAt, e.RetryAt = nil, nil, 0, time.Time{}, time.Time{}
	if e.Repair != nil {
		e.Repair.Step = 0
	}
	if order := e.Maintenance; order != nil {
		order.Needed, order.Ended, order.Retry, order.Parked = false, false, false, false
	}
	e.Hold(ReasonRestored, why)
}

// Cancel starts to undo the entry, and reports whether that was still possible. A repair that
// is done can be cancelled too, which takes it out of its queue and lifts the cordon of a failed one.
// A reboot whose command has run goes on waiting for its machine, unless that is overdue.
func (e *Entry) Cancel(why Event) bool {
	givesUp := e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Overdue && !e.Attempt.Run.Abandoned
	if e.Status == Cancelling && !givesUp {
		return false
	}
	if err := e.SetStatus(Cancelling); err != nil {
		return false
	}
	if givesUp {
		e.Attempt.Run.Abandoned = true
	}
	why.Kind = EventCancelling
	e.Note(why)
	return true
}

// Retired reports whether the entry has taken its machine out of the cluster, and still keeps it out.
func (e *Entry) Retired() bool {
	return e.Queue == Decommissions && e.Status == Done && e.Result != Replaced && !e.Forgotten
}
