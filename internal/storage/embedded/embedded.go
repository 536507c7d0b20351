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

// etcdFolder is etcd's own part of the data directory, and draftFolder where that is first made.
const etcdFolder, draftFolder = "etcd", "etcd.new"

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

	var e *Etcd
	if err = found(ctx, dataDir, log); err == nil {
		e, err = run(ctx, filepath.Join(dataDir, etcdFolder), log, url.URL{Scheme: "unix", Path: socket})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting etcd in %s: %w", dataDir, err), lock.Close())
	}
	e.lock = lock
	return e, nil
}

// found makes etcd's folder, if there is none, whole or not at all. A first start that is cut short
// can leave a log that names no member, on which every later one would wait for ever.
func found(ctx context.Context, dataDir string, log *slog.Logger) error {
	if Exists(dataDir) {
		return nil
	}
	// No client can reach the draft, so it never holds state.
	draft := filepath.Join(dataDir, draftFolder)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	e, err := run(ctx, draft, log)
	if err != nil {
		return err
	}
	e.halt()
	if err := os.Rename(draft, filepath.Join(dataDir, etcdFolder)); err != nil {
		return err
	}
	dir, err := fileutil.OpenDir(dataDir)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Fsync(dir), dir.Close())
}

// run returns a member once it is ready.
func run(ctx context.Context, dir string, log *slog.Logger, listen ...url.URL) (_ *Etcd, err error) {
	e := &Etcd{}
	c := embed.NewConfig()
	c.Name, c.Dir = "cked", dir
	c.ListenClientUrls, c.AdvertiseClientUrls = listen, listen
	c.ListenPeerUrls = nil
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	c.EnableGRPCGateway = false
	// A lone member has nobody to wait for before it elects itself.
	c.TickMs, c.ElectionMs = 50, 250
	c.AutoCompactionMode, c.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(bridge(log, &e.stopping))
	c.ServiceRegister = e.grpc.Store
	if e.etcd, err = embed.StartEtcd(c); err != nil {
		return nil, err
	}
	select {
	case <-e.etcd.Server.ReadyNotify():
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		e.halt()
		return nil, context.Cause(ctx)
	}
	return e, nil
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
	e.halt()
	_ = e.lock.Close()
}

func (e *Etcd) halt() {
	e.stopping.Store(true)
	// Close alone would give open watches five seconds to finish.
	if server := e.grpc.Load(); server != nil {
		server.Stop()
	}
	e.etcd.Server.Stop()
	e.etcd.Close()
}
