package dashboard

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// entry is an Entry with what the leader last saw of it.
type entry struct {
	*cked.Entry
	state.Progress
	Look look
}

func entryOf(e *cked.Entry, st *state.State, object *corev1.Node) *entry {
	l := past
	switch {
	case st.NeedsAction(e), e.Overdue(), e.Status == cked.Done && e.Result == cked.Failed:
		l = attention
	case e.Status == cked.Held:
		l = held
	case e.Status == cked.Queued:
		l = queued
	case e.Status == cked.Rebooting, e.Status == cked.Repairing, e.HandedOver():
		l = maintenance
	case !e.Status.Finished():
		l = draining
	case e.Retired() && object != nil && e.Machine.Runs(object):
		l = retired
	}
	shown, progress := st.Shown(e)
	return &entry{shown, progress, l}
}

// Word is the status, or the result once there is one.
func (e *entry) Word() string {
	if e.Status == cked.Done && e.Result != "" {
		return string(e.Result)
	}
	if e.Parked() {
		return "parked"
	}
	return string(e.Status)
}

// Since is when the entry came to stand where it does.
func (e *entry) Since() time.Time {
	switch {
	case e.Status.Finished():
		return e.FinishedAt
	case e.Attempt != nil:
		return e.AdmittedAt
	}
	return e.RequestedAt
}

// Moved counts the pods that the latest attempt has acted on.
func (e *entry) Moved() int {
	pods := map[string]bool{}
	for _, event := range e.Timeline {
		if event.Kind == cked.EventMoved && !event.At.Before(e.AdmittedAt) {
			for _, pod := range event.Pods {
				pods[pod] = true
			}
		}
	}
	return len(pods)
}

// Pods counts those that have been moved and those that are left.
func (e *entry) Pods() int { return e.Moved() + e.PodsLeft }

type queue struct {
	list[*entry]
	Paused bool
}

// queuesOf lists what is open or needs action, the most pressing first.
func queuesOf(entries []*entry, st *state.State, q query) (queues []queue) {
	for _, name := range cked.Queues() {
		rows := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool {
			return e.Queue != name || e.Status.Finished() && e.Look != attention
		})
		slices.SortFunc(rows, func(a, b *entry) int {
			return cmp.Or(cmp.Compare(a.Look.rank(), b.Look.rank()), cmp.Compare(a.Index, b.Index))
		})
		queues = append(queues, queue{listOf(string(name), rows, q), st.Paused[name]})
	}
	return queues
}
