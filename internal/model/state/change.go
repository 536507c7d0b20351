package state

import (
	"bytes"
	"encoding/json"

	"github.com/cked/cked"
)

// Change is a set of writes that were worked out from one State.
type Change struct {
	// Entries are saved one by one, each only if it is still at its Revision. New ones have none.
	Entries []*cked.Entry
	// Expired are finished entries to delete, on the same terms.
	Expired []*cked.Entry
	// Rollouts are saved, and ExpiredRollouts deleted, each only if it is still at its Revision.
	Rollouts, ExpiredRollouts []*cked.Rollout
	// Progress replaces that of the entries it names. Nil deletes it.
	Progress map[cked.EntryID]*Progress
	// Causes replaces those of the nodes it names. Nil deletes them.
	Causes map[string]Causes
	// Listed and Notices replace the stored lists, unless they are nil.
	Listed  *[]Listing
	Notices *[]Notice
	// Stopped are the IDs of the runs to delete.
	Stopped []string
}

// Empty reports whether there is nothing to write.
func (c *Change) Empty() bool {
	return len(c.Entries) == 0 && len(c.Expired) == 0 && len(c.Rollouts) == 0 && len(c.ExpiredRollouts) == 0 &&
		len(c.Progress) == 0 && len(c.Causes) == 0 && c.Listed == nil && c.Notices == nil && len(c.Stopped) == 0
}

// SameJSON reports whether two values would be stored alike. It tells no empty list or map from a missing one.
func SameJSON[T any](a, b T) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
