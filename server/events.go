package server

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/server/strategy/round"
)

// maxEvents bounds the Events that wait to be sent. They are a courtesy: one that finds no room
// is dropped, and none ever delays a drain.
const maxEvents = 10_000

// announcer publishes the changes of each entry's status as Kubernetes Events on its Node.
type announcer struct {
	host    string
	outbox  chan *corev1.Event
	started bool
	open    map[cked.EntryID]*cked.Entry
	// withheld are the Events of the entries that look brief. They are sent only if that proves wrong.
	withheld map[cked.EntryID][]*corev1.Event
}

func (t *term) startAnnouncer(ctx context.Context) *announcer {
	a := &announcer{
		host: t.name, outbox: make(chan *corev1.Event, maxEvents),
		open: map[cked.EntryID]*cked.Entry{}, withheld: map[cked.EntryID][]*corev1.Event{},
	}
	t.background.Go(func() {
		var last dedupLogger
		send := func(event *corev1.Event) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commandTimeout)
			defer cancel()
			if err := t.kube.Announce(ctx, event); err != nil {
				last.log(t.log, "cannot publish an Event", err)
			}
		}
		for ctx.Err() == nil {
			select {
			case event := <-a.outbox:
				send(event)
			case <-ctx.Done():
			}
		}
		for end := time.Now().Add(grace); len(a.outbox) > 0 && time.Now().Before(end); {
			send(<-a.outbox)
		}
	})
	return a
}

// observe announces what has changed since the last state.
func (a *announcer) observe(st *state.State) {
	for id, before := range a.open {
		if e := st.Entry(id); e == nil || e.Status.Finished() {
			if e != nil && e.Result == cked.Removed {
				delete(a.withheld, id)
			}
			a.release(id)
			a.announce(before, e)
			delete(a.open, id)
		}
	}
	for _, e := range st.Entries {
		if e.Status.Finished() {
			continue
		}
		before := a.open[e.ID()]
		switch brief := looksBrief(st, e); {
		case !brief:
			a.release(e.ID())
		case before == nil:
			a.withheld[e.ID()] = nil
		}
		// What a new leader finds under way has been announced by the last one, unless it was withheld.
		if _, withheld := a.withheld[e.ID()]; a.started || e.Status == cked.Queued || withheld {
			a.announce(before, e)
		}
		a.open[e.ID()] = e
	}
	a.started = true
}

// looksBrief reports whether an entry is on its way to delete an empty Node, and waits for nothing.
func looksBrief(st *state.State, e *cked.Entry) bool {
	progress := st.Progress[e.ID()]
	return e.Queue == cked.Decommissions && !e.KeepNode && st.Cluster.Decommission.Settle.Duration <= round.BriefSettle &&
		(e.Status == cked.Queued || e.Status == cked.Draining || e.Status == cked.Removing) && progress.PodsLeft == 0 && len(progress.Blockers) == 0
}

// release sends the Events that have been withheld for an entry, and withholds no more.
func (a *announcer) release(id cked.EntryID) {
	for _, event := range a.withheld[id] {
		a.enqueue(event)
	}
	delete(a.withheld, id)
}

func (a *announcer) announce(before, e *cked.Entry) {
	stalled := func(e *cked.Entry) bool { return e.Attempt != nil && e.Attempt.Stalled }
	// Removing lasts an instant as a rule, and may flicker while the delete is refused.
	if e == nil || e.Machine.UID == "" || e.Status == cked.Removing || before != nil && before.Status == e.Status && stalled(before) == stalled(e) {
		return
	}
	kind, word := corev1.EventTypeNormal, string(e.Status)
	if e.Status == cked.Draining && stalled(e) {
		kind, word = corev1.EventTypeWarning, string(cked.EventStalled)
	}
	message := fmt.Sprintf("%s entry %d is %s", e.Queue, e.Index, word)
	if e.Status == cked.Done && e.Result != "" {
		message += ": " + string(e.Result)
	}
	event := a.dated(&corev1.Event{
		// The name is the same whichever leader sends it.
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("%.200s.cked-%d-%x", e.Node, e.Index, e.Revision)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: e.Node, UID: e.Machine.UID},
		Type:           kind, Reason: capital(string(e.Queue)) + capital(word), Message: message,
	})
	if earlier, withheld := a.withheld[e.ID()]; withheld {
		a.withheld[e.ID()] = append(earlier, event)
	} else {
		a.enqueue(event)
	}
}

// publish dates an Event and has it sent. It is for any goroutine, and never waits.
func (a *announcer) publish(event *corev1.Event) { a.enqueue(a.dated(event)) }

func (a *announcer) dated(event *corev1.Event) *corev1.Event {
	now := metav1.Now()
	event.Source, event.FirstTimestamp, event.LastTimestamp, event.Count = corev1.EventSource{Component: "cked", Host: a.host}, now, now, 1
	return event
}

func (a *announcer) enqueue(event *corev1.Event) {
	select {
	case a.outbox <- event:
	default:
	}
}

// capital turns "in-maintenance" into "InMaintenance".
func capital(words string) (camel string) {
	for word := range strings.SplitSeq(words, "-") {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return camel
}
