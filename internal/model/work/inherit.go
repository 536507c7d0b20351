package work

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// MemberRemoval names the operator that removes an etcd member. Its blocker names only etcd.
const MemberRemoval = "remove-etcd-member"

// Inherit takes over a failure that an earlier leader has stored as a blocker of an entry. It is
// tried again at once, and keeps its blocker until that try has ended. pods are those on the entry's node.
func (m *Memory) Inherit(e *cked.Entry, b cked.Blocker, pods []*live.Pod, now time.Time) {
	backoff := &Backoff{
		Blocker: cked.Blocker{Reason: b.Reason, Object: b.Object, Message: b.Message, NeedsAction: b.NeedsAction, Failing: b.Failing},
		RetryAt: now,
	}
	if b.NeedsAction {
		backoff.failures = failuresToBelieve
	}
	subject := Subject{Node: e.Node, Entry: e.ID(), Operation: b.Object}
	pod := slices.IndexFunc(pods, func(pod *live.Pod) bool { return pod.String() == b.Object })
	switch {
	case b.Reason == cked.ReasonHook, b.Reason == cked.ReasonAPIError && b.Object == e.Node:
		m.inherited[subject] = backoff
	case pod >= 0 && (b.Reason == cked.ReasonAPIError || b.Reason == cked.ReasonEvictionDenied):
		// A blocker does not say which of the two kinds of request has failed.
		for _, probe := range []bool{false, true} {
			m.backoffs[Subject{Node: e.Node, Pod: pods[pod].UID, Probe: probe}] = backoff
		}
	case b.Reason == cked.ReasonAPIError:
		m.backoffs[subject] = backoff
	// One that needs action comes from a gate, which finds it again by looking.
	case b.Reason == cked.ReasonQuorum && !b.NeedsAction:
		subject.Operation = MemberRemoval
		m.backoffs[subject] = backoff
	}
}

// Inherited returns the blocker that a background task had under an earlier leader, if this one has
// yet to start it.
func (m *Memory) Inherited(t *Task) *Backoff {
	if !t.Background || len(m.inherited) == 0 {
		return nil
	}
	subject := t.Subject("")
	// A blocker names a hook or command by its setting, a step by its operator, and a failed check by the node.
	for _, subject.Operation = range []string{t.Info, t.Operator.Name(), t.Node} {
		if backoff := m.inherited[subject]; backoff != nil {
			return backoff
		}
	}
	return nil
}

// takeOver makes an inherited failure the last one of a task that starts.
func (m *Memory) takeOver(t *Task) {
	backoff := m.Inherited(t)
	if backoff == nil {
		return
	}
	subject := t.Subject("")
	if backoff.Failing || backoff.Reason == cked.ReasonAPIError {
		m.backoffs[subject] = backoff
	}
	subject.Operation = backoff.Object
	delete(m.inherited, subject)
}
