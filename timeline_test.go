package cked

import (
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
)

func TestAFullTimelineKeepsItsStartAndWhatPeopleDid(t *testing.T) {
	e := NewEntry(1, nodeOf(Machine{}), FromCluster, Event{At: noon})
	e.Note(Event{Kind: EventApproved, By: "ana@ops1"})
	for i := range 2 * maxTimeline {
		e.Note(Event{Kind: EventMoved, Message: strconv.Itoa(i + 1)})
	}
	line := e.Timeline
	if len(line) != maxTimeline || line[0].Kind != EventRequested || line[1].By == "" || line[maxTimeline-1].Message != strconv.Itoa(2*maxTimeline) {
		t.Errorf("got %d events: %v ... %v", len(line), line[:2], line[len(line)-1])
	}
}

func TestAFullTimelineKeepsEveryPodThatWasMoved(t *testing.T) {
	e := NewEntry(1, nodeOf(Machine{}), FromCluster, Event{At: noon})
	const moved = maxEventPods + 2*maxTimeline
	for batch := range moved / 8 {
		event := Event{Kind: EventMoved, Message: "evicted"}
		for i := range 8 {
			event.Pods = append(event.Pods, strconv.Itoa(batch*8+i))
		}
		e.Note(event)
	}
	for range maxTimeline {
		e.Note(Event{Kind: EventRequeued})
	}
	if all := e.Timeline[1]; len(e.Timeline) != maxTimeline || len(all.Pods) != maxEventPods || all.MorePods != moved-maxEventPods {
		t.Errorf("of %d events, the second names %d pods and counts %d more", len(e.Timeline), len(all.Pods), all.MorePods)
	}
}

func TestCancelStopsAtThePointOfNoReturn(t *testing.T) {
	for queue, cancellable := range map[Queue][]Status{
		Decommissions: {Held, Queued, Draining},
		Reboots:       {Held, Queued, Draining, Rebooting},
		Repairs:       {Held, Queued, Draining, Repairing, Done},
	} {
		for _, status := range allStatuses {
			e := Entry{Queue: queue, Status: status}
			want, ok := e, slices.Contains(cancellable, status)
			if ok {
				want.Status, want.Timeline = Cancelling, []Event{{At: noon, Kind: EventCancelling}}
			}
			if got := e.Cancel(Event{At: noon}); got != ok || !cmp.Equal(e, want) {
				t.Errorf("%s %s: Cancel is %t, and leaves %+v", status, queue, got, e)
			}
		}
	}
}

func TestOnlyAFinishedDecommissionKeepsItsMachineOut(t *testing.T) {
	for _, c := range []struct {
		Entry
		retired bool
	}{
		{Entry{Queue: Decommissions, Status: Done, Result: Removed}, true},
		{Entry{Queue: Decommissions, Status: Done, Result: Drained}, true},
		{Entry{Queue: Decommissions, Status: Done, Result: Replaced}, false},
		{Entry{Queue: Decommissions, Status: Done, Result: Removed, Forgotten: true}, false},
		{Entry{Queue: Decommissions, Status: Cancelled}, false},
		{Entry{Queue: Reboots, Status: Done, Result: Rebooted}, false},
	} {
		if c.Retired() != c.retired {
			t.Errorf("%+v", c)
		}
	}
}

func TestNothingWaivesAPodDisruptionBudgetOrTheLastNode(t *testing.T) {
	e := Entry{Allow: []Reason{ReasonPDB, ReasonLastNode, ReasonJob}}
	if e.Allows(ReasonPDB) || e.Allows(ReasonLastNode) || e.Allows(ReasonWindow) || !e.Allows(ReasonJob) {
		t.Errorf("%v waives more or less than job", e.Allow)
	}
}

func TestChangingACloneLeavesTheOriginal(t *testing.T) {
	build := func() *Entry {
		e := NewRepair(1, "10.0.0.1", RepairOrder{}, FromRequest, Event{At: noon})
		e.Allow, e.StepsDone, e.ClaimsLeft = []Reason{ReasonJob}, []string{"a"}, []string{"b"}
		e.Attempt = &Attempt{Owners: map[types.UID]Tally{"web": {}}, Run: &Run{}}
		return e
	}
	original := build()
	c := original.Clone()
	c.Allow[0], c.StepsDone[0], c.ClaimsLeft[0], c.Timeline[0].By = "", "", "", "ana@ops1"
	c.Attempt.Stalled, c.Attempt.Owners["db"], c.Attempt.Run.Tries, c.Repair.Step = true, Tally{}, 1, 1
	if diff := cmp.Diff(build(), original); diff != "" {
		t.Error(diff)
	}
}
