//go:build !linux

package program

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// attributes gives a program a process group.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
