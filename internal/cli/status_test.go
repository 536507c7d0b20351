package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// troubled has 40 entries that the mass guard holds, one that a person holds, a failed repair, and 5,001 notices.
func troubled() *state.State {
	st := state.New()
	st.Status = &state.Status{}
	for i := range 41 {
		e := &cked.Entry{Queue: cked.Decommissions, Index: int64(i), Node: fmt.Sprint("n", i), Status: cked.Held, HeldFor: cked.ReasonMassRemoval}
		if i == 40 {
			e.HeldFor = cked.ReasonHold
		}
		st.Entries = append(st.Entries, e)
		st.Progress[e.ID()] = state.Progress{Blockers: []cked.Blocker{{Reason: e.HeldFor, Object: e.Node, NeedsAction: true}}}
	}
	st.Entries = append(st.Entries, &cked.Entry{
		Queue: cked.Repairs, Index: 7, Node: "broken", Status: cked.Done, Result: cked.Failed,
		Timeline: []cked.Event{{Kind: cked.EventStep, Message: "still unhealthy"}, {Kind: cked.EventDone, Message: "failed"}},
	})
	for i := range 5000 {
		st.Notices = append(st.Notices, state.Notice{Kind: state.Awaited, Node: fmt.Sprint("new", i)})
	}
	st.Notices = append(st.Notices, state.Notice{Kind: state.CutOff, Message: "no route"})
	return st
}

func TestStatusIsShortAndCountsWhatNeedsAction(t *testing.T) {
	var out strings.Builder
	statusOf(troubled()).print(&out)
	text := oneLine(out.String())
	for _, want := range []string{"Need action: 41 entries", "and 4995 more", "cut-off", "still unhealthy", "`ckecli repair-queue delete 7`"} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	if lines := strings.Count(out.String(), "\n"); lines > 40 {
		t.Errorf("it has %d lines", lines)
	}
}

func TestAHeldEntryHasNoCountOfPods(t *testing.T) {
	s := &session{state: troubled()}
	if row := entryTable(s.rows(s.state.Entries[:1]))[1]; row[len(row)-2] != "-" {
		t.Errorf("got %q", row)
	}
}

func TestARemedyIsNotCutAtTheTerminalsEdge(t *testing.T) {
	long := strings.Repeat("x", 25)
	lines, rows := fit([]string{long, long, long, "short"}, 10, 3, func(i int) bool { return i > 0 })
	if want := []string{"xxxxxxxx…", long, "xxxxxxxx…", "short"}; !slices.Equal(lines, want) || rows != 6 {
		t.Errorf("got %q in %d rows", lines, rows)
	}
}
