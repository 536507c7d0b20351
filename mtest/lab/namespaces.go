//go:build mtest

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cked/cked/internal/test/testcluster"
)

// Namespaces is the Kind that shares this machine's kernel. It returns once the services have been started.
func Namespaces(h *Host) error {
	cmd := exec.Command(h.Path("/lab/enter-namespaces"))
	cmd.Dir = h.Path("/")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	if err := h.start(cmd); err != nil {
		return err
	}
	if err := errors.Join(ip("link add "+h.Name+" type veth peer name eth0 netns "+h.pid()), h.route()); err != nil {
		return err
	}
	booted := "/proc/" + h.pid() + "/root/run/booted"
	return testcluster.Poll(context.Background(), h.Name+" to boot", func() error {
		if _, err := os.Stat(booted); err != nil {
			console, _ := os.ReadFile(h.LogFile("console")) // only to explain the failure
			return fmt.Errorf("its console says %q", console)
		}
		return nil
	})
}

// AddService has the host run a command from its next boot on. Nothing restarts one that ends.
func (h *Host) AddService(name string, command ...string) error {
	return h.Write("/etc/services/"+name, []byte("#!/bin/sh\nexec "+strings.Join(command, " ")+"\n"))
}

// Start starts a service, unless it is running. Like Signal and Stop, it is for a host in namespaces.
func (h *Host) Start(service string) error { return h.control("start", service) }

// Signal sends a signal to a service.
func (h *Host) Signal(service string, signal syscall.Signal) error {
	return h.control("signal", service, unix.SignalName(signal))
}

// Stop sends a signal to a service, and waits for it to end.
func (h *Host) Stop(service string, signal syscall.Signal) error {
	return h.control("stop", service, unix.SignalName(signal))
}

func (h *Host) control(args ...string) error {
	return h.Run(append([]string{"/lab/service"}, args...)...)
}

// Run runs a command to its end on a host in namespaces.
func (h *Host) Run(command ...string) error {
	return run(exec.Command("nsenter", append([]string{"--target", h.pid(), "--all"}, command...)...))
}
