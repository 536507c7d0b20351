//go:build mtest

package lab

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// scripts are in /lab on every disk.
//
//go:embed scripts
var scripts embed.FS

// Path returns where a file of the host's disk is. A virtual machine takes a copy of the disk when
// it first boots.
func (h *Host) Path(file string) string { return filepath.Join(h.dir, "disk", file) }

// LogFile returns where the output of a service is, or that of the boot for "console".
func (h *Host) LogFile(service string) string { return h.Path("/var/log/" + service + ".log") }

// Write puts a file on the host's disk.
func (h *Host) Write(file string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(h.Path(file)), 0o755), os.WriteFile(h.Path(file), content, 0o755))
}

func (h *Host) format(programs []string) error {
	var errs []error
	for _, dir := range []string{"dev", "proc", "run", "sys", "tmp", "etc/services", "var/log"} {
		errs = append(errs, os.MkdirAll(h.Path(dir), 0o755))
	}
	for _, program := range append(programs, "busybox") {
		errs = append(errs, h.install(program))
	}
	errs = append(errs, os.Symlink("busybox", h.Path("/bin/sh")), os.Symlink("/run", h.Path("/var/run")))
	for file, content := range map[string]string{
		"/etc/machine-id":  strings.ReplaceAll(string(uuid.NewUUID()), "-", ""),
		"/etc/hosts":       "127.0.0.1 localhost",
		"/etc/passwd":      "root:x:0:0::/:/bin/sh",
		"/etc/resolv.conf": "",
		"/etc/host":        fmt.Sprintf("name=%s address=%s router=%s", h.Name, h.Address, Router),
	} {
		errs = append(errs, h.Write(file, []byte(content+"\n")))
	}
	entries, err := fs.ReadDir(scripts, "scripts")
	for _, entry := range entries {
		content, err := scripts.ReadFile("scripts/" + entry.Name())
		errs = append(errs, err, h.Write("/lab/"+entry.Name(), content))
	}
	return errors.Join(append(errs, err)...)
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// install puts a program in /bin, and its libraries where this machine has them.
func (h *Host) install(program string) error {
	path, err := Program(program)
	if err != nil {
		return err
	}
	errs := []error{h.lab.link(path, h.Path("/bin/"+program))}
	// ldd fails on a static program.
	libraries, _ := exec.Command("ldd", path).Output()
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		errs = append(errs, h.lab.link(match[1], h.Path(match[1])))
	}
	return errors.Join(errs...)
}

// link puts a file of this machine at a path in the lab. All such paths share one copy.
func (l *Lab) link(source, path string) error {
	shared := filepath.Join(l.dir, "shared", source)
	if _, err := os.Stat(shared); err != nil {
		if err := run(exec.Command("install", "-D", source, shared)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Link(shared, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
