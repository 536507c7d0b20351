package cked

import "testing"

func TestARepairKeepsItsOutcomeWhenItIsDeleted(t *testing.T) {
	e := &Entry{Queue: Repairs, Status: Done, Result: Failed, Timeline: []Event{
		{Kind: EventStep, Message: "still unhealthy"}, {Kind: EventDone, Message: string(Failed)},
	}}
	if e.Cleared() || !e.Cancel(Event{}) {
		t.Fatal("it cannot be deleted")
	}
	e.Status, e.Result = Cancelled, ""
	if !e.Cleared() || e.Outcome() != Failed || e.Failure() != "still unhealthy" {
		t.Errorf("cleared: %t, outcome: %q, failure: %q", e.Cleared(), e.Outcome(), e.Failure())
	}
	if cut := (&Entry{Queue: Repairs, Status: Cancelled}); cut.Cleared() || cut.Outcome() != "" {
		t.Errorf("a repair that was cut short has the outcome %q", cut.Outcome())
	}
}
