package sources

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/round"
)

const (
	day = 24 * time.Hour
	// A cause that has cleared is not looked for again for minDamping, which doubles with each flap up to
	// maxDamping. That bounds what a flapping one writes to etcd. After steadyAfter its flaps are forgotten.
	minDamping  = time.Second
	maxDamping  = 10 * time.Minute
	steadyAfter = time.Hour
)

// subject is a node as the triggers see it.
type subject struct {
	name string
	// node is nil if there is no such Node, or cked does not manage it.
	node *corev1.Node
	// entries are those that triggers have made for it, open or not.
	entries []*cked.Entry
}

// takenOut reports whether cked has a node out of service, or is about to retire it.
func (s subject) takenOut(r *round.Round) bool {
	if owner := r.Owner(s.name); owner != nil && owner.Attempt != nil || r.Leaving(s.name) {
		return true
	}
	return s.node != nil && (r.KeptCordonedBy(s.node) != nil || marks.TakenOutByOther(s.node, r.State.ID) != nil)
}

// observe brings what a trigger remembers of a node up to date, and says when to look again. It goes by
// the stored entries, so it does not matter if a crash comes between the write of one and that of the cause.
func observe(r *round.Round, t *trigger, s subject, c state.Cause) (_ state.Cause, wake time.Time) {
	c.Counted = countedEntries(r, t, s, c.Counted)
	takenBack := false
	for _, e := range s.entries {
		if c.Present() && e.Trigger.Name == t.Name && e.Trigger.Since.Equal(c.Since) {
			c.Fired, takenBack = true, withdrawn(e)
		}
	}
	if r.Now.Sub(c.Since) >= steadyAfter {
		c.Flaps = 0
	}
	shows := s.node != nil && marks.Shows(s.node, t.sign) && !s.takenOut(r)
	switch {
	// A sign that vanishes only while its machine is down has not cleared.
	case c.Fired && !takenBack && s.takenOut(r):
	case c.Present() && (!shows || takenBack || c.Sign != t.signText || !c.Machine.Runs(s.node)):
		c = state.Cause{Since: r.Now.UTC(), Flaps: c.Flaps + 1, Counted: c.Counted}
	case c.Present():
	case shows && r.Now.Before(dampedUntil(c)):
		wake = dampedUntil(c)
	case shows:
		c.Sign, c.Machine, c.Since = t.signText, cked.MachineOf(s.node), r.Now.UTC()
		c.Machine.Addresses = nil
	}
	return c, wake
}

func dampedUntil(c state.Cause) time.Time {
	if c.Flaps <= 0 {
		return time.Time{}
	}
	const maxDoublings = 20
	return c.Since.Add(min(minDamping<<min(c.Flaps-1, maxDoublings), maxDamping))
}

// withdrawn tells an entry that its source took back from one that a person cancelled.
func withdrawn(e *cked.Entry) bool {
	return e.Forgotten && (e.Status == cked.Cancelling || e.Status == cked.Cancelled)
}

// countedEntries returns the finished entries of the last day that count against a trigger's limit.
// One that was withdrawn before it disturbed its node does not.
func countedEntries(r *round.Round, t *trigger, s subject, stored map[string]time.Time) map[string]time.Time {
	counted := maps.Clone(stored)
	for _, e := range s.entries {
		if e.Trigger.Name != t.Name || !e.Status.Finished() || withdrawn(e) && e.AdmittedAt.IsZero() {
			continue
		}
		if counted == nil {
			counted = map[string]time.Time{}
		}
		id := e.ID().String()
		counted[id] = cmp.Or(counted[id], e.AdmittedAt, e.RequestedAt)
	}
	maps.DeleteFunc(counted, func(_ string, at time.Time) bool { return r.Now.Sub(at) >= day })
	if len(counted) == 0 {
		return nil
	}
	return counted
}
