//go:build mtest

// Package lab runs Linux hosts on one machine, in namespaces or as virtual machines, and breaks
// their power and their network. It changes nothing outside its own namespaces; see Enclose.
package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// programsVariable holds the folders that programs come from, one to a line.
const programsVariable = "CKED_MTEST_PROGRAMS"

// A Lab is some hosts, each with a cable to one router. The router is the calling process's own
// network namespace, so the caller reaches every host that is on.
type Lab struct {
	dir   string
	hosts []*Host
	// cuts are the router's rules that drop packets, as `ip rule` takes them.
	cuts []string
}

// New returns a lab with no hosts.
func New() (*Lab, error) {
	if !enclosed() {
		return nil, errors.New("a lab would change this machine's network; call Enclose first")
	}
	dir, err := os.MkdirTemp(scratch, "lab")
	return &Lab{dir: dir}, err
}

// Hosts returns the hosts in the order that they were added.
func (l *Lab) Hosts() []*Host { return l.hosts }

// Close makes way for another lab.
func (l *Lab) Close() error {
	errs := []error{l.Heal()}
	for _, h := range l.hosts {
		errs = append(errs, h.PowerOff())
	}
	return errors.Join(append(errs, os.RemoveAll(l.dir))...)
}

// Program returns the path of a program that the tests were given.
func Program(name string) (string, error) {
	return find(name, "bin/"+name, "usr/bin/"+name, "usr/sbin/"+name, "usr/lib/cni/"+name)
}

// find returns the first match of any of the patterns in the folders of programs.
func find(patterns ...string) (string, error) {
	for folder := range strings.Lines(os.Getenv(programsVariable)) {
		for _, pattern := range patterns {
			if found, _ := filepath.Glob(filepath.Join(strings.TrimSpace(folder), pattern)); len(found) > 0 {
				return found[0], nil
			}
		}
	}
	return "", fmt.Errorf("no folder in %s holds %s; run `make mtest` or `make mtest-vm`", programsVariable, patterns[0])
}

// run runs a command to its end, and puts its output in the error.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}
