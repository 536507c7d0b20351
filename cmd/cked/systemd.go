package main

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/cked/cked/server"
)

// startupPatience is the longest that `systemctl start` is kept waiting. A server may rightly wait far
// longer for its data directory or for a large cluster, and systemd would kill it after 90 seconds.
const startupPatience = time.Minute

// startup tells systemd when the server has started. It is nil if systemd does not ask.
type startup struct{ ready func() }

func beginStartup() *startup {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return nil
	}
	ready := sync.OnceFunc(func() {
		// The variable is unset, so that later hooks do not take the socket for their own.
		if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
			slog.Warn("cannot tell systemd that the server has started", "error", err)
		}
	})
	time.AfterFunc(startupPatience, ready)
	return &startup{ready}
}

// finish reports the start once `ckecli status` would succeed.
func (u *startup) finish(ctx context.Context, s *server.Server) {
	if u != nil && s.AwaitLeader(ctx) == nil {
		u.ready()
	}
}
