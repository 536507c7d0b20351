package testetcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"
)

// A Member is one etcd server. Its data and ports outlast Stop.
type Member struct {
	Name        string
	Endpoint    string
	PeerURL     string
	PeerAddress string // the host in PeerURL: 127.0.0.1 for the first member, 127.0.0.2 for the second, ...

	config embed.Config
	grpc   atomic.Pointer[grpc.Server]

	mu   sync.Mutex
	etcd *embed.Etcd // nil while stopped
}

// Stop ends the member, if it runs, and cuts its clients off.
func (m *Member) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.etcd == nil {
		return
	}
	// Close alone would give open watches seven seconds to finish.
	if server := m.grpc.Swap(nil); server != nil {
		server.Stop()
	}
	// And it would wait for ever on a member that has yet to find a quorum.
	m.etcd.Server.HardStop()
	m.etcd.Close()
	m.etcd = nil
}

// Restart stops the member if it runs, and starts it. It returns once the member
// listens, since serving may take a quorum that is not back yet; see WaitReady.
func (m *Member) Restart() (err error) {
	m.Stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	config := m.config
	config.ServiceRegister = m.grpc.Store
	if m.etcd, err = embed.StartEtcd(&config); err != nil {
		m.etcd = nil
		return fmt.Errorf("start %s: %w", m.Name, err)
	}
	return nil
}

// WaitReady returns once the member has joined a quorum since it started.
func (m *Member) WaitReady(ctx context.Context) error {
	m.mu.Lock()
	etcd := m.etcd
	m.mu.Unlock()
	if etcd == nil {
		return fmt.Errorf("%s is stopped; call Restart first", m.Name)
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s has joined no quorum: %w", m.Name, ctx.Err())
	}
}

// Leads reports whether the member runs, and takes itself for the leader.
func (m *Member) Leads() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.etcd != nil && m.etcd.Server.Leader() == m.etcd.Server.MemberID()
}

// CopyTo copies the member's data into a new folder. It is down meanwhile.
func (m *Member) CopyTo(dir string) error {
	m.Stop()
	return errors.Join(os.CopyFS(dir, os.DirFS(m.config.Dir)), m.Restart())
}

// RestartOn restarts the member on a copy that CopyTo has made, and so at that copy's revision.
func (m *Member) RestartOn(dir string) error {
	m.Stop()
	m.config.Dir = dir
	return m.Restart()
}
