package cked

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var allStatuses = []Status{Held, Queued, Draining, Removing, Rebooting, Repairing, Done, Cancelling, Cancelled}

func TestSetStatusMakesOnlyLegalChanges(t *testing.T) {
	for _, c := range []struct {
		queue    Queue
		from, to Status
		legal    bool
	}{
		{Decommissions, Held, Queued, true},
		{Decommissions, Held, Draining, false},
		{Decommissions, Held, Removing, false},
		{Decommissions, Draining, Rebooting, false},
		{Decommissions, Draining, Cancelled, false},
		{Decommissions, Removing, Draining, true},
		{Decommissions, Removing, Queued, true},
		{Decommissions, Removing, Cancelling, false},
		{Decommissions, Cancelling, Queued, false},
		{Decommissions, Done, Done, true},
		{Decommissions, Done, Cancelling, false},
		{Reboots, Queued, Rebooting, false},
		{Reboots, Draining, Removing, false},
		{Reboots, Rebooting, Cancelling, true},
		{Reboots, Done, Cancelling, false},
		{Repairs, Queued, Repairing, true},
		{Repairs, Repairing, Draining, true},
		{Repairs, Done, Cancelling, true},
		{Repairs, Done, Queued, false},
	} {
		e, want := Entry{Queue: c.queue, Status: c.from}, c.from
		if c.legal {
			want = c.to
		}
		if err := e.SetStatus(c.to); (err == nil) != c.legal || e.Status != want {
			t.Errorf("%+v: it is %s, with the error %v", c, e.Status, err)
		}
	}
}

func TestEveryEntryCanFinishThroughTheStatusesOfItsQueue(t *testing.T) {
	reachable := func(queue Queue, from Status) []Status {
		found := []Status{from}
		for i := 0; i < len(found); i++ {
			for _, next := range transitions[queue][found[i]] {
				if !slices.Contains(found, next) {
					found = append(found, next)
				}
			}
		}
		return slices.Sorted(slices.Values(found))
	}
	for _, queue := range Queues() {
		own := []Status{Held, Queued, Draining, queue.StatusAfterDrain(), Done, Cancelling, Cancelled}
		if queue == Maintenances {
			own = append(own, Returning)
		}
		slices.Sort(own)
		if diff := cmp.Diff(own, reachable(queue, Queued)); diff != "" {
			t.Errorf("the statuses of a %s: %s", queue, diff)
		}
		for _, status := range own {
			if !slices.ContainsFunc(reachable(queue, status), Status.Finished) {
				t.Errorf("a %s that is %s cannot finish", queue, status)
			}
		}
		if got := reachable(queue, Cancelling); !slices.Equal(got, []Status{Cancelled, Cancelling}) {
			t.Errorf("a cancelled %s can become %v", queue, got)
		}
	}
}

func TestAnEntryThatIsCancellingOrFinishedIsNotHeld(t *testing.T) {
	for _, status := range allStatuses {
		before := Entry{Queue: Decommissions, Status: status, Approved: true}
		holdable := slices.Contains([]Status{Held, Queued, Draining, Removing}, status)
		held, restored := before, before
		held.Hold(ReasonHold, Event{})
		restored.HoldRestored(Event{})
		for _, e := range []Entry{held, restored} {
			if holdable && (e.Status != Held || e.HeldFor == "") || !holdable && !cmp.Equal(e, before) {
				t.Errorf("one that was %s is now %+v", status, e)
			}
		}
	}
}
