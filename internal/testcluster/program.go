package testcluster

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

// programsDir returns the folder of the Kubernetes programs, installing them if need be.
func programsDir(ctx context.Context) (string, error) {
	_, source, _, _ := runtime.Caller(0)
	script := filepath.Join(filepath.Dir(source), "..", "..", "scripts", "kube-programs")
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

// startProgram runs cmd with its output in logFile. If it ends unasked, failed is told why.
func startProgram(cmd *exec.Cmd, logFile string, failed func(error)) (*Process, error) {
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

func (p *Process) kill() { p.End(os.Kill) }

func tail(file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	return end(text)
}

func end(text []byte) string { return string(text[max(0, len(text)-2000):]) }
