package storage

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

const (
	prefix = "/cked/"
	// never is a TTL or an interval that no test outlasts.
	never = time.Hour
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

var ana = state.Author{At: noon, By: "ana@ops1"}

// fixture is a Store on an etcd of its own.
type fixture struct {
	*Store
	t    *testing.T
	ctx  context.Context
	etcd *testetcd.Cluster
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, etcd: testetcd.New(t, testetcd.Options{})}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	store, err := Open(ctx, configOf(f.etcd))
	must(t, err)
	t.Cleanup(store.Close)
	f.Store, f.ctx = store, ctx
	return f
}

func configOf(c *testetcd.Cluster) *config.Config {
	return &config.Config{Etcd: config.Etcd{
		Endpoints: c.Endpoints, Prefix: prefix, Timeout: 30 * time.Second,
		Username: c.Username, Password: c.Password, CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile,
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, nil)
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

// put writes as etcdctl would, and returns the revision.
func (f *fixture) put(key, value string) int64 {
	f.t.Helper()
	resp, err := f.etcd.Client.Put(f.ctx, prefix+key, value)
	must(f.t, err)
	return resp.Header.Revision
}

func (f *fixture) raw(key string) string {
	f.t.Helper()
	resp, err := f.etcd.Client.Get(f.ctx, prefix+key)
	must(f.t, err)
	if len(resp.Kvs) == 0 {
		return ""
	}
	return string(resp.Kvs[0].Value)
}

func (f *fixture) load() *state.State {
	f.t.Helper()
	st, err := f.Load(f.ctx)
	must(f.t, err)
	return st
}

func (f *fixture) lead(name string, ttl time.Duration) *Lease {
	f.t.Helper()
	l, err := f.Campaign(f.ctx, name, ttl)
	must(f.t, err)
	return l
}

// add stores n new entries as an administrator.
func (f *fixture) add(n int) []*cked.Entry {
	f.t.Helper()
	st := f.load()
	change := adding(st, n)
	must(f.t, f.Commit(f.ctx, "", st, change))
	return change.Entries
}

func adding(st *state.State, n int) (change state.Change) {
	for i := range int64(n) {
		index := st.NextIndex[cked.Decommissions] + i
		name := fmt.Sprint("worker-", index)
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name)}}
		change.Entries = append(change.Entries, cked.NewEntry(index, node, cked.FromRequest, cked.Event{At: noon, By: "ana@ops1"}))
	}
	return change
}

func admitted(e *cked.Entry) *cked.Entry {
	e = e.Clone()
	e.Status, e.Attempt = cked.Draining, &cked.Attempt{}
	return e
}

func cancelEntry(e *cked.Entry) bool { return e.Cancel(cked.Event{At: noon, By: "ana@ops1"}) }

func (f *fixture) until(what string, holds func() bool) {
	f.t.Helper()
	for !holds() {
		if delay.For(f.ctx, 5*time.Millisecond) != nil {
			f.t.Fatal("gave up waiting until " + what)
		}
	}
}

// deposeAll revokes every candidate's lease.
func (f *fixture) deposeAll() {
	resp, err := f.client.Get(f.ctx, prefixLeader, clientv3.WithPrefix())
	must(f.t, err)
	for _, kv := range resp.Kvs {
		f.revoke(clientv3.LeaseID(kv.Lease))
	}
}
