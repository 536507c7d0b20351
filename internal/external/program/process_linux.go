package program

import "syscall"

// executable returns a path that holds even after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// attributes gives a program a process group. Pdeathsig covers the moment before the reaper knows of it.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
