//go:build mtest

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// enclosedVariable tells the second run of the program from the first.
	enclosedVariable = "CKED_MTEST_ENCLOSED"
	// scratch is covered by a file system that only the enclosure sees.
	scratch = "/run"
)

// Enclose starts this program again as the first process of new PID, mount and network
// namespaces, and returns nil there. In the first run it does not return, unless it fails.
//
// Every process, link, route, mount and file of a Lab lives in those namespaces, so the kernel
// takes them all away when either run ends, however it ends.
func Enclose() error {
	if enclosed() {
		return errors.Join(furnish(), startRouter())
	}
	if os.Geteuid() != 0 {
		return errors.New("the multi-host tests make namespaces; run them as root")
	}
	// A parent-death signal belongs to a thread, at both ends.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = []string{enclosedVariable + "=1", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", programsVariable + "=" + os.Getenv(programsVariable)}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		// Go makes the mounts of a namespace private only if it comes from unshare.
		Unshareflags: unix.CLONE_NEWNS,
		Pdeathsig:    unix.SIGKILL,
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return fmt.Errorf("making namespaces: %w; in a container, make it a privileged one", err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

func enclosed() bool { return os.Getpid() == 1 && os.Getenv(enclosedVariable) != "" }

func furnish() error {
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	if err := unix.Mount("lab", scratch, "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("mounting %s: %w", scratch, err)
	}
	return os.Setenv("TMPDIR", scratch)
}
