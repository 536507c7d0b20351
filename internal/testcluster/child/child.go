// Package child finds the programs that tests need, and runs them so that none outlives its test.
package child

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Dir returns the folder that one of the project's scripts prints, having installed programs in it if need be.
func Dir(ctx context.Context, script string) (string, error) {
	_, source, _, _ := runtime.Caller(0)
	script = filepath.Join(filepath.Dir(source), "..", "..", "..", "scripts", script)
	cmd := exec.CommandContext(ctx, script)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", script, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Start runs a program until kill is called or this process ends. When it exits, exited is told why.
func Start(path string, args []string, logFile string, exited func(error)) (kill func(), err error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = diesWithParent()
	// An environment of its own keeps the user's proxy and Kubernetes settings out; it trades memory for CPU.
	cmd.Env = []string{"GOGC=200"}

	started, done := make(chan error), make(chan struct{})
	go func() {
		defer close(done)
		// The parent-death signal is sent when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState says the same
			exited(fmt.Errorf("%s ended (%s):\n%s", path, cmd.ProcessState, tail(logFile)))
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill() // fails only if it has already ended
		<-done
	}, nil
}

func tail(file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-2000):])
}
