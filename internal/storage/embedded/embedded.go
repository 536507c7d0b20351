// Package embedded runs the etcd that holds cked's state when no outside one is configured.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/lease"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/delay"
)

// ErrInUse says that another server has the data directory.
var ErrInUse = errors.New("another cked is running on this data directory")

// errTaken says that another program runs etcd in the data directory, or is about to.
var errTaken = errors.New("another program has the data directory")

// maxSocketPath is the limit of macOS, which is a little below that of Linux.
const maxSocketPath = 103

// etcdFolder is etcd's own part of the data directory, and draftFolder where that is first made.
const etcdFolder, draftFolder = "etcd", "etcd.new"

// Etcd is a running member.
type Etcd struct {
	etcd     *embed.Etcd
	lock     *fileutil.LockedFile
	server   lock
	grpc     atomic.Pointer[grpc.Server]
	stopping atomic.Bool
}

// Start runs a server's etcd, and returns once that serves on the socket in dataDir. It waits for a
// visitor that has the directory, and refuses to share it with another server.
func Start(ctx context.Context, dataDir string, log *slog.Logger) (*Etcd, error) {
	if err := prepare(dataDir); err != nil {
		return nil, err
	}
	server, err := announce(ctx, dataDir)
	if err != nil {
		return nil, err
	}
	waiting := time.AfterFunc(5*time.Second, func() {
		log.Warn("waiting for the data directory, which a ckecli command or a `cked decommission` may have", "dir", dataDir)
	})
	defer waiting.Stop()
	for {
		var e *Etcd
		err := atDoor(ctx, dataDir, func() (err error) {
			e, err = host(ctx, dataDir, log, roomToServe)
			return err
		})
		if err == nil {
			e.server = server
			return e, nil
		}
		if errors.Is(err, errTaken) {
			err = delay.For(ctx, lookAgain)
		}
		if err != nil {
			server.release()
			return nil, err
		}
	}
}

// handover is how long another server is given to stop. Kubernetes starts the replacement of a
// deleted pod while that still runs, even with the strategy Recreate.
const handover = 5 * time.Second

// announce takes the server's lock. From then on no visitor starts etcd.
func announce(ctx context.Context, dataDir string) (server lock, err error) {
	for deadline := time.Now().Add(handover); time.Now().Before(deadline); {
		err = atDoor(ctx, dataDir, func() (err error) {
			server, err = serverLock.try(dataDir, syscall.LOCK_EX)
			return err
		})
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return server, err
		}
		if err := delay.For(ctx, lookAgain); err != nil {
			return server, err
		}
	}
	return server, fmt.Errorf("%w (%s); drive it with ckecli, or give several servers an outside etcd", ErrInUse, dataDir)
}

func atDoor(ctx context.Context, dataDir string, do func() error) error {
	door, err := doorLock.await(ctx, dataDir, syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer door.release()
	return do()
}

// host runs etcd on the socket in dataDir. It listens nowhere else, because whoever can write the
// state can run hooks. The caller holds doorLock.
func host(ctx context.Context, dataDir string, log *slog.Logger, room uint64) (*Etcd, error) {
	lock, err := fileutil.TryLockFile(filepath.Join(dataDir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, errTaken
	} else if err != nil {
		return nil, unusable(err)
	}
	if err := inspect(dataDir, room); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	var e *Etcd
	if err = found(ctx, dataDir, log); err == nil {
		e, err = run(ctx, filepath.Join(dataDir, etcdFolder), log, url.URL{Scheme: "unix", Path: config.Socket(dataDir)})
	}
	if err == nil {
		if err = cmp.Or(e.reclaimSpace(ctx), e.revokeLeases(ctx)); err != nil {
			e.halt()
		}
	}
	if err != nil {
		return nil, errors.Join(explainStart(dataDir, err), lock.Close())
	}
	e.lock = lock
	return e, nil
}

// revokeLeases removes the keys of programs that were killed, however long ago: etcd gives each
// lease its whole TTL again when it starts. A program that still lives takes a new lease.
func (e *Etcd) revokeLeases(ctx context.Context) error {
	resp, err := e.etcd.Server.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return err
	}
	for _, held := range resp.Leases {
		if _, err := e.etcd.Server.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: held.ID}); err != nil && !errors.Is(err, lease.ErrLeaseNotFound) {
			return err
		}
	}
	return nil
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
	// Nor has it followers, for which etcd would keep its last 5,000 writes in memory.
	c.SnapshotCatchUpEntries = 100
	c.AutoCompactionMode, c.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	crashes := &crashHook{dataDir: filepath.Dir(dir), log: log, starting: make(chan error, 1)}
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(bridge(log, &e.stopping).WithOptions(zap.WithFatalHook(crashes), zap.WithPanicHook(crashes)))
	c.ServiceRegister = e.grpc.Store
	started := make(chan error, 1)
	go func() {
		started <- survive(func() (err error) {
			e.etcd, err = embed.StartEtcd(c)
			return err
		})
	}()
	select {
	case err = <-started:
	case err = <-crashes.starting:
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-e.etcd.Server.ReadyNotify():
	case <-ctx.Done():
	case err := <-crashes.starting:
		return nil, err
	}
	if err := crashes.started(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		e.halt()
		return nil, context.Cause(ctx)
	}
	return e, nil
}

// prepare makes the data directory, and closes it to other users.
func prepare(dataDir string) error {
	if socket := config.Socket(dataDir); len(socket) > maxSocketPath {
		return fmt.Errorf("%s is too long a path for a Unix socket; choose a shorter --data-dir", socket)
	}
	if shared(dataDir) {
		return fmt.Errorf("%s is shared with other users, and cked would close it to them; name a folder inside it with --data-dir", dataDir)
	}
	err := os.MkdirAll(dataDir, 0o700)
	if err == nil {
		err = os.Chmod(dataDir, 0o700)
	}
	if err != nil {
		return unusable(err)
	}
	return nil
}

func unusable(err error) error {
	return fmt.Errorf("cannot use the data directory: %w; choose one that you own with --data-dir", err)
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
	e.server.release()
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
