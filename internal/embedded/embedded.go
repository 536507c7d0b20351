// Package embedded runs the etcd that holds cked's state when no outside one is configured.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"

	"github.com/cked/cked/internal/config"
)

// ErrInUse says that another server has the data directory.
var ErrInUse = errors.New("another cked is running on this data directory")

// maxSocketPath is the limit of macOS, which is a little below that of Linux.
const maxSocketPath = 103

// etcdFolder is etcd's own part of the data directory.
const etcdFolder = "etcd"

// Etcd is a running member.
type Etcd struct {
	etcd     *embed.Etcd
	lock     *fileutil.LockedFile
	grpc     atomic.Pointer[grpc.Server]
	stopping atomic.Bool
}

// Start returns once etcd serves on the socket in dataDir. It listens nowhere else, because
// whoever can write the state can run hooks.
func Start(ctx context.Context, dataDir string, log *slog.Logger) (*Etcd, error) {
	socket := config.Socket(dataDir)
	if len(socket) > maxSocketPath {
		return nil, fmt.Errorf("%s is too long a path for a Unix socket; choose a shorter --data-dir", socket)
	}
	lock, err := claim(dataDir)
	if err != nil {
		return nil, err
	}

	e := &Etcd{lock: lock}
	c := embed.NewConfig()
	c.Name, c.Dir = "cked", filepath.Join(dataDir, etcdFolder)
	c.ListenClientUrls = []url.URL{{Scheme: "unix", Path: socket}}
	c.AdvertiseClientUrls = c.ListenClientUrls
	c.ListenPeerUrls = nil
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	c.EnableGRPCGateway = false
	// A lone member has nobody to wait for before it elects itself.
	c.TickMs, c.ElectionMs = 50, 250
	c.AutoCompactionMode, c.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(bridge(log, &e.stopping))
	c.ServiceRegister = e.grpc.Store
	if e.etcd, err = embed.StartEtcd(c); err != nil {
		return nil, errors.Join(fmt.Errorf("starting etcd in %s: %w", dataDir, err), lock.Close())
	}
	select {
	case <-e.etcd.Server.ReadyNotify():
		return e, nil
	case <-ctx.Done():
		e.Stop()
		return nil, context.Cause(ctx)
	}
}

func claim(dataDir string) (*fileutil.LockedFile, error) {
	if shared(dataDir) {
		return nil, fmt.Errorf("%s is shared with other users, and cked would close it to them; name a folder inside it with --data-dir", dataDir)
	}
	err := os.MkdirAll(dataDir, 0o700)
	if err == nil {
		err = os.Chmod(dataDir, 0o700)
	}
	var lock *fileutil.LockedFile
	if err == nil {
		lock, err = fileutil.TryLockFile(filepath.Join(dataDir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	}
	switch {
	case errors.Is(err, fileutil.ErrLocked):
		return nil, fmt.Errorf("%w (%s); drive it with ckecli, or give several servers an outside etcd", ErrInUse, dataDir)
	case err != nil:
		return nil, fmt.Errorf("cannot use the data directory: %w; choose one that you own with --data-dir", err)
	}
	return lock, nil
}

// shared reports whether dir is a folder like /tmp. A fresh tmpfs volume has that mode too, but is empty.
func shared(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&os.ModeSticky == 0 {
		return false
	}
	files, err := os.ReadDir(dir)
	return err != nil || len(files) > 0
}

// Stop shuts etcd down and frees the data directory.
func (e *Etcd) Stop() {
	e.stopping.Store(true)
	// Close alone would give open watches five seconds to finish.
	if server := e.grpc.Load(); server != nil {
		server.Stop()
	}
	e.etcd.Server.Stop()
	e.etcd.Close()
	_ = e.lock.Close()
}
