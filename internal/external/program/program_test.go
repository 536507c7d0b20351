package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cked/cked"
)

func shell(script string, args ...string) cked.Program {
	return cked.Program{Args: append([]string{"sh", "-c", script}, args...)}
}

func TestHowAProgramEnds(t *testing.T) {
	t.Setenv("INHERITED", "a")
	t.Setenv("REPLACED", "old")
	given := shell(`echo $INHERITED $REPLACED $(cat)`)
	given.Env, given.Stdin = []string{"REPLACED=b"}, []byte("c")
	for name, c := range map[string]struct {
		cked.Program
		exit cked.Exit
		err  string
	}{
		"no shell":      {cked.Program{Args: []string{"echo", "$HOME;", "*"}}, cked.Exit{Stdout: "$HOME; *\n", LastLine: "xxxxx xxxxx"}, ""},
		"env and input": {given, cked.Exit{Stdout: "a b c\n", LastLine: "a b c"}, ""},
		"unread input":  {cked.Program{Args: []string{"true"}, Stdin: make([]byte, 1<<20)}, cked.Exit{}, ""},
		"not yet":       {shell(`printf 'a\n1%%\r2%%\n\n' >&2; exit 75`), cked.Exit{Status: 75, LastLine: "2%"}, ""},
		"signal":        {shell(`kill -TERM $$`), cked.Exit{Status: -1}, "sh: signal: terminated"},
		"timeout":       {cked.Program{Args: []string{"sleep", "3600"}, Timeout: 50 * time.Millisecond}, cked.Exit{Status: -1}, "did not end within 50ms"},
		"a whole line":  {cked.Program{Args: []string{"echo a"}}, cked.Exit{Status: -1}, "not found"},
		"nothing":       {cked.Program{}, cked.Exit{}, "the command is empty"},
	} {
		exit, err := Run(t.Context(), c.Program)
		if exit != c.exit || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s: got %+v, %v", name, exit, err)
		}
	}
}

// A timeout ends the same context, but could strike before there is a child to end.
func TestRunningOutOfTimeEndsTheWholeProcessGroup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	ended := make(chan error)
	go func() {
		_, err := Run(ctx, shell(`trap '' TERM HUP; (sleep 20; echo survived) >"$0" & wait`, path))
		ended <- err
	}()
	// The pipe opens once the child runs, and ends once the child and the grandchild are gone.
	pipe, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	cancel(context.DeadlineExceeded)
	if said, err := io.ReadAll(pipe); err != nil || len(said) > 0 {
		t.Errorf("the child said %q, %v", said, err)
	}
	if err := <-ended; !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAChildThatKeepsTheOutputOpenIsNotWaitedFor(t *testing.T) {
	exit, err := Run(t.Context(), shell(`sleep 3600 & echo $!`))
	child, badPID := strconv.Atoi(exit.LastLine)
	if err := errors.Join(err, badPID); err != nil || exit.Status != 0 {
		t.Fatalf("got %+v, %v", exit, err)
	}
	if err := syscall.Kill(child, syscall.SIGKILL); err != nil {
		t.Errorf("the child of a program that succeeded did not last: %v", err)
	}
}

func TestOnlyTheEndOfTheOutputIsKept(t *testing.T) {
	exit, err := Run(t.Context(), shell(`head -c 3000000 /dev/zero | tr '\0' a; echo end`))
	if err != nil || len(exit.Stdout) != kept || !strings.HasSuffix(exit.Stdout, "aend\n") || len(exit.LastLine) > 1100 {
		t.Errorf("kept %d bytes and a line of %d: %v", len(exit.Stdout), len(exit.LastLine), err)
	}
	var out tail
	for range 1000 {
		fmt.Fprintf(&out, "%4096s", "")
	}
	if cap(out.data) > 4*kept {
		t.Errorf("it holds %d bytes", cap(out.data))
	}
}
