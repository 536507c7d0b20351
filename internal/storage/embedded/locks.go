package embedded

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cked/cked/internal/delay"
)

// A lockFile is a file in the data directory by which its programs take turns. The kernel frees
// the lock of one that dies.
type lockFile string

const (
	// serverLock is held by a server, from when it asks for the directory until it stops.
	serverLock lockFile = "server.lock"
	// doorLock is held while etcd starts or a visitor stops it, and for the moment in which a program
	// finds out who has the directory.
	doorLock lockFile = "door.lock"
	// guestsLock is shared by the visitors that use an etcd which another program runs.
	guestsLock lockFile = "guests.lock"
)

// lookAgain is the pause between two tries at a lock.
const lookAgain = 20 * time.Millisecond

// lock is a lock that is held, or the zero value.
type lock struct{ file *os.File }

func (l lock) release() {
	if l.file != nil {
		// Closing alone would leave it to a child process that has been forked and has yet to exec.
		_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
		_ = l.file.Close()
	}
}

// try returns syscall.EWOULDBLOCK if the lock is taken. how is syscall.LOCK_SH or syscall.LOCK_EX.
func (f lockFile) try(dataDir string, how int) (lock, error) {
	file, err := os.OpenFile(filepath.Join(dataDir, string(f)), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return lock{}, unusable(err)
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		return lock{}, errors.Join(err, file.Close())
	}
	return lock{file}, nil
}

// await is try until the lock is free or ctx ends.
func (f lockFile) await(ctx context.Context, dataDir string, how int) (lock, error) {
	for {
		l, err := f.try(dataDir, how)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return l, err
		}
		if delay.For(ctx, lookAgain) != nil {
			return lock{}, context.Cause(ctx)
		}
	}
}

// taken reports whether someone holds the lock. The caller holds doorLock.
func (f lockFile) taken(dataDir string) bool {
	l, err := f.try(dataDir, syscall.LOCK_SH)
	l.release()
	return err != nil
}
