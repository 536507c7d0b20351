package storage

import (
	"strings"
	"testing"

	"github.com/cked/cked"
)

const (
	rebootKey = "reboots/data/0000000000000000"
	// ckeReboot is as CKE's client writes it.
	ckeReboot = `{"index":"0","node":"192.0.2.7","status":"queued","last_transition_time":"0001-01-01T00:00:00Z","drain_backoff_expire":"0001-01-01T00:00:00Z"}`
)

// drainingReboot queues a reboot as CKE's client would, and admits it as the server would.
func (f *fixture) drainingReboot() *cked.Entry {
	f.t.Helper()
	f.put(rebootKey, ckeReboot)
	f.put("reboots/write-index", "1")
	e := admitted(f.load().Entry(cked.EntryID{Queue: cked.Reboots}))
	e.Node = "db-1"
	must(f.t, f.Save(f.ctx, "", e))
	return e
}

func (f *fixture) deleteKey(key string) {
	f.t.Helper()
	_, err := f.etcd.Client.Delete(f.ctx, prefix+key)
	must(f.t, err)
}

func TestACancelByCKEsClientIsNeverOverwritten(t *testing.T) {
	for name, cancel := range map[string]func(*fixture){
		"cancelled": func(f *fixture) { f.put(rebootKey, strings.Replace(f.raw(rebootKey), "draining", "cancelled", 1)) },
		"deleted":   func(f *fixture) { f.deleteKey(rebootKey) },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			stale := f.drainingReboot()
			cancel(f)
			stale.Status = cked.Rebooting
			wantError(t, f.Save(f.ctx, "", stale), cked.ErrChanged)

			item, e := f.raw(rebootKey), f.load().Entry(stale.ID())
			if e.Status != cked.Cancelling || e.Node != "db-1" || e.Attempt == nil {
				t.Fatalf("got %+v", e)
			}
			if must(t, f.Save(f.ctx, "", e)); f.raw(rebootKey) != item {
				t.Errorf("the item became %s", f.raw(rebootKey))
			}
			e.Status = cked.Cancelled
			if must(t, f.Save(f.ctx, "", e)); f.raw(rebootKey) != "" || f.load().Entry(e.ID()).Status != cked.Cancelled {
				t.Errorf("left as %s", f.raw(rebootKey))
			}
		})
	}
}

func TestANewItemAtAnOldIndexIsANewEntry(t *testing.T) {
	f := setUp(t)
	old := f.drainingReboot()
	old.Status, old.Result = cked.Done, cked.Rebooted
	must(t, f.Save(f.ctx, "", old))
	f.put(rebootKey, strings.Replace(ckeReboot, "192.0.2.7", "192.0.2.8", 1))
	restored, err := f.exported().State()
	must(t, err)
	for _, e := range []*cked.Entry{f.load().Entry(old.ID()), restored.Entry(old.ID())} {
		if e.Status != cked.Queued || e.Node != "192.0.2.8" {
			t.Errorf("got %+v", e)
		}
	}
}
