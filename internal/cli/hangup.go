package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cked/cked/internal/delay"
)

// stopOnHangup ends the session's context when its terminal is closed, or the reader of its output
// has gone. Either would otherwise kill the program in the middle of its work.
func stopOnHangup(s *session) (release func()) {
	ctx, stop := context.WithCancel(s.ctx)
	hangups, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	// nohup asks for the run to go on.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangups, syscall.SIGHUP)
	}
	// This signal also comes from sockets, so it is only kept from killing.
	signal.Notify(pipes, syscall.SIGPIPE)
	out, errOut := s.out, s.err
	go func() {
		for len(hangups) == 0 && !readerGone(out) && !readerGone(errOut) {
			if delay.For(ctx, 100*time.Millisecond) != nil {
				return
			}
		}
		stop()
	}()
	s.ctx = ctx
	return stop
}

// readerGone reports whether a command's output is a pipe that nobody reads any more.
func readerGone(w io.Writer) bool {
	file := fileOf(w)
	if file == nil {
		return false
	}
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return false
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}} //nolint:gosec // A descriptor is a C int.
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
