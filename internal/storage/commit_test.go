package storage

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestADeposedLeaderWritesNothing(t *testing.T) {
	f := setUp(t)
	e := f.add(1)[0]
	l := f.lead("a", never)
	history, err := f.OpenHistory(f.ctx, l.Key, noon)
	must(t, err)
	f.deposeAll()
	st := f.load()
	for name, err := range map[string]error{
		"Commit":    f.Commit(f.ctx, l.Key, st, adding(st, 1)),
		"Save":      f.Save(f.ctx, l.Key, admitted(e)),
		"Publish":   f.Publish(f.ctx, l.Key, st, state.Finding{Inventory: state.Provider}),
		"Bind":      f.Bind(f.ctx, l.Key, "uid"),
		"SetStatus": l.SetStatus(f.ctx, state.Status{}),
		"Begin":     history.Begin(f.ctx, st, starts(1)),
		"Update":    history.Update(f.ctx, &cked.Record{ID: 1}),
	} {
		if !errors.Is(err, ErrNotLeader) {
			t.Errorf("%s: got %v, want ErrNotLeader", name, err)
		}
	}
	if f.load().Revision != st.Revision {
		t.Error("something was written")
	}
}

func TestACancelBetweenReadAndWriteWins(t *testing.T) {
	f := setUp(t)
	f.add(2)
	l, st := f.lead("a", never), f.load()
	_, err := f.Amend(f.ctx, st.Entries[:1], cancelEntry)
	must(t, err)

	first, second := admitted(st.Entries[0]), admitted(st.Entries[1])
	wantError(t, f.Save(f.ctx, l.Key, first), cked.ErrChanged)
	wantError(t, f.Commit(f.ctx, l.Key, st, state.Change{Expired: st.Entries[:1]}), cked.ErrChanged)
	wantError(t, f.Commit(f.ctx, l.Key, st, state.Change{Entries: []*cked.Entry{first, second}}), cked.ErrChanged)
	got := f.load().Entries
	if got[0].Status != cked.Cancelling {
		t.Errorf("the cancelled entry is %s", got[0].Status)
	}
	if diff := cmp.Diff(second, got[1]); diff != "" {
		t.Errorf("the other entry was not saved:\n%s", diff)
	}
}

func TestAChangeFromAStaleBasisWritesNothing(t *testing.T) {
	f := setUp(t)
	f.add(1)
	l := f.lead("a", never)
	for name, rival := range map[string]func(*state.State) error{
		"the cluster":     func(st *state.State) error { return f.SetCluster(f.ctx, ana, st, clusterOf(1, 0)) },
		"the constraints": func(st *state.State) error { return f.SetConstraints(f.ctx, ana, st, st.Constraints) },
		"the pause":       func(*state.State) error { return f.SetPaused(f.ctx, ana, cked.Decommissions, true) },
		"a new entry":     func(st *state.State) error { return f.Commit(f.ctx, "", st, adding(st, 1)) },
		"an admission": func(st *state.State) error {
			return f.Commit(f.ctx, l.Key, st, state.Change{Entries: []*cked.Entry{admitted(st.Entries[0])}})
		},
	} {
		st := f.load()
		must(t, rival(st))
		before := f.load().Revision
		if err := f.Commit(f.ctx, l.Key, st, adding(st, 2)); !errors.Is(err, cked.ErrChanged) || f.load().Revision != before {
			t.Errorf("after %s: got %v, want ErrChanged and no write", name, err)
		}
	}
}

func TestAPauseStopsTheRestOfALongCommit(t *testing.T) {
	f := setUp(t)
	st := f.load()
	var writes []write
	for i := range int64(fanOut*fanOut + 1) {
		writes = append(writes, putRaw(numbered("test/", i), "x"))
	}
	writes[0].done = func(int64) { must(t, f.SetPaused(f.ctx, ana, cked.Decommissions, true)) }
	wantError(t, f.commit(f.ctx, "", guardsOf(st, settingKeys()...), writes), cked.ErrChanged)
	if f.raw(writes[len(writes)-1].key) != "" {
		t.Error("the last write took effect")
	}
}

func TestThousandsOfEntriesComeAndGoInOneCommit(t *testing.T) {
	f := setUp(t)
	l, st := f.lead("a", never), f.load()
	change := adding(st, 5000)
	change.Listed, change.Progress = &[]state.Listing{{Hostname: "stays"}}, map[cked.EntryID]*state.Progress{}
	for _, e := range change.Entries {
		change.Progress[e.ID()] = &state.Progress{PodsLeft: 1}
	}
	must(t, f.Commit(f.ctx, l.Key, st, change))
	st = f.load()
	sameEntry := func(a, b *cked.Entry) bool { return a.Node == b.Node && a.Revision == b.Revision }
	if !slices.EqualFunc(change.Entries, st.Entries, sameEntry) || len(st.Progress) != 5000 || len(st.Listed) != 1 {
		t.Fatalf("read back %d entries, %d of progress and the list %v", len(st.Entries), len(st.Progress), st.Listed)
	}

	for id := range change.Progress {
		change.Progress[id] = nil
	}
	must(t, f.Commit(f.ctx, l.Key, st, state.Change{Expired: st.Entries, Progress: change.Progress}))
	if st = f.load(); len(st.Entries)+len(st.Progress) > 0 || st.NextIndex[cked.Decommissions] != 5000 {
		t.Errorf("%d entries are left, and the next index is %v", len(st.Entries), st.NextIndex)
	}
	_, err := f.Get(f.ctx, change.Entries[0].ID())
	wantError(t, err, cked.ErrChanged)
}

func TestAmendJudgesAgainWhatTheServerChanged(t *testing.T) {
	f := setUp(t)
	entries := f.add(3)
	draining, removing := admitted(entries[1]), admitted(entries[2])
	removing.Status = cked.Removing
	must(t, errors.Join(f.Save(f.ctx, "", draining), f.Save(f.ctx, "", removing)))

	saved, err := f.Amend(f.ctx, entries, cancelEntry)
	must(t, err)
	got := f.load().Entries
	if diff := cmp.Diff(got[:2], saved); diff != "" {
		t.Error(diff)
	}
	if got[1].Status != cked.Cancelling || got[1].Attempt == nil || got[2].Status != cked.Removing {
		t.Errorf("got %+v and %+v, want the attempt kept and the removal left alone", got[1], got[2])
	}
}

func TestUnreadableValuesAreReportedAndKept(t *testing.T) {
	f := setUp(t)
	entries := f.add(2)
	id := entries[0].ID()
	halts := map[string]bool{
		keyCluster: true, keyConstraints: true, keyListed: true, "decommissions/disabled": true, "decommissions/write-index": true,
		keyNotices: false, entryKey(id): false, progressKey(id): false,
	}
	for _, junk := range []string{"", `{"cut": `, "\x1f\x8bnot gzip", "-1"} {
		for key := range halts {
			f.put(key, junk)
		}
		st := f.load()
		got := map[string]bool{}
		for _, p := range st.Problems {
			got[p.Key] = p.Halts
		}
		if diff := cmp.Diff(halts, got); diff != "" || st.Entry(id) != nil || st.Entry(entries[1].ID()) == nil {
			t.Errorf("%q: entries %v, problems:\n%s", junk, st.Entries, diff)
		}

		change := adding(st, 1)
		change.Entries, change.Progress = append(change.Entries, entries[0]), map[cked.EntryID]*state.Progress{id: {}}
		change.Listed, change.Notices = &[]state.Listing{}, &[]state.Notice{}
		must(t, f.Commit(f.ctx, "", st, change))
		wantError(t, f.Save(f.ctx, "", entries[0]), cked.ErrChanged)
		for key := range halts {
			if f.raw(key) != junk {
				t.Errorf("%q: %s was overwritten", junk, key)
			}
		}
	}
}

func TestAnInvalidEntryIsNoEntry(t *testing.T) {
	f := setUp(t)
	const head = `{"queue":"decommission","node":"a","machine":{"uid":"u"},`
	for _, value := range []string{
		`null`, `{"queue":"decommission","index":"10","node":"a","status":"queued"}`, head + `"index":"11","status":"queued"}`,
		head + `"index":"10","status":"gone"}`, head + `"index":"10","status":"removing"}`,
	} {
		f.put("decommissions/data/000000000000000a", value)
		f.put("decommissions/data/000000000000000A", head+`"index":"10","status":"queued"}`)
		if st := f.load(); len(st.Entries) != 0 || len(st.Problems) != 1 || st.NextIndex[cked.Decommissions] != 11 {
			t.Errorf("%s: got %v, %v and the next index %v", value, st.Entries, st.Problems, st.NextIndex)
		}
	}
}
