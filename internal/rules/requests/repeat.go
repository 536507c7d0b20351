package requests

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// Batched returns the entries of the request's batch that have done their work, or are still to. One
// that failed or was cancelled is not among them, so that a repeated request tries it again.
func (r *Request) Batched(st *state.State) (entries []*cked.Entry) {
	for _, e := range st.Entries {
		if r.Batch != "" && e.Batch == r.Batch && e.Queue == r.Queue && (succeeded(e) || Approvable(e)) {
			entries = append(entries, e)
		}
	}
	return entries
}

// succeeded goes by the timeline, because a finished repair loses its result when it is deleted.
func succeeded(e *cked.Entry) bool {
	return !e.Forgotten && slices.ContainsFunc(e.Timeline, func(event cked.Event) bool {
		return event.Kind == cked.EventDone && event.Message != string(cked.Failed) && event.Message != string(cked.GivenBack)
	})
}

// repeats returns the entry that makes a new one for a target needless, or nil. batched is what
// Batched returns, and latest the node's newest entry.
func (r *Request) repeats(batched []*cked.Entry, latest *cked.Entry, target Target) *cked.Entry {
	node := target.Node
	if r.KeepNode && latest != nil && latest.Retired() && latest.Result == cked.Drained && latest.Machine.Is(node) && node.Spec.Unschedulable {
		return latest
	}
	for _, e := range slices.Backward(batched) {
		switch {
		// A Node that was drained and kept is still to be deleted.
		case e.Result == cked.Drained && !r.KeepNode:
		// Whoever borrows a node needs it drained now, whatever the batch has done before.
		case e.Maintenance != nil && (e.Maintenance.Procedure == "" || !r.sameWork(e)):
		case e.Repair != nil && e.Repair.Operation != r.Repair.Operation:
		case node != nil && e.Node == node.Name, e.Repair != nil && e.Address == target.Address:
			return e
		}
	}
	return nil
}
