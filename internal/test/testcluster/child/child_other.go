//go:build !linux

package child

import "syscall"

// diesWithParent leaves the child in our process group, so that at least Ctrl-C reaches it.
func diesWithParent() *syscall.SysProcAttr { return nil }
