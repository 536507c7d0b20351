package storage

import (
	"io"
	"sync"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func starts(n int) []*Start {
	all := make([]*Start, n)
	for i := range all {
		all[i] = &Start{Records: []*cked.Record{{Status: cked.RecordRunning, Operation: "cordon-node", StartAt: noon}}}
	}
	return all
}

func (f *fixture) history() *History {
	f.t.Helper()
	f.deposeAll()
	h, err := f.OpenHistory(f.ctx, f.lead("a", never).Key, noon)
	must(f.t, err)
	return h
}

func (f *fixture) records(limit int) []*cked.Record {
	f.t.Helper()
	records, _, err := f.Records(f.ctx, limit)
	must(f.t, err)
	return records
}

func TestANewLeaderCancelsOpenRecordsAndCountsOn(t *testing.T) {
	f := setUp(t)
	h, ops := f.history(), starts(2)
	must(t, h.Begin(f.ctx, f.load(), ops))
	ops[0].Records[0].Status = cked.RecordCompleted
	must(t, h.Update(f.ctx, ops[0].Records[0]))
	f.put("records/0000000000000003", "junk")

	must(t, f.history().Begin(f.ctx, f.load(), starts(1)))
	got := f.records(0)
	if len(got) != 3 || got[0].ID != 4 || got[1].Status != cked.RecordCancelled || got[1].EndAt != noon || got[2].Status != cked.RecordCompleted {
		t.Errorf("got %d records, the newest %+v", len(got), got[0])
	}
	if junk, next := f.raw("records/0000000000000003"), f.raw("records"); junk != "junk" || next != "5" {
		t.Errorf("the unreadable record is now %q, and the counter %q", junk, next)
	}
}

func TestTheNewestTenThousandRecordsAreKept(t *testing.T) {
	f := setUp(t)
	h := f.history()
	must(t, h.Begin(f.ctx, f.load(), starts(10_000)))
	must(t, h.Begin(f.ctx, f.load(), starts(7)))
	if got := f.records(0); len(got) != 10_000 || got[0].ID != 10_007 || got[9_999].ID != 8 {
		t.Errorf("got %d records, from %d down", len(got), got[0].ID)
	}
	if got := f.records(2); len(got) != 2 || got[1].ID != 10_006 {
		t.Errorf("the newest two are %v", got)
	}
}

func TestAnOperationDecidedFromStaleStateIsNotRecorded(t *testing.T) {
	f := setUp(t)
	entries, h, ops := f.add(2), f.history(), starts(3)
	st := f.load()
	ops[0].Entry, ops[1].Entry = entries[0], entries[1]
	_, err := f.Amend(f.ctx, entries[:1], cancelEntry)
	must(t, err)
	must(t, h.Begin(f.ctx, st, ops[:2]))
	must(t, f.SetPaused(f.ctx, ana, cked.Decommissions, true))
	must(t, h.Begin(f.ctx, st, ops[2:]))
	if ops[0].Recorded || !ops[1].Recorded || ops[2].Recorded || len(f.records(0)) != 2 {
		t.Errorf("recorded: cancelled %t, untouched %t, paused %t", ops[0].Recorded, ops[1].Recorded, ops[2].Recorded)
	}
}

func TestFollowingStartsWhereTheReadEnded(t *testing.T) {
	f := setUp(t)
	h := f.history()
	must(t, h.Begin(f.ctx, f.load(), starts(1)))
	_, revision, err := f.Records(f.ctx, 0)
	must(t, err)
	must(t, h.Begin(f.ctx, f.load(), starts(1)))
	wantError(t, f.FollowRecords(f.ctx, revision, func(r *cked.Record) error {
		if r.ID != 2 {
			t.Errorf("saw record %d first", r.ID)
		}
		return io.EOF
	}), io.EOF)
}

func TestTheLeaderAndAdministratorsNeverShareARecord(t *testing.T) {
	f := setUp(t)
	const rounds = 20
	h, st := f.history(), f.load()
	var admins sync.WaitGroup
	for range rounds {
		admins.Go(func() {
			if err := f.SetSearchVariables(f.ctx, ana, state.AutoRepair, st.Sabakan.Repairs.Variables); err != nil {
				t.Error(err)
			}
		})
		must(t, h.Begin(f.ctx, st, starts(1)))
	}
	admins.Wait()
	byWhom := map[string]int{}
	for _, r := range f.records(0) {
		byWhom[r.By]++
	}
	if byWhom[""] != rounds || byWhom[ana.By] != rounds {
		t.Errorf("the records by author are %v, want %d of each", byWhom, rounds)
	}
}

func TestAnEntryThatFailsToEndKeepsItsWaits(t *testing.T) {
	f := setUp(t)
	e := f.add(1)[0]
	waits := &state.Progress{Waits: []cked.Event{{Kind: cked.EventWaited, Reason: cked.ReasonPDB}}}
	must(t, f.Commit(f.ctx, "", f.load(), state.Change{Progress: map[cked.EntryID]*state.Progress{e.ID(): waits}}))
	st, done := f.load(), e.Clone()
	done.Status = cked.Done
	_, err := f.Amend(f.ctx, []*cked.Entry{e}, cancelEntry)
	must(t, err)
	wantError(t, f.Commit(f.ctx, "", st, state.Change{Entries: []*cked.Entry{done}, Progress: map[cked.EntryID]*state.Progress{e.ID(): nil}}), cked.ErrChanged)
	if got := f.load().Progress[e.ID()]; len(got.Waits) != 1 {
		t.Errorf("the progress is %+v", got)
	}
}
