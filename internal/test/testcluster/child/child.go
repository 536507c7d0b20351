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
	"sync/atomic"
)

// Dir returns the folder that one of the project's scripts prints, having installed programs in it if need be.
func Dir(ctx context.Context, script string) (string, error) {
	_, source, _, _ := runtime.Caller(0)
	script = filepath.Join(filepath.Dir(source), "..", "..", "..", "..", "scripts", script)
	cmd := exec.CommandContext(ctx, script)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", script, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// A Process is a program that runs until it is signalled or this process ends.
type Process struct {
	process   *os.Process
	signalled atomic.Bool
	done      chan struct{}
}

// Start runs cmd with its output in logFile. If it ends unasked, failed is told why.
func Start(cmd *exec.Cmd, logFile string, failed func(error)) (*Process, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = diesWithParent()

	p, started := &Process{done: make(chan struct{})}, make(chan error)
	go func() {
		defer close(p.done)
		// The parent-death signal is sent when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = cmd.Wait() // ProcessState says the same
		if !p.signalled.Load() {
			failed(fmt.Errorf("%s ended (%s):\n%s", cmd.Path, cmd.ProcessState, tail(logFile)))
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.process = cmd.Process
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.process.Pid }

// End sends a signal, and returns once the process has ended.
func (p *Process) End(signal os.Signal) {
	p.signalled.Store(true)
	_ = p.process.Signal(signal) // fails only if it has already ended
	<-p.done
}

// Kill is End with SIGKILL.
func (p *Process) Kill() { p.End(os.Kill) }

func tail(file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	return Tail(text)
}

// Tail returns as much of the end of an output as an error can carry.
func Tail(text []byte) string { return string(text[max(0, len(text)-2000):]) }

// Command prepares a program with an environment of its own, which keeps the user's proxy and
// Kubernetes settings out, and trades memory for CPU.
func Command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = []string{"GOGC=200"}
	return cmd
}
