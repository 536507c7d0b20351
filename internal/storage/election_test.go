package storage

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/model/state"
)

// follow starts a second campaign, and returns its lease and its outcome once it is in line.
func (f *fixture) follow(name string, ttl time.Duration) (id clientv3.LeaseID, outcome <-chan error) {
	done := make(chan error, 1)
	go func() {
		_, err := f.Campaign(f.ctx, name, ttl)
		done <- err
	}()
	f.until(name+" is in line", func() bool {
		resp, err := f.client.Get(f.ctx, prefixLeader, clientv3.WithLastCreate()...)
		must(f.t, err)
		id = clientv3.LeaseID(resp.Kvs[0].Lease)
		return string(resp.Kvs[0].Value) == name
	})
	return id, done
}

func (f *fixture) revoke(id clientv3.LeaseID) {
	f.t.Helper()
	_, err := f.etcd.Client.Revoke(f.ctx, id)
	must(f.t, err)
}

func TestResigningHandsOverAndTakesTheStatusAlong(t *testing.T) {
	f := setUp(t)
	a := f.lead("a", never)
	must(t, a.SetStatus(f.ctx, state.Status{Phase: state.Completed, Timestamp: noon}))
	_, b := f.follow("b", never)
	if leader, status := f.load().Leader, f.raw(keyStatus); leader != "a" || len(b) > 0 || status != `{"phase":"completed","timestamp":"2026-01-05T12:00:00Z"}` {
		t.Errorf("%s leads with the status %s", leader, status)
	}
	must(t, a.Check())

	a.Resign()
	wantError(t, a.Check(), ErrNotLeader)
	must(t, <-b)
	if st := f.load(); st.Leader != "b" || st.Status != nil {
		t.Errorf("%s leads with the status %v", st.Leader, st.Status)
	}
}

func TestARevokeEndsTheTermBeforeTheNextRenewal(t *testing.T) {
	f := setUp(t)
	a := f.lead("a", never)
	f.revoke(a.id)
	<-a.Context().Done()
	wantError(t, a.Check(), ErrNotLeader)
}

func TestARevokeEndsTheCampaign(t *testing.T) {
	f := setUp(t)
	f.lead("a", never)
	id, b := f.follow("b", 4*time.Second)
	f.revoke(id)
	wantError(t, <-b, ErrNotLeader)
}

func TestARevokedCandidateDoesNotWinWhenItsTurnComes(t *testing.T) {
	f := setUp(t)
	a := f.lead("a", never)
	id, b := f.follow("b", never)
	f.revoke(id)
	a.Resign()
	wantError(t, <-b, ErrNotLeader)
}

func TestLosingEtcdEndsTermAndCampaign(t *testing.T) {
	f := setUp(t)
	a := f.lead("a", 4*time.Second)
	_, b := f.follow("b", 4*time.Second)
	f.etcd.Members[0].Stop()
	<-a.Context().Done()
	wantError(t, a.Check(), ErrNotLeader)
	a.Resign()
	if err := <-b; err == nil || f.ctx.Err() != nil {
		t.Errorf("the campaign ended with %v", err)
	}
}

func TestALeaseIsRenewedAndNotTrustedPastItsTTL(t *testing.T) {
	f := setUp(t)
	a := f.lead("a", 8*time.Second)
	won := time.Now()
	f.until("the lease is renewed", func() bool { return a.renewed.Load().After(won.Add(time.Second)) })
	must(t, a.Check())

	frozen := &Lease{ttl: never, ctx: a.ctx, lose: a.lose}
	frozen.renewed.Store(new(time.Now().Add(-never)))
	wantError(t, frozen.Check(), ErrNotLeader)
}
