package state

import "github.com/cked/cked"

// Change is a set of writes that were worked out from one State.
type Change struct {
	// Entries are saved one by one, each only if it is still at its Revision. New ones have none.
	Entries []*cked.Entry
	// Expired are finished entries to delete, on the same terms.
	Expired []*cked.Entry
	// Progress replaces that of the entries it names. Nil deletes it.
	Progress map[cked.EntryID]*Progress
	// Listed and Notices replace the stored lists, unless they are nil.
	Listed  *[]Listing
	Notices *[]Notice
}

// Empty reports whether there is nothing to write.
func (c *Change) Empty() bool {
	return len(c.Entries) == 0 && len(c.Expired) == 0 && len(c.Progress) == 0 && c.Listed == nil && c.Notices == nil
}
