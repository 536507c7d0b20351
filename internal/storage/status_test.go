package storage

import (
	"strings"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestAnIllegalChangeOfStatusIsNotStored(t *testing.T) {
	f := setUp(t)
	f.add(1)
	skipCancelling := func(e *cked.Entry) bool {
		e.Status = cked.Cancelled
		return true
	}
	refused := func(how string, err error) {
		t.Helper()
		if got := f.load().Entries[0].Status; got != cked.Queued || err == nil || !strings.Contains(err.Error(), "worker-0 is queued, and cannot become cancelled") {
			t.Fatalf("%s leaves the entry %s, with the error %v", how, got, err)
		}
	}
	st := f.load()

	_, err := f.Amend(f.ctx, st.Entries, skipCancelling)
	refused("Amend", err)

	e := st.Entries[0].Clone()
	skipCancelling(e)
	refused("Commit", f.Commit(f.ctx, "", st, state.Change{Entries: []*cked.Entry{e}}))
}
