package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
)

var updateGuides = flag.Bool("update", false, "rewrite the output in docs/guides with what the commands now print")

const (
	guidesFolder = "../../../docs/guides"
	// guideBin is where the guides keep scripts. The test has a folder of its own in its place.
	guideBin = "/usr/local/bin"
)

// A reader follows a guide at a terminal, as Alice, who administers the cluster prod.
type reader struct {
	*world
	// home is her home and working folder. bin is first on her PATH.
	home, bin string
	env       []string
	// disguise replaces the names of this machine in the output.
	disguise *strings.Replacer
}

var shops atomic.Int64

// newReader returns one whose cluster has the namespace shop, and no nodes yet.
func newReader(t *testing.T) *reader {
	w := newWorld(t)
	// Controllers remember the namespaces of earlier tests, so shop needs a new name. It is as long, for the sake of tables.
	w.Namespace = fmt.Sprintf("zq%02d", shops.Add(1))
	kubectl(w, "create", "namespace", w.Namespace)
	r := &reader{world: w, home: string(newDataDir(w)), bin: t.TempDir()}
	r.env = []string{"HOME=" + r.home, "PATH=" + r.bin + ":" + os.Getenv("PATH"), "TERM=dumb", "TZ=UTC"}
	r.useKubeconfig(w.AdminKubeconfigFor("alice"))
	w.must(os.CopyFS(filepath.Join(r.home, "deploy"), os.DirFS(deployFolder)))
	w.must(os.Symlink(w.Kubectl, filepath.Join(r.bin, "kubectl")))
	for _, program := range []string{"cked", "ckecli"} {
		// This keeps the machine's own config file out.
		r.program(program, fmt.Sprintf(`exec %q --config %s "$@"`, w.command(program).Path, os.DevNull))
	}

	account, err := user.Current()
	w.must(err)
	host, err := os.Hostname()
	w.must(err)
	address := strings.TrimPrefix(w.Config.Host, "https://")
	r.disguise = strings.NewReplacer("\r\n", "\n", r.bin, guideBin, r.home, "/home/alice", w.Namespace, "shop",
		address, "prod.example:6443", strings.ReplaceAll(address, ":", "_"), "prod.example_6443",
		account.Username+"@"+host, "alice@ops1", "  "+host+"\r\n", "  ops1\n", " on "+host+" ", " on ops1 ", " on "+host+",", " on ops1,")
	return r
}

func (r *reader) useKubeconfig(path string, err error) {
	r.must(err)
	kubeconfig, err := os.ReadFile(path)
	r.must(err)
	r.env = append(r.env, "KUBECONFIG="+r.file("kubeconfig", strings.ReplaceAll(string(kubeconfig), ": testcluster", ": prod")))
}

// program puts a shell script on the reader's PATH.
func (r *reader) program(name, body string) {
	r.must(os.WriteFile(filepath.Join(r.bin, name), []byte("#!/bin/sh -e\n"+body+"\n"), 0o700))
}

// install puts a program on the reader's PATH that one of the project's scripts fetches.
func (r *reader) install(name, script string) {
	folder, err := child.Dir(r.ctx, script)
	r.must(err)
	r.program(name, fmt.Sprintf(`exec %q "$@"`, filepath.Join(folder, name)))
}

func (r *reader) shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", command)
	cmd.Dir, cmd.Env = r.home, r.env
	return cmd
}

// until repeats a command that the page does not show, until it succeeds.
func (r *reader) until(command string) {
	r.t.Helper()
	r.eventually(command, func() error {
		_, err := testcluster.Output(r.shell(r.ctx, command))
		return err
	})
}

// startServer runs cked on the reader's data directory, and returns once it leads.
func (r *reader) startServer() *process {
	cmd := r.shell(context.Background(), "exec cked --http= --dashboard=")
	cmd.Stdout, cmd.Stderr = r.t.Output(), r.t.Output()
	server := r.start(cmd)
	r.until("ckecli status")
	return server
}

// enter runs a command on a terminal, and answers its questions with yes.
func (r *reader) enter(command string) (lines []string, status int) {
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Minute)
	defer cancel()
	cmd := r.shell(ctx, command)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	terminal, err := pty.Start(cmd)
	r.must(err)
	defer terminal.Close()
	var screen []byte
	// Reading fails once the command has closed the terminal.
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = terminal.Read(chunk)
		screen = append(screen, chunk[:n]...)
		if n > 0 && bytes.HasSuffix(screen, []byte("[y/N] ")) {
			_, err = terminal.WriteString("y\n")
		}
	}
	_ = cmd.Wait()
	for line := range strings.Lines(r.disguise.Replace(string(screen))) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines, cmd.ProcessState.ExitCode()
}

// onlyLooks matches the commands that change nothing. What they show may lag, so they are repeated, as a reader would.
var onlyLooks = regexp.MustCompile(`^(kubectl (-n \S+ )?get|ckecli (status|plan|audit|report|\S+ (list|show|status)))\b`)

// check runs a page's command, and returns its exit status. That must be 0, unless the page goes on to show it.
func (r *reader) check(part *guidePart, lastStatus int, mayFail bool) (status int) {
	r.t.Helper()
	command := strings.ReplaceAll(part.command, "-n shop", "-n "+r.Namespace)
	attempt := func() (output []string, err error) {
		var printed []string
		printed, status = r.enter(fmt.Sprintf("(exit %d); %s", lastStatus, command))
		if output, ok := elide(part.lines, printed); ok && (status != 0) == mayFail {
			return output, nil
		}
		return printed, fmt.Errorf("$ %s\nexits with %d and prints:\n%s\n\nbut the page shows:\n%s\n\nIf the page is outdated, run the test with -update",
			part.command, status, strings.Join(printed, "\n"), strings.Join(part.lines, "\n"))
	}
	output, err := attempt()
	if err != nil && onlyLooks.MatchString(part.command) {
		ctx := r.ctx
		if *updateGuides {
			// The page may be outdated, so whatever shows after a while is taken.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
		}
		err = testcluster.Poll(ctx, "the output of the page", func() (err error) {
			output, err = attempt()
			return err
		})
	}
	if !*updateGuides || (status != 0) != mayFail {
		r.must(err)
	}
	if err != nil && slices.Contains(part.lines, elision) {
		r.t.Errorf("the output of %q has changed, and is now in the page in full; shorten it again with %q", part.command, elision)
	}
	part.lines = shortenProgress(output)
	return status
}

// meanwhile holds what happens outside the terminal, by the text of the page's comment.
type meanwhile map[string]func()

// follow saves a guide's files, runs its commands and compares their output, from the top of the page down.
func (r *reader) follow(page string, events meanwhile) {
	r.t.Helper()
	path := filepath.Join(guidesFolder, page)
	text, err := os.ReadFile(path)
	r.must(err)
	parts, status := parseGuide(string(text)), 0
	if *updateGuides {
		defer func() { r.must(os.WriteFile(path, []byte(printGuide(parts)), 0o600)) }()
	}
	for i, part := range parts {
		switch {
		case part.command != "":
			status = r.check(part, status, parts[i+1].command == "echo $?")
		case part.file != "":
			r.save(part.file, strings.Join(part.lines, "\n")+"\n")
		case part.event != "":
			happen, ok := events[part.event]
			if !ok {
				r.t.Fatalf("%s: the test has no event %q", page, part.event)
			}
			happen()
			delete(events, part.event)
		}
	}
	for event := range events {
		r.t.Errorf("%s lacks <!-- test: %s -->", page, event)
	}
}

func (r *reader) save(name, content string) {
	path := filepath.Join(r.home, name)
	if filepath.Dir(name) == guideBin {
		path = filepath.Join(r.bin, filepath.Base(name))
	}
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(strings.ReplaceAll(content, guideBin, r.bin)), 0o700))
}
