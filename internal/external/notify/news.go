package notify

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// forgetAfter is how long a trouble must have been gone for its return to be news.
const forgetAfter = time.Hour

// newOutbox returns an outbox for which nothing that has ended so far is news.
func newOutbox(st *state.State, now time.Time) *state.Outbox {
	o := &state.Outbox{Cursors: map[cked.Queue]state.Cursor{}, Told: map[string]time.Time{}}
	past := *st
	past.Rollouts = slices.DeleteFunc(slices.Clone(st.Rollouts), func(r *cked.Rollout) bool { return !r.Status.Finished() })
	past.Progress = nil
	c := &collector{outbox: o, st: &past, now: now, standing: map[string]bool{}}
	c.advance(func(*cked.Entry) {})
	c.rollouts()
	return o
}

// collector compares one state with what an outbox has told. It goes by how things stand, and not by
// their changes, so it finds what happened while no server was looking.
type collector struct {
	outbox   *state.Outbox
	st       *state.State
	now      time.Time
	standing map[string]bool
	news     []Notification
}

// collect returns the news of a state, and notes them as told.
func collect(o *state.Outbox, st *state.State, now time.Time) []Notification {
	c := &collector{outbox: o, st: st, now: now, standing: map[string]bool{}}
	c.advance(c.ended)
	for _, e := range st.Entries {
		c.troubles(e)
	}
	c.rollouts()
	for key, cleared := range o.Told {
		switch {
		case c.standing[key]:
		case cleared.IsZero():
			o.Told[key] = now
		case now.Sub(cleared) > forgetAfter:
			delete(o.Told, key)
		}
	}
	return c.news
}

// advance moves the cursors on, and calls ended for each entry that they leave behind.
func (c *collector) advance(ended func(*cked.Entry)) {
	moved := map[cked.Queue]state.Cursor{}
	for queue, cursor := range c.outbox.Cursors {
		moved[queue] = state.Cursor{Next: cursor.Next}
	}
	for _, e := range c.st.Entries {
		before, after := c.outbox.Cursors[e.Queue], moved[e.Queue]
		_, wasOpen := slices.BinarySearch(before.Open, e.Index)
		switch covered := wasOpen || e.Index >= before.Next; {
		case !e.Status.Finished():
			after.Open = append(after.Open, e.Index)
		case covered && e.Status == cked.Done:
			ended(e)
		}
		after.Next = max(after.Next, e.Index+1)
		moved[e.Queue] = after
	}
	c.outbox.Cursors = moved
}

func (c *collector) ended(e *cked.Entry) {
	event := cked.NotifyDone
	if e.Result == cked.Failed {
		event = cked.NotifyFailed
	}
	c.tell(aboutEntry(c.st, e, event, c.now), e.ID().String()+" ended")
}

func (c *collector) troubles(e *cked.Entry) {
	if e.ProcedureFailed() {
		if key := fmt.Sprintf("%s failed %d", e.ID(), e.Attempt.Run.StartedAt.UnixMilli()); c.isNews(key) {
			c.tell(aboutEntry(c.st, e, cked.NotifyFailed, c.now), key)
		}
	}
	var fresh []string
	for _, b := range c.st.ActionBlockers(e) {
		// Pods come and go under new names, so a trouble is known by its reason and whose it is.
		_, object := b.Namespaced()
		key := fmt.Sprintf("%s %s %s", e.ID(), b.Reason, object.Namespace)
		if e.Status == cked.Held {
			// One mistake can hold thousands of nodes.
			key = fmt.Sprintf("%s held %s", e.Queue, b.Reason)
		}
		if c.isNews(key) {
			fresh = append(fresh, fmt.Sprint(key, " ", b.Since.Unix()))
		}
	}
	if len(fresh) > 0 {
		c.tell(aboutEntry(c.st, e, cked.NotifyNeedsAction, c.now), strings.Join(fresh, ","))
	}
}

func (c *collector) rollouts() {
	events := map[cked.RolloutStatus]cked.NotifyEvent{cked.RolloutFailed: cked.NotifyFailed, cked.RolloutDone: cked.NotifyDone}
	for _, r := range c.st.Rollouts {
		// A rollout can fail anew once it has been resumed, and its name can be used again.
		key := fmt.Sprintf("rollout/%s %s %d %d", r.Name, r.Status, r.Template.RequestedAt.UnixMilli(), r.ResumedAt.UnixMilli())
		if event, ok := events[r.Status]; ok && c.isNews(key) {
			c.tell(aboutRollout(c.st, r, event, c.now), key)
		}
	}
}

// isNews notes that something stands, and reports whether it has yet to be told.
func (c *collector) isNews(key string) bool {
	_, told := c.outbox.Told[key]
	c.outbox.Told[key], c.standing[key] = time.Time{}, true
	return !told
}

func (c *collector) tell(n Notification, key string) {
	n.ID = digest(string(c.st.ID), key)
	c.news = append(c.news, n)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}
