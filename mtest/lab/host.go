//go:build mtest

package lab

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
)

// A Kind is a way to run a host. It powers one on, with a link of its name on the router.
type Kind func(*Host) error

// A Host has its own processes, network, name, machine ID and disk. Only IsOn may be called
// from several goroutines.
type Host struct {
	Name    string
	Address netip.Addr
	// Pods is the range that the router sends to this host.
	Pods netip.Prefix

	kind Kind
	lab  *Lab
	// dir holds the disk, and whatever else its kind keeps.
	dir string

	mu sync.Mutex
	// process takes the whole host with it. It is nil while the host is off.
	process *os.Process
	ended   sync.WaitGroup
}

// Add makes a host that is off. Its disk holds BusyBox and the named programs.
func (l *Lab) Add(name string, kind Kind, programs ...string) (*Host, error) {
	h := &Host{Name: name, kind: kind, lab: l, dir: filepath.Join(l.dir, name)}
	h.Address, h.Pods = addresses(len(l.hosts))
	l.hosts = append(l.hosts, h)
	return h, h.format(programs)
}

// IsOn reports whether the host has power.
func (h *Host) IsOn() bool { return h.running() != nil }

// PowerOn boots the host, unless it is on. The boot starts every service on its disk.
func (h *Host) PowerOn() error {
	if h.IsOn() {
		return nil
	}
	if err := h.unplug(); err != nil {
		return err
	}
	return h.kind(h)
}

// PowerOff stops the host dead. Its peers get no word, not even a closed connection.
func (h *Host) PowerOff() error {
	err := h.unplug()
	if process := h.running(); process != nil {
		_ = process.Kill() // fails only if it has already ended
	}
	h.ended.Wait()
	return err
}

func (h *Host) unplug() error {
	if _, err := net.InterfaceByName(h.Name); err != nil {
		return nil
	}
	return ip("link delete " + h.Name)
}

// start runs the process that is the host, with its output in the console's log.
func (h *Host) start(cmd *exec.Cmd) error {
	console, err := os.OpenFile(h.LogFile("console"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = console, console
	if err := errors.Join(cmd.Start(), console.Close()); err != nil {
		return err
	}
	h.setRunning(cmd.Process)
	h.ended.Go(func() {
		_ = cmd.Wait() // the console's log says why
		h.setRunning(nil)
	})
	return nil
}

func (h *Host) running() *os.Process {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process
}

func (h *Host) setRunning(process *os.Process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.process = process
}

// pid is one that no process has while the host is off.
func (h *Host) pid() string {
	if process := h.running(); process != nil {
		return strconv.Itoa(process.Pid)
	}
	return "0"
}
