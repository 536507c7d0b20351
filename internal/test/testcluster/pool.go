package testcluster

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

// pool holds the clusters that no test is using.
var pool struct {
	sync.Mutex
	open bool
	idle []*Cluster
}

var leases atomic.Int64

// Main runs a package's tests and stops the clusters that they leased. Call it from TestMain.
func Main(m *testing.M) int {
	pool.open = true
	code := m.Run()
	pool.Lock()
	defer pool.Unlock()
	for _, c := range pool.idle {
		c.Stop()
	}
	return code
}

// Lease gives the test a cluster of its own, with no nodes, a new Namespace and an empty audit log.
//
// When the test ends, every object that it made is deleted and the cluster serves the next test.
// Changes to the objects that Kubernetes itself starts with are not undone.
func Lease(t testing.TB) *Cluster {
	t.Helper()
	if !pool.open {
		t.Fatal("testcluster.Lease needs: func TestMain(m *testing.M) { testcluster.Main(m) }")
	}
	c, err := takeIdleOrStart(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.reset(context.Background()); err != nil {
			c.Stop()
			t.Errorf("reset the test cluster: %v", err)
			return
		}
		pool.Lock()
		defer pool.Unlock()
		pool.idle = append(pool.idle, c)
	})
	if err := c.useNamespace(t.Context(), fmt.Sprintf("test-%d", leases.Add(1))); err != nil {
		t.Fatal(err)
	}
	return c
}

func takeIdleOrStart(ctx context.Context) (*Cluster, error) {
	pool.Lock()
	if len(pool.idle) == 0 {
		pool.Unlock()
		return Start(ctx, Options{Audit: true})
	}
	defer pool.Unlock()
	c := pool.idle[0]
	pool.idle = pool.idle[1:]
	return c, nil
}
