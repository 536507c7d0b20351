package storage

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// formatOne is a state as the first release stored it, which every later version must open. Never change it.
func formatOne(t *testing.T) Backup { return readFixture(t, "format-1.json") }

// withAdditions also has the keys that format 1 has gained. Add keys to that file, and change none.
func withAdditions(t *testing.T) Backup {
	b := formatOne(t)
	maps.Copy(b, readFixture(t, "format-1-additions.json"))
	return b
}

func readFixture(t *testing.T, name string) Backup {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	b, err := ReadBackup(data)
	must(t, err)
	return b
}

// exported goes through a file.
func (f *fixture) exported() Backup {
	f.t.Helper()
	b, err := f.Export(f.ctx)
	must(f.t, err)
	var file bytes.Buffer
	must(f.t, b.Write(&file))
	b, err = ReadBackup(file.Bytes())
	must(f.t, err)
	return b
}

// flagged is what an import makes of a backup.
func flagged(t *testing.T, b Backup) Backup {
	t.Helper()
	return flaggedOver(t, b, "")
}

func flaggedOver(t *testing.T, b Backup, replaced cked.StateID) Backup {
	t.Helper()
	st, err := b.State()
	must(t, err)
	b, err = b.flagImported(st, replaced)
	must(t, err)
	return b
}

func wantWords(t *testing.T, err error, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got the error %v, want %q", err, words)
	}
}

// padded is too large for one request, and has the keys of its reboot on both sides of the limit.
func padded(t *testing.T) Backup {
	b := withAdditions(t)
	for _, key := range []string{"a", "reboots/e1", "reboots/e2"} {
		b[key] = strings.Repeat("\xff", maxRequest*2/3)
	}
	return b
}

func TestStoredFormatOneOpens(t *testing.T) {
	f := setUp(t)
	must(t, f.Import(f.ctx, formatOne(t)))
	st := f.load()
	records, _, err := f.Records(f.ctx, 0)
	must(t, err)
	got := []string{fmt.Sprintln(st.ClusterUID, st.Problems, st.Paused, st.NextIndex, st.Listed, st.Constraints.ControlPlaneCount,
		st.Cluster.Decommission.MaxConcurrent, *st.Cluster.Nodes[1].Unschedulable, st.Notices[0].Kind, len(records), records[0].Operation)}
	s := st.Sabakan
	got = append(got, fmt.Sprintln(s.URL, s.WritesCluster, s.Template.Sabakan.WriteBack, s.Membership.Variables.Having.Racks, s.Machines[0].State,
		s.Repairs.Disabled, s.Repairs.Variables.Having.States, []string(st.Cluster.Provider.Command), st.Instances["cloud://i-1"].Type, len(st.Provided["cloud://i-1"].Taints)))
	for _, e := range st.Entries {
		got = append(got, fmt.Sprintln(e.ID(), e.Node, e.Machine.SystemUUID, e.Status, e.Result, e.HeldFor, e.Allow, e.Retired(),
			e.Attempt != nil && e.Attempt.Prepared, len(e.Timeline), len(st.Progress[e.ID()].Blockers)))
	}
	if diff := cmp.Diff(`uid-osaka [] map[repair:true] map[decommission:3 reboot:1 repair:1] [192.0.2.10 db-1] 3 2 true awaited 1 cordon-node
http://192.0.2.1:10080/graphql true true [1] RETIRING true [UNREACHABLE] [ask-cloud] c8 2
0 web-1 sys-1 done removed  [] true false 2 0
1 web-2 sys-2 draining   [job] false true 2 1
2 web-3 sys-3 held  never-listed [] false false 2 0
reboot/0 db-1 sys-4 rebooting   [] false false 1 0
repair/0 192.0.2.30  queued   [] false false 0 0
`, strings.Join(got, "")); diff != "" {
		t.Error(diff)
	}
}

func TestTheKeysThatFormatOneHasGainedOpen(t *testing.T) {
	f := setUp(t)
	must(t, f.Import(f.ctx, withAdditions(t)))
	st := f.load()
	e := st.Entry(cked.EntryID{Queue: cked.Maintenances})
	if len(st.Problems) > 0 || st.ID != "k3vq7zr2m5xw4hbn" || !e.ProcedureFailed() || st.Rollout(e.Rollout.Name).Status != cked.RolloutFailed {
		t.Errorf("got the problems %v, the ID %s, the entry %+v and the rollouts %v", st.Problems, st.ID, e, st.Rollouts)
	}
}

func TestALargeStateComesBackByteForByteAndCanBeWorkedOn(t *testing.T) {
	f := setUp(t)
	idle := f.lead("idle", never)
	must(t, f.Bind(f.ctx, idle.Key, "uid-osaka"))
	replaced := f.load().ID
	must(t, f.Import(f.ctx, padded(t)))
	<-idle.Context().Done()

	leader := f.lead("next", never)
	if !maps.Equal(f.exported(), flaggedOver(t, padded(t), replaced)) {
		t.Error("the export is not what was imported")
	}
	if b, err := f.Export(f.ctx); err != nil || b[leader.Key] != "" {
		t.Errorf("the leader's key is exported: %v", err)
	}
	for _, e := range f.load().Entries {
		must(t, f.Save(f.ctx, leader.Key, e))
	}
}

func TestAnImportFlagsAllThatCouldTakeANodeOut(t *testing.T) {
	f, b := setUp(t), formatOne(t)
	b["reboots/data/0000000000000007"] = `{"index":"7","node":"192.0.2.7","status":"queued"}`
	must(t, f.Import(f.ctx, b))
	st := f.load()
	var got []string
	for _, e := range st.Entries {
		got = append(got, fmt.Sprint(e.ID(), " ", e.Status, " ", e.Imported))
	}
	want := []string{"0 done false", "1 draining true", "2 held false", "reboot/0 rebooting true", "reboot/7 queued true", "repair/0 queued true"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]state.Listing{{Address: "192.0.2.10", Imported: true}, {Hostname: "db-1", Imported: true}}, st.Listed,
		cmp.Comparer(func(a, b state.Listing) bool { return a.String() == b.String() && a.Imported == b.Imported })); diff != "" {
		t.Error(diff)
	}
}

func TestRestoredMachinesWaitForAFreshReply(t *testing.T) {
	f := setUp(t)
	must(t, f.Import(f.ctx, formatOne(t)))
	st := f.load()
	answered := state.Finding{Inventory: state.Sabakan, Poll: state.Poll{LastSuccess: noon, Search: st.Sabakan.Membership.Revision}}
	must(t, f.Publish(f.ctx, "", st, answered))

	restored, err := f.exported().State()
	must(t, err)
	if poll, asked := restored.Polls[state.Sabakan]; !asked || !poll.LastSuccess.IsZero() || len(restored.Sabakan.Machines) == 0 {
		t.Errorf("restored the poll %+v and the machines %v; want the machines, and sabakan yet to be asked", poll, restored.Sabakan.Machines)
	}
}

func TestImportOverwritesNothing(t *testing.T) {
	f := setUp(t)
	f.put(keyClusterUID, "uid-kyoto")
	wantWords(t, f.Import(f.ctx, formatOne(t)), "another cluster")
	f.put(keyClusterUID, "uid-osaka")
	f.add(1)
	before := f.exported()
	wantWords(t, f.Import(f.ctx, formatOne(t)), "there is state here already (decommissions/data/")
	if diff := cmp.Diff(before, f.exported()); diff != "" {
		t.Error(diff)
	}
}

func TestAnInterruptedImportIsUnseenUntilOneFinishes(t *testing.T) {
	f := setUp(t)
	empty := f.load()
	ctx, interrupt := context.WithCancel(f.ctx)
	defer interrupt()
	kv := f.client.KV
	f.client.KV = tripwire{kv, func() {
		if f.raw("a") != "" {
			interrupt()
		}
	}}
	wantWords(t, f.Import(ctx, padded(t)), "run it again")
	f.client.KV = kv

	_, err := f.Load(f.ctx)
	wantError(t, err, errImporting)
	_, err = f.Export(f.ctx)
	wantError(t, err, errImporting)
	wantError(t, f.Commit(f.ctx, "", empty, adding(empty, 1)), cked.ErrChanged)
	must(t, f.Import(f.ctx, formatOne(t)))
	if !maps.Equal(f.exported(), flagged(t, formatOne(t))) {
		t.Error("something is left of the first import")
	}
}

func TestAWriteJustBeforeAnImportIsKept(t *testing.T) {
	f := setUp(t)
	transactions := 0
	f.client.KV = tripwire{f.client.KV, func() {
		// The first is the look that finds the prefix empty.
		if transactions++; transactions == 2 {
			f.put(keyCluster, ckeCluster)
		}
	}}
	wantWords(t, f.Import(f.ctx, formatOne(t)), "there is state here already (cluster)")
}

// tripwire calls before ahead of each transaction.
type tripwire struct {
	clientv3.KV
	before func()
}

func (w tripwire) Txn(ctx context.Context) clientv3.Txn {
	w.before()
	return w.KV.Txn(ctx)
}

func TestABadFileIsRefusedWhole(t *testing.T) {
	f := setUp(t)
	for _, c := range [][3]string{
		{keyFormat, "2", "use a newer cked"},
		{keyCluster, `{"nodes":[]}`, "cluster: "},
		{keyConstraints, `{"control-plane-count":0}`, "constraints: control-plane-count is 0; use 1 or more"},
		{"decommissions/data/0000000000000009", `{"queue":"decommission","index":"1"}`, "not those of its key"},
		{"records/0000000000000009", "{", "not the record"},
		{keySabakanURL, "sabakan", "sabakan/url: "},
		{keyTemplate, "{", "sabakan/template: "},
		{keyInstances, "[]", "provider/instances: "},
		{"large", strings.Repeat("a", maxRequest), "no value above"},
	} {
		b := formatOne(t)
		b[c[0]] = c[1]
		wantWords(t, f.Import(f.ctx, b), c[2])
	}
	if b := f.exported(); len(b) > 0 {
		t.Errorf("%d keys were written", len(b))
	}
	const whole = `{"kind":"cked-state","values":{}}`
	for _, text := range []string{"", "{}", ckeCluster, whole[:len(whole)-1], whole + whole, `{"kind":"cked-state","values":{},"binnary":{}}`} {
		_, err := ReadBackup([]byte(text))
		wantWords(t, err, "not a whole file")
	}
}
