package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// script is a shell script that stands in for a hook or a machine's command. It prints as its path.
type script struct {
	w    *world
	path string
}

// script writes one that notes its arguments and then runs body, which may test for "$0.open".
func (w *world) script(body string) script {
	return script{w, w.file("script", "#!/bin/sh\necho \"$*\" >>\"$0.calls\"\n"+body+"\n")}
}

func (s script) String() string { return s.path }

// open makes the file that the script may be waiting for.
func (s script) open() { s.write(".open", "") }

// write replaces a file beside the script, all at once.
func (s script) write(suffix, content string) {
	s.w.t.Helper()
	s.w.must(os.WriteFile(s.path+".new", []byte(content), 0o600))
	s.w.must(os.Rename(s.path+".new", s.path+suffix))
}

func (s script) read(suffix string) string {
	s.w.t.Helper()
	data, err := os.ReadFile(s.path + suffix)
	if !errors.Is(err, fs.ErrNotExist) {
		s.w.must(err)
	}
	return string(data)
}

// calls returns the arguments of each run so far.
func (s script) calls() []string {
	lines := strings.Split(s.read(".calls"), "\n")
	return lines[:len(lines)-1]
}

func (s script) awaitCalls(want ...string) {
	s.w.t.Helper()
	s.w.eventually("the script's calls", func() error {
		if got := s.calls(); !slices.Equal(got, want) {
			return fmt.Errorf("they are %q, want %q", got, want)
		}
		return nil
	})
}

// awaitMore waits for n more runs to have started.
func (s script) awaitMore(n int) {
	s.w.t.Helper()
	want := len(s.calls()) + n
	s.w.eventually("more calls", func() error {
		if got := len(s.calls()); got < want {
			return fmt.Errorf("there are %d of %d", got, want)
		}
		return nil
	})
}

// exists reports whether there is such a file beside the script.
func (s script) exists(suffix string) bool {
	_, err := os.Stat(s.path + suffix)
	return err == nil
}
