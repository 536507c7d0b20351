// Package program runs the command lines of cluster.yml, with bounded time and output.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

const (
	// kept is how much of the end of each output is kept.
	kept = 64 << 10
	// lingering is how long output is read once the program has exited, should a child keep it open.
	lingering = time.Second
)

// Run runs a program as cked.Infrastructure describes.
func Run(ctx context.Context, p cked.Program) (cked.Exit, error) {
	var stdout tail
	exit, err := Stream(ctx, p, &stdout)
	exit.Stdout = stdout.String()
	return exit, err
}

// Stream is Run with the standard output going to a writer.
func Stream(ctx context.Context, p cked.Program, stdout io.Writer) (cked.Exit, error) {
	if len(p.Args) == 0 {
		return cked.Exit{}, errors.New("the command is empty")
	}
	line := cked.CommandLine(p.Args)
	if err := theReaper.ensure(); err != nil {
		return cked.Exit{Status: -1}, fmt.Errorf("%s: %w", line, err)
	}
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.Timeout, fmt.Errorf("it did not end within %s", p.Timeout))
		defer cancel()
	}
	var both tail
	cmd := exec.CommandContext(ctx, p.Args[0], p.Args[1:]...) //nolint:gosec // Running the administrator's command is the point.
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(p.Stdin), io.MultiWriter(stdout, &both), &both
	cmd.SysProcAttr = attributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = lingering

	err := run(cmd)
	// A secret may hold a control character, or be split by a colour code.
	output := line.Redact(phrase.Plain(line.Redact(both.String())))
	exit := cked.Exit{Status: cmd.ProcessState.ExitCode(), LastLine: lastLine(output)}
	switch _, failed := errors.AsType[*exec.ExitError](err); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay) || failed && exit.Status > 0:
		return exit, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return exit, fmt.Errorf("%s: %w", line, err)
}

// run runs a command whose process group does not outlive this process.
func run(cmd *exec.Cmd) error {
	// Pdeathsig comes when the thread that started the command ends, so no other goroutine may have it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		// The error around the cause quotes the program, which may be a whole command line.
		return cmp.Or(errors.Unwrap(err), err)
	}
	release := theReaper.watch(cmd.Process.Pid)
	defer release()
	return cmd.Wait()
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > 2*kept {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-kept:])]
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data[max(len(t.data)-kept, 0):])
}

func lastLine(output string) string {
	text := strings.TrimSpace(output)
	return phrase.Clip(text[strings.LastIndexAny(text, "\r\n")+1:])
}
