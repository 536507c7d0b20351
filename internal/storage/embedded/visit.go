package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
)

// Exists reports whether a data directory holds state, or may do so out of this user's sight.
func Exists(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, etcdFolder))
	return !os.IsNotExist(err)
}

// Visit is Start for a program that works on the state while its server is not running.
func Visit(ctx context.Context, dataDir string) (*Etcd, error) {
	// The server could not open the files that root would leave behind.
	if info, err := os.Stat(dataDir); err == nil {
		if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
			return nil, fmt.Errorf("no server is running on %s, and it belongs to user %d; run this as that user, with sudo -u '#%[2]d'", dataDir, owner)
		}
	}
	return Start(ctx, dataDir, slog.New(slog.DiscardHandler))
}
