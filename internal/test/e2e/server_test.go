package e2e

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/cked/cked/server"
)

// serve runs a server in this process, where the race detector sees it, and waits until some
// server leads. stop ends it as SIGTERM would.
func (w *world) serve() (stop func()) {
	w.t.Helper()
	config := server.Config{
		ConfigFile: w.configFile, Kubeconfig: w.kubeconfig, SessionTTL: w.sessionTTL, Interval: w.interval,
		Logger: slog.New(slog.NewTextHandler(io.MultiWriter(w.t.Output(), &w.log), &slog.HandlerOptions{Level: slog.LevelInfo})),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var s *server.Server
	// A role takes a moment to come into force.
	w.eventually("the server starts", func() (err error) {
		s, err = server.New(ctx, config)
		return err
	})
	w.handler = s.Handler()
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Errorf("the server failed: %v", err)
		}
		s.Close()
	})
	w.t.Cleanup(stop)
	awaitLeader(w)
	return stop
}

func awaitLeader(w *world) {
	w.t.Helper()
	w.eventually("a server leads", func() error { return w.try("status").err() })
}

// transcript is output that is read while it is still being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (w *world) awaitOutput(t *transcript, words ...string) {
	w.t.Helper()
	w.eventually("the output", func() error { return contains(t.String(), words...) })
}

var binDir string

// binaries builds cked and ckecli once, and returns their folder.
var binaries = sync.OnceValues(func() (_ string, err error) {
	if binDir, err = os.MkdirTemp("", "cked-bin"); err != nil {
		return "", err
	}
	if out, err := exec.Command("go", "build", "-o", binDir, "../../../cmd/...").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binDir, nil
})

func removeBinaries() { _ = os.RemoveAll(binDir) }

// process is a built program that the test has started.
type process struct {
	*exec.Cmd
	// exited is closed once it has ended.
	exited chan struct{}
}

// command prepares a built program, whose output goes to the test's log.
func (w *world) command(program string, args ...string) *exec.Cmd {
	w.t.Helper()
	dir, err := binaries()
	w.must(err)
	cmd := exec.Command(filepath.Join(dir, program), args...)
	cmd.Stdout, cmd.Stderr = w.t.Output(), w.t.Output()
	return cmd
}

// start runs a command until it ends or the test does.
func (w *world) start(cmd *exec.Cmd) *process {
	w.t.Helper()
	w.must(cmd.Start())
	p := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	w.t.Cleanup(func() { p.end(syscall.SIGKILL) })
	return p
}

// spawn runs the built cked on the world's etcd.
func spawn(w *world, args ...string) *process {
	w.t.Helper()
	return w.start(w.command("cked", append([]string{"--config", w.configFile, "--kubeconfig", w.kubeconfig, "--interval=1h", "--http=", "--dashboard="}, args...)...))
}

// end sends a signal, and waits for the process to end.
func (p *process) end(signal syscall.Signal) {
	_ = p.Process.Signal(signal)
	<-p.exited
}
