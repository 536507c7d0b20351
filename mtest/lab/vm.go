//go:build mtest

package lab

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// powerPort is where a virtual machine takes a line, "reboot" or "poweroff", and runs it.
const powerPort = "7000"

// modules are what a virtual machine needs of those that Debian may leave out of its kernel.
var modules = []string{
	"virtio", "virtio_ring", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci", "virtio_blk",
	"failover", "net_failover", "virtio_net", "overlay", "veth",
}

// VirtualMachine is the Kind with a kernel of its own, under QEMU. It returns while the host boots.
func VirtualMachine(h *Host) error {
	kernel, err := find("boot/vmlinuz-*")
	if err != nil {
		return err
	}
	image, initramfs := filepath.Join(h.dir, "disk.img"), filepath.Join(h.dir, "initramfs.cpio")
	if _, err := os.Stat(image); err != nil {
		if err := errors.Join(h.makeImage(image), h.makeInitramfs(initramfs)); err != nil {
			return err
		}
	}
	if err := errors.Join(ip("tuntap add "+h.Name+" mode tap"), h.route()); err != nil {
		return err
	}
	return h.start(exec.Command("qemu-system-x86_64", append(accelerators(),
		"-nodefaults", "-display", "none", "-serial", "stdio", "-m", "1G",
		"-kernel", kernel, "-initrd", initramfs, "-append", "console=ttyS0 quiet mitigations=off no_timer_check",
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+image,
		"-netdev", "tap,id=cable,script=no,downscript=no,ifname="+h.Name,
		"-device", "virtio-net-pci,netdev=cable,romfile=",
	)...))
}

// accelerators has QEMU fall back on emulation if it cannot open KVM. Without the processor's
// support there may be a /dev/kvm that opens, yet cannot run an ordinary kernel.
func accelerators() []string {
	emulation := []string{"-accel", "tcg"}
	if cpu, err := os.ReadFile("/proc/cpuinfo"); err != nil || !regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) {
		return emulation
	}
	return append([]string{"-accel", "kvm"}, emulation...)
}

func (h *Host) makeImage(image string) error {
	err := errors.Join(
		h.AddService("power", "nc", "-ll", "-p", powerPort, "-e", "/lab/power"),
		// The console's is the only log that shows outside.
		h.AddService("tail", "tail", "-f", "/var/log/*.log", ">/dev/console"),
	)
	if err != nil {
		return err
	}
	return run(exec.Command("mkfs.ext4", "-q", "-d", h.Path("/"), image, "2G"))
}

func (h *Host) makeInitramfs(archive string) error {
	tree, err := find("lib/modules/*/kernel", "usr/lib/modules/*/kernel")
	if err != nil {
		return err
	}
	dir := filepath.Join(h.dir, "initramfs")
	err = errors.Join(
		h.lab.link(h.Path("/bin/busybox"), dir+"/bin/busybox"),
		h.lab.link(h.Path("/lab/enter-vm"), dir+"/init"),
		filepath.WalkDir(tree, func(path string, _ fs.DirEntry, err error) error {
			name, _, isModule := strings.Cut(filepath.Base(path), ".ko")
			if isModule && slices.Contains(modules, name) {
				return h.lab.link(path, filepath.Join(dir, "modules", filepath.Base(path)))
			}
			return err
		}),
	)
	if err != nil {
		return err
	}
	pack := exec.Command("sh", "-c", `find . | "$0" cpio -o -H newc >"$1"`, h.Path("/bin/busybox"), archive)
	pack.Dir = dir
	return run(pack)
}
