package ckequeue

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
)

// The forms in which CKE's client queues an entry.
const (
	times      = `"last_transition_time":"0001-01-01T00:00:00Z","drain_backoff_expire":"0001-01-01T00:00:00Z"}`
	rebootItem = `{"index":"3","node":"192.0.2.7","status":"queued",` + times
	repairItem = `{"index":"3","address":"192.0.2.7","nodename":"","serial":"A17","machine_type":"bmc","operation":"unhealthy",` +
		`"step":0,"step_status":"waiting","deleted":false,"status":"queued",` + times
)

// merge reads an item after replacing some of its text.
func merge(t *testing.T, queue cked.Queue, stored *cked.Entry, replacements ...string) (*cked.Entry, error) {
	t.Helper()
	text := map[cked.Queue]string{cked.Reboots: rebootItem, cked.Repairs: repairItem}[queue]
	var item Item
	if err := json.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(text)), &item); err != nil {
		t.Fatal(err)
	}
	return Merge(cked.EntryID{Queue: queue, Index: 3}, &item, stored)
}

func TestAnAdoptedItemIsWrittenBackAsItCame(t *testing.T) {
	for queue, want := range map[cked.Queue]string{cked.Reboots: rebootItem, cked.Repairs: repairItem} {
		e, err := merge(t, queue, nil)
		if err != nil || e.Status != cked.Queued || e.Node != "192.0.2.7" {
			t.Fatalf("got %+v, %v", e, err)
		}
		if got, err := json.Marshal(Of(e)); err != nil || string(got) != want {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestACommandThatAnotherServerMayHaveRunIsNotRunAgain(t *testing.T) {
	for _, c := range []struct {
		queue          cked.Queue
		old, new, want string
	}{
		{cked.Reboots, "queued", "draining", "queued"},
		{cked.Reboots, "queued", "cancelled", "cancelling"},
		{cked.Reboots, "queued", "rebooting", "cked did not start it"},
		{cked.Reboots, "queued", "failed", "cked did not start it"},
		{cked.Reboots, "192.0.2.7", "", "names no machine"},
		{cked.Repairs, "queued", "processing", "cked did not start it"},
		{cked.Repairs, `false,"status":"queued"`, `true,"status":"processing"`, "cancelling"},
		{cked.Repairs, "queued", "failed", "done failed"},
		{cked.Repairs, repairItem, rebootItem, "names no machine"},
	} {
		e, err := merge(t, c.queue, nil, c.old, c.new)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(e.Status, " ", e.Result)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTheItemHasTheLastWordOnTheBackOff(t *testing.T) {
	for _, count := range []string{"", `"drain_backoff_count":-1,`} {
		stored := &cked.Entry{Status: cked.Queued, Node: "db-1", Requeues: 2, RetryAt: time.Unix(1, 0)}
		if e, err := merge(t, cked.Reboots, stored, `"status"`, count+`"status"`); err != nil || e.Node != "db-1" || e.Requeues != 0 || !e.RetryAt.IsZero() {
			t.Errorf("got %+v, %v", e, err)
		}
	}
}

func TestEachStatusIsShownInCKEsWordsAndSurvivesTheMerge(t *testing.T) {
	ran := &cked.Attempt{Run: &cked.Run{}}
	for i, c := range []struct {
		cked.Entry
		want string
	}{
		{cked.Entry{Queue: cked.Reboots, Status: cked.Draining}, "draining"},
		{cked.Entry{Queue: cked.Reboots, Status: cked.Rebooting}, "rebooting"},
		{cked.Entry{Queue: cked.Reboots, Status: cked.Cancelling}, "cancelled"},
		{cked.Entry{Queue: cked.Reboots, Status: cked.Done}, ""},
		{cked.Entry{Queue: cked.Repairs, Status: cked.Queued, Requeues: 1}, "processing waiting"},
		{cked.Entry{Queue: cked.Repairs, Status: cked.Draining}, "processing draining"},
		{cked.Entry{Queue: cked.Repairs, Status: cked.Repairing, Attempt: ran}, "processing watching"},
		{cked.Entry{Queue: cked.Repairs, Status: cked.Done, Result: cked.Succeeded}, "succeeded waiting"},
		{cked.Entry{Queue: cked.Repairs, Status: cked.Done, Result: cked.Replaced}, "failed waiting"},
		{cked.Entry{Queue: cked.Repairs, Status: cked.Cancelled}, ""},
	} {
		e := &c.Entry
		e.AdmittedAt, e.Repair = time.Unix(1, 0), &cked.RepairOrder{}
		item, got := Of(e), ""
		if item != nil {
			if got = string(item.Status); item.Repair != nil {
				got += " " + string(item.StepStatus)
			}
		}
		if merged, err := Merge(e.ID(), item, e.Clone()); got != c.want || err != nil || !cmp.Equal(merged, e) {
			t.Errorf("case %d: shown as %q, and merged into %+v, %v", i, got, merged, err)
		}
		if deleted, _ := Merge(e.ID(), nil, e.Clone()); item != nil && deleted.Status != cked.Cancelling {
			t.Errorf("case %d: deleting the item leaves it %s", i, deleted.Status)
		}
	}
}

func TestAHoldAndWaiversOutlastAWriteByCKEsClient(t *testing.T) {
	for _, queue := range []cked.Queue{cked.Reboots, cked.Repairs} {
		stored, err := merge(t, queue, nil)
		if err != nil {
			t.Fatal(err)
		}
		stored.Status, stored.HeldFor, stored.Allow = cked.Held, cked.ReasonRestored, []cked.Reason{cked.ReasonEmptyDir}
		got, err := merge(t, queue, stored.Clone())
		if diff := cmp.Diff(stored, got); err != nil || diff != "" || Of(got).Status != "held" {
			t.Errorf("%s: %v\n%s", queue, err, diff)
		}
	}
}

func TestACancelledItemBesideAFinishedRebootIsCancelledOnItsOwn(t *testing.T) {
	done := &cked.Entry{Queue: cked.Reboots, Node: "db-1", Status: cked.Done, Result: cked.Rebooted}
	e, err := Merge(done.ID(), &Item{Node: "192.0.2.7", Status: cancelled}, done)
	if err != nil || e.Status != cked.Cancelling || e.Node != "192.0.2.7" || done.Status != cked.Done {
		t.Errorf("got %+v, %v", e, err)
	}
}
