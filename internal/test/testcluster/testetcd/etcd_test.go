package testetcd_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDataAndWatchesOutlastARestartOfEveryMember(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := testetcd.New(t, testetcd.Options{Members: 3})
	put, err := c.Client.Put(ctx, "key", "before")
	must(t, err)
	watch := c.Client.Watch(ctx, "key", clientv3.WithRev(put.Header.Revision+1), clientv3.WithPrevKV())

	for _, m := range c.Members {
		m.Stop()
	}
	// A member without a quorum can be stopped too.
	must(t, c.Members[0].Restart())
	for _, m := range c.Members {
		must(t, m.Restart())
	}
	for _, m := range c.Members {
		must(t, m.WaitReady(ctx))
	}

	_, err = c.Client.Put(ctx, "key", "after")
	must(t, err)
	if got := <-watch; len(got.Events) != 1 || string(got.Events[0].PrevKv.Value) != "before" {
		t.Errorf("the watch gave %v (%v), want the change from the value before", got.Events, got.Err())
	}
}

func TestACertificateDoesNotStandInForThePassword(t *testing.T) {
	t.Parallel()
	c := testetcd.New(t, testetcd.Options{TLS: true, Password: "secret"})
	_, err := c.Client.Put(t.Context(), "key", "value")
	must(t, err)

	tlsConfig, err := transport.TLSInfo{TrustedCAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile}.ClientConfig()
	must(t, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: c.Endpoints, TLS: tlsConfig, Logger: zap.NewNop()})
	must(t, err)
	defer client.Close()
	if _, err := client.Get(t.Context(), "key"); !errors.Is(err, rpctypes.ErrPermissionDenied) {
		t.Errorf("a read without the password gave %v, want it denied", err)
	}
}
