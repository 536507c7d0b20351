package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// believeAfter is how long a blocker must last under a leader before it ends a wait. One that is
// stored may be from before a waiver, or from a leader of days ago.
const believeAfter = 3 * time.Second

func failFastFlag(cmd *cobra.Command, failFast *bool) {
	cmd.Flags().BoolVar(failFast, "fail-fast", false, "end the wait with exit status 3 once an entry needs action")
}

// stuckSince holds since when each entry has been seen to need action.
type stuckSince map[cked.EntryID]time.Time

// update returns the entries that have needed action for long enough.
func (since stuckSince) update(st *state.State, entries []*cked.Entry) (stuck []*cked.Entry) {
	for _, e := range entries {
		// A leader stores its status once it has made a decision.
		blocked := st.Status != nil && slices.ContainsFunc(st.Blockers(e), func(b cked.Blocker) bool { return b.NeedsAction })
		switch first, seen := since[e.ID()]; {
		case e.Result == cked.Failed, blocked && seen && time.Since(first) >= believeAfter:
			stuck = append(stuck, e)
		case !blocked:
			delete(since, e.ID())
		case !seen:
			since[e.ID()] = time.Now()
		}
	}
	return stuck
}

// needAction says what some entries need, and returns errNeedsAction.
func (s *session) needAction(stuck []*cked.Entry) error {
	for _, r := range s.rows(stuck) {
		why := "it has failed; " + listsQueue(r.Queue)
		if b := r.chief(); b != nil && b.Reason == cked.ReasonFailed {
			why = "it has failed: " + oneLine(b.Message)
		} else if b != nil {
			why = fmt.Sprintf("%s %s: %s", b.Reason, b.Subject(), oneLine(b.Message))
		}
		fmt.Fprintf(s.err, "%s needs action: %s\n", r.Node, why)
	}
	return errNeedsAction
}
