package storage

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func (f *fixture) mirror(interval time.Duration) *Mirror {
	f.t.Helper()
	m, err := f.Watch(f.ctx, interval)
	must(f.t, err)
	return m
}

// wakes looks at the mirror only when it announces a change.
func (f *fixture) wakes(m *Mirror, holds func(*state.State, error) bool) {
	f.t.Helper()
	for {
		select {
		case <-m.Changed():
			if holds(m.State(f.ctx)) {
				return
			}
		case <-f.ctx.Done():
			f.t.Fatal("the mirror never showed the change")
		}
	}
}

func paused(st *state.State, err error) bool { return err == nil && st.Paused[cked.Decommissions] }

func TestTheMirrorShowsItsStoresWritesAtOnce(t *testing.T) {
	f := setUp(t)
	m := f.mirror(never)
	for range 30 {
		before, err := m.State(f.ctx)
		must(t, err)
		held := len(before.Entries)
		change := adding(before, 2)
		change.Expired = before.Entries[:min(held, 1)]
		must(t, f.Commit(f.ctx, "", before, change))
		// Deleting what is not there makes no event to wait for.
		must(t, f.Commit(f.ctx, "", before, state.Change{Progress: map[cked.EntryID]*state.Progress{change.Entries[0].ID(): nil}}))
		after, err := m.State(f.ctx)
		must(t, err)
		if diff := cmp.Diff(f.load().Entries, after.Entries); diff != "" {
			t.Fatal(diff)
		}
		if held > 0 && after.Entry(before.Entries[0].ID()) != nil {
			t.Fatal("the earlier state was changed in place")
		}
	}
}

func TestProgressAloneIsNotUrgent(t *testing.T) {
	f := setUp(t)
	e := f.add(1)[0]
	m := f.mirror(never)
	signalsAfter := func(change state.Change) [2]int {
		must(t, f.Commit(f.ctx, "", f.load(), change))
		_, err := m.State(f.ctx)
		must(t, err)
		return [2]int{len(m.Changed()), len(m.Urgent())}
	}
	if got := signalsAfter(state.Change{Progress: map[cked.EntryID]*state.Progress{e.ID(): {PodsLeft: 1}}}); got != [2]int{1, 0} {
		t.Errorf("progress gives %v signals of change and of urgency", got)
	}
	if got := signalsAfter(adding(f.load(), 1)); got != [2]int{1, 1} {
		t.Errorf("an entry gives %v signals of change and of urgency", got)
	}
}

func TestTheMirrorCatchesUpAfterACompaction(t *testing.T) {
	f := setUp(t)
	gone := f.add(1)[0]
	m := &Mirror{store: f.Store, image: newImage(), changed: make(chan struct{}, 1), advanced: make(chan struct{})}
	must(t, f.refresh(f.ctx, m.image))
	_, err := f.etcd.Client.Delete(f.ctx, prefix+entryKey(gone.ID()))
	must(t, err)
	_, err = f.etcd.Client.Compact(f.ctx, f.put("decommissions/disabled", "true"), clientv3.WithCompactPhysical())
	must(t, err)

	go m.run(f.ctx, never, m.image.Revision)
	f.wakes(m, func(st *state.State, err error) bool { return paused(st, err) && len(st.Entries) == 0 })
	f.put("decommissions/disabled", "false")
	f.wakes(m, func(st *state.State, err error) bool { return err == nil && !paused(st, err) })
}

func TestTheMirrorOutlastsARestartOfEtcd(t *testing.T) {
	f := setUp(t)
	m := f.mirror(never)
	must(t, f.etcd.Members[0].Restart())
	f.until("etcd is back", func() bool {
		_, err := f.etcd.Client.Put(f.ctx, prefix+"decommissions/disabled", "true")
		return err == nil
	})
	f.wakes(m, paused)
}

func TestTheMirrorFailsWhileEtcdIsAway(t *testing.T) {
	f := setUp(t)
	f.put("decommissions/disabled", "true")
	f.config.Timeout = time.Second
	m := f.mirror(50 * time.Millisecond)
	f.etcd.Members[0].Stop()
	f.wakes(m, func(_ *state.State, err error) bool { return err != nil })
	must(t, f.etcd.Members[0].Restart())
	f.wakes(m, paused)
}

func TestTheMirrorDoesNotWaitForWritesThatARestoreUndid(t *testing.T) {
	f := setUp(t)
	f.wrote(1_000_000)
	_, err := f.mirror(50 * time.Millisecond).State(f.ctx)
	must(t, err)
}

func TestTheMirrorRefusesANewerFormatThatAppears(t *testing.T) {
	f := setUp(t)
	m := f.mirror(never)
	f.put(keyFormat, "2")
	f.wakes(m, func(_ *state.State, err error) bool { return errors.Is(err, ErrRefused) })
}
