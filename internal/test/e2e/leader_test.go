package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// candidates waits until so many servers campaign, and returns their leases, the leader's first.
func candidates(w *world, n int) (leases []clientv3.LeaseID) {
	w.t.Helper()
	w.eventually("the candidates", func() error {
		resp, err := w.etcd.Client.Get(w.ctx, "/cked/leader/", clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		if err != nil || len(resp.Kvs) != n {
			return fmt.Errorf("they are %v: %w", resp, err)
		}
		for _, kv := range resp.Kvs {
			leases = append(leases, clientv3.LeaseID(kv.Lease))
		}
		return nil
	})
	return leases
}

func put(w *world, key, value string) {
	w.t.Helper()
	_, err := w.etcd.Client.Put(w.ctx, "/cked/"+key, value)
	w.must(err)
}

func TestKillingTheLeaderMidDrainChangesNothingInTheOutcome(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 4, "1")
	w.addNodes("n2", "n3")
	direct := w.kubeconfig
	// The leader's second eviction never arrives, so it dies with that record open.
	var evictions atomic.Int32
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/eviction") && evictions.Add(1) > 1 {
			<-w.ctx.Done()
			return true
		}
		return false
	})
	leader := spawn(w, "--session-ttl", "5s")
	awaitLeader(w)
	w.kubeconfig = direct
	spawn(w)
	candidates(w, 2)
	report := watchReady(w)
	w.add("n1")
	w.eventually("the second eviction", func() error { return contains(fmt.Sprint(evictions.Load() > 1), "true") })

	leader.end(syscall.SIGKILL)

	w.awaitDone("n1", cked.Removed)
	w.must(w.WaitReady(w.ctx, "web", 4))
	equal(w, "fewest Ready", report().Fewest["web"], 3)
	equal(w, "pods made", report().Created["web"], 4)
	equal(w, "deletes", len(w.sent("delete", "nodes")), 1)
	awaitPhase(w, "completed")
	unfinished := slices.DeleteFunc(w.history(), func(r cked.Record) bool { return r.Status == cked.RecordCompleted || r.Command.Name != "evict-pods" })
	if len(unfinished) == 0 || unfinished[0].Status != cked.RecordCancelled || unfinished[0].Error != "its leader stopped" {
		t.Errorf("the unfinished evictions are %+v; want the orphan, cancelled", unfinished)
	}
}

func TestWorkStopsWhileEtcdIsDownAndResumesAfter(t *testing.T) {
	w := newBlockedWorld(t)
	w.sessionTTL = 3 * time.Second
	w.serve()
	w.serve()
	candidates(w, 2)
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)

	logged := len(w.log.String())

	w.etcd.Members[0].Stop()

	w.eventually("both servers give up", func() error {
		if log := w.log.String()[logged:]; strings.Count(log, "not renewed in time") < 2 {
			return errors.New(log)
		}
		return nil
	})
	setMaxUnavailable(w, "web", 1)
	w.expect(1, "status", "does not answer", "check that it runs")
	w.never("create", "pods/eviction")
	w.must(w.etcd.Members[0].Restart())
	awaitLeader(w)
	w.awaitDone("n1", cked.Removed)
}

func TestARevokedLeaseEndsTheTermOrTheCampaignAndAnotherBegins(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)

	revoked := candidates(w, 2)
	for _, lease := range slices.Backward(revoked) {
		_, err := w.etcd.Client.Revoke(w.ctx, lease)
		w.must(err)
	}

	candidates(w, 2)
	setMaxUnavailable(w, "web", 1)
	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"web", "web"})
}

func TestAnOutsideEtcdWithTLSAndAPassword(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.etcd = testetcd.New(t, testetcd.Options{TLS: true, Password: "secret"})
	login := func(password string) {
		configure(w, fmt.Sprintf("prefix: /tokyo/\ntls-ca-file: %s\ntls-cert-file: %s\ntls-key-file: %s\nusername: %s\npassword: %s\ntimeout: 30s\n",
			w.etcd.CAFile, w.etcd.CertFile, w.etcd.KeyFile, w.etcd.Username, password))
	}
	login("wrong")
	w.expect(1, "status", "set username and password")
	login("secret")
	w.serve()

	w.add("n1", "--wait")

	resp, err := w.etcd.Client.Get(w.ctx, "/tokyo/records/0000000000000001")
	w.must(err)
	var record cked.Record
	w.must(json.Unmarshal(resp.Kvs[0].Value, &record))
	equal(w, "the first operation", record.Operation, "mark-node")
}

func TestAnUnreadableValueIsReportedRetiresNothingAndStays(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	const cutShort = `{"nodes":[{"hostname":"n2"}`
	put(w, "cluster", cutShort)
	put(w, "decommissions/data/0000000000000000", "nonsense")
	w.serve()

	awaitPhase(w, "halted", `"key": "cluster"`, `"key": "decommissions/data/0000000000000000"`)

	w.expect(1, "cluster get", "ckecli cluster set")
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPaused, "cluster")
	resp, err := w.etcd.Client.Get(w.ctx, "/cked/cluster")
	w.must(err)
	equal(w, "the stored value", string(resp.Kvs[0].Value), cutShort)
	w.setCluster("name: mended")
	w.awaitDone("n1", cked.Removed)

	w.setCluster(listing("n2", "n3"))
	awaitPhase(w, "completed", "n3")
	put(w, "cluster", cutShort)
	w.expect(1, "cluster set "+w.file("short.yml", listing("n2")), "drops n3", "unreadable", "--yes")
}
