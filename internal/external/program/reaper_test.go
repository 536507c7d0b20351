package program

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cked/cked/internal/delay"
)

// TestMain lets this executable stand in for a server that runs one program. Its first reaper is
// killed on the way, and it says when the second is ready.
func TestMain(m *testing.M) {
	pipe := os.Getenv("SERVE_WITH_PIPE")
	if pipe == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	go func() {
		_, _ = Run(ctx, shell(`trap '' TERM HUP; (sleep 20; echo survived) >"$0" & wait`, pipe))
	}()
	other := func(than *os.Process) *os.Process {
		for {
			theReaper.mu.Lock()
			process, groups := theReaper.process, len(theReaper.groups)
			theReaper.mu.Unlock()
			if process != nil && process != than && groups > 0 {
				return process
			}
			_ = delay.For(ctx, time.Millisecond)
		}
	}
	first := other(nil)
	_ = first.Kill()
	other(first)
	fmt.Println("ready")
	_, _ = io.ReadAll(os.Stdin)
}

func TestAProgramsGroupDiesWithTheServersEvenIfAReaperWasKilled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), os.Args[0])
	server.Env, server.SysProcAttr = append(os.Environ(), "SERVE_WITH_PIPE="+path), &syscall.SysProcAttr{Setpgid: true}
	_, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()

	if err := syscall.Kill(-server.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}

	_ = server.Wait()
	if said, err := io.ReadAll(pipe); err != nil || len(said) > 0 {
		t.Errorf("the child said %q, %v", said, err)
	}
}
