package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/delay"
)

// Exists reports whether a data directory holds state, or may do so out of this user's sight.
func Exists(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, etcdFolder))
	return !os.IsNotExist(err)
}

const (
	// joinTimeout bounds the wait for a program that is starting or stopping etcd.
	joinTimeout = time.Minute
	// leaveTimeout bounds the wait of a visitor that runs etcd for its guests.
	leaveTimeout = 30 * time.Second
)

// Visit is one command's use of a data directory. etcd answers on the socket until Leave, unless a
// server runs it and that stops.
type Visit struct {
	dataDir string
	// etcd is set if this visitor runs it. Otherwise it is a guest.
	etcd  *Etcd
	guest lock
	// Served says that a server has the directory, or is waiting for it.
	Served bool
}

// Join uses the etcd that runs in a data directory, or runs one. It makes the state if there is none.
func Join(ctx context.Context, dataDir string) (*Visit, error) {
	v := &Visit{dataDir: dataDir}
	// The server could not open the files that root would leave behind.
	if info, err := os.Stat(dataDir); err == nil {
		if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
			if v.Served = answers(ctx, dataDir); v.Served {
				return v, nil
			}
			return nil, fmt.Errorf("no server can be reached on %s, and it belongs to user %d; run this as that user, with sudo -u '#%[2]d'", dataDir, owner)
		}
	}
	if err := prepare(dataDir); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeoutCause(ctx, joinTimeout,
		fmt.Errorf("another cked or ckecli has had %s for %s and does not answer; check whether it is suspended", dataDir, joinTimeout))
	defer cancel()
	for {
		err := atDoor(waiting, dataDir, func() error { return v.enter(ctx) })
		if err == nil {
			return v, nil
		} else if !errors.Is(err, errTaken) {
			return nil, err
		}
		if delay.For(waiting, lookAgain) != nil {
			return nil, context.Cause(waiting)
		}
	}
}

func (v *Visit) enter(ctx context.Context) (err error) {
	v.Served = serverLock.taken(v.dataDir)
	switch {
	case answers(ctx, v.dataDir):
		v.guest, err = guestsLock.await(ctx, v.dataDir, syscall.LOCK_SH)
	case v.Served:
		err = errTaken
	default:
		v.etcd, err = host(ctx, v.dataDir, slog.New(slog.DiscardHandler), roomToVisit)
	}
	return err
}

func answers(ctx context.Context, dataDir string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", config.Socket(dataDir))
	return err == nil && conn.Close() == nil
}

// Hosts reports whether this visitor runs etcd.
func (v *Visit) Hosts() bool { return v.etcd != nil }

// Leave ends the visit. If it runs etcd, it lets its guests finish first, and admits no new ones meanwhile.
func (v *Visit) Leave() {
	v.guest.release()
	if v.etcd == nil {
		return
	}
	// A guest that is suspended must not keep this program from ending, so a lock may be gone without.
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	door, _ := doorLock.await(ctx, v.dataDir, syscall.LOCK_EX)
	defer door.release()
	guests, _ := guestsLock.await(ctx, v.dataDir, syscall.LOCK_EX)
	defer guests.release()
	v.etcd.Stop()
}
