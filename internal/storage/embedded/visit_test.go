package embedded

import (
	"log/slog"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/cked/cked/internal/config"
)

func clientOf(t *testing.T, dir string) *clientv3.Client {
	client, err := (&config.Etcd{Endpoints: []string{"unix://" + config.Socket(dir)}, Timeout: joinTimeout}).Client()
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestVisitorsAndAServerThatComeAtOnceAllGetTheirWritesIn(t *testing.T) {
	const visitors, visits = 4, 3
	dir := shortDir(t)
	var all errgroup.Group
	visited := make(chan struct{}, visitors*visits)
	for range visitors {
		all.Go(func() error {
			for range visits {
				visit, err := Join(t.Context(), dir)
				visited <- struct{}{}
				if err != nil {
					return err
				}
				_, err = clientOf(t, dir).Put(t.Context(), "k", "")
				if visit.Leave(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	<-visited
	server, err := Start(t.Context(), dir, slog.New(slog.DiscardHandler))
	must(t, err)
	defer server.Stop()
	must(t, all.Wait())

	resp, err := clientOf(t, dir).Get(t.Context(), "k")
	must(t, err)
	if writes := resp.Kvs[0].Version; writes != visitors*visits {
		t.Errorf("there were %d writes, want %d", writes, visitors*visits)
	}
}

func TestNoLeaseOutlastsItsEtcd(t *testing.T) {
	dir := shortDir(t)
	visit, err := Join(t.Context(), dir)
	must(t, err)
	client := clientOf(t, dir)
	lease, err := client.Grant(t.Context(), 3600)
	must(t, err)
	_, err = client.Put(t.Context(), "leader", "", clientv3.WithLease(lease.ID))
	must(t, err)
	visit.Leave()

	visit, err = Join(t.Context(), dir)
	must(t, err)
	defer visit.Leave()

	resp, err := clientOf(t, dir).Get(t.Context(), "leader")
	if must(t, err); resp.Count != 0 {
		t.Error("the key on the lease is still there")
	}
}
