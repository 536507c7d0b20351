package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cked/cked/internal/test/testcluster"
)

func TestDemo(t *testing.T) {
	bin := t.TempDir()
	if _, err := testcluster.Output(exec.Command("go", "build", "-o", bin, "../../../cmd/...", ".")); err != nil {
		t.Fatal(err)
	}

	t.Run("retires a rack and may be explored", func(t *testing.T) {
		d := startDemo(t, bin, "-keep")
		output := d.readUntil("Press Ctrl-C")
		for _, want := range []string{"remove-node", "Pods moved: 4.", "11 of 12", "with none. Pods moved: 1. Fewest Ready replicas at any instant: 1 of 1."} {
			if !strings.Contains(output, want) {
				t.Errorf("%q is not in the output", want)
			}
		}
		if page := fetch(t, regexp.MustCompile(`dashboard is at (\S+)`).FindStringSubmatch(output)[1]); !strings.Contains(page, "node-a1") {
			t.Errorf("the dashboard lacks the retired nodes:\n%s", page)
		}
		_, invitation, _ := strings.Cut(output, "another terminal")
		lines := regexp.MustCompile(`(?m)^  (alias|kubectl|ckecli) .*\n`).FindAllString(invitation, -1)
		shell := exec.Command("sh", "-e")
		shell.Stdin = strings.NewReader(strings.Join(lines, "") + "echo left; kubectl get nodes -o name\n")
		explored, err := testcluster.Output(shell)
		if _, left, _ := bytes.Cut(explored, []byte("left\nnode/")); err != nil || bytes.Count(left, []byte("\n")) != 7 {
			t.Errorf("the lines to explore with did not leave 7 nodes: %v\n%s", err, explored)
		}
		d.interrupt(0)
	})

	t.Run("cleans up when interrupted in a drain", func(t *testing.T) {
		d := startDemo(t, bin)
		d.readUntil("draining")
		d.interrupt(130)
	})
}

func fetch(t *testing.T, url string) string {
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// running is a demo with a temporary folder and a process group of its own, as a shell would give it.
type running struct {
	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Scanner
	tmp    string
}

func startDemo(t *testing.T, bin string, args ...string) *running {
	// Not t.TempDir, whose name is too long for the Unix socket below it.
	tmp, err := os.MkdirTemp("", "demo")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(tmp) })
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "demo"), append(args, "-bin", bin)...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TMPDIR="+tmp), &syscall.SysProcAttr{Setpgid: true}
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return &running{t, cmd, bufio.NewScanner(output), tmp}
}

func (r *running) readUntil(words string) string {
	r.t.Helper()
	var read strings.Builder
	for r.output.Scan() {
		r.t.Log(r.output.Text())
		if read.WriteString(r.output.Text() + "\n"); strings.Contains(r.output.Text(), words) {
			return read.String()
		}
	}
	r.t.Fatalf("the demo ended without printing %q", words)
	return ""
}

// interrupt presses Ctrl-C, and checks that no file or process is left.
func (r *running) interrupt(wantStatus int) {
	r.t.Helper()
	if err := syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT); err != nil {
		r.t.Fatal(err)
	}
	r.readUntil("its files are deleted")
	if err := r.cmd.Wait(); r.cmd.ProcessState.ExitCode() != wantStatus {
		r.t.Errorf("the demo ended with %v, want status %d", err, wantStatus)
	}
	if files, err := os.ReadDir(r.tmp); err != nil || len(files) > 0 {
		r.t.Errorf("files are left: %v, %v", files, err)
	}
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline") // fails only on a bad pattern
	for _, file := range commands {
		if command, err := os.ReadFile(file); err == nil && bytes.Contains(command, []byte(r.tmp)) {
			r.t.Errorf("a process is left: %q", command)
		}
	}
}
