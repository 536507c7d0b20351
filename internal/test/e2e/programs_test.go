package e2e

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
)

// embed makes the world's programs use an embedded etcd, and returns their flags.
func (w *world) embed() []string {
	w.configFile, w.dataDir = w.file("config.yml", ""), string(newDataDir(w))
	return []string{"--config", w.configFile, "--data-dir", w.dataDir, "--kubeconfig", w.Kubeconfig}
}

// run starts a built program, and returns what it prints.
func (w *world) run(program string, flags []string, command string) (*process, *transcript) {
	cmd, out := w.command(program, append(strings.Fields(command), flags...)...), &transcript{}
	cmd.Stdout = io.MultiWriter(out, cmd.Stdout)
	cmd.Stderr = cmd.Stdout
	return w.start(cmd), out
}

func (w *world) awaitExit(p *process, status int) {
	w.t.Helper()
	w.eventually("the program ends", func() error {
		select {
		case <-p.exited:
			return nil
		default:
			return errors.New("it runs")
		}
	})
	equal(w, "exit status", p.ProcessState.ExitCode(), status)
}

func TestTheOneCommandFormIsInterruptedCancelledAndResumed(t *testing.T) {
	w := newBlockedWorld(t)
	before, flags := w.looks("n1"), w.embed()
	w.expect(1, "decommission list", "no cked server is running", "--data-dir")
	w.expect(2, "plan n1", "assumes the default settings", "can never pass")
	interrupted := func() {
		p, out := w.run("cked", flags, "decommission n1")
		w.awaitOutput(out, "can never pass", "Retiring: n1")
		w.must(p.Process.Signal(os.Interrupt))
		w.awaitExit(p, 2)
		w.awaitOutput(out, "to resume: cked decommission n1", "to cancel: cked decommission --cancel n1")
	}

	interrupted()
	p, _ := w.run("cked", flags, "decommission --cancel n1")
	w.awaitExit(p, 0)
	equal(w, "n1", w.looks("n1"), before)

	interrupted()
	setMaxUnavailable(w, "web", 1)
	p, out := w.run("cked", flags, "decommission n1")
	w.awaitExit(p, 0)
	w.awaitOutput(out, "n1 done (removed)", "does not stop its machine")

	p, out = w.run("cked", flags, "decommission n1")
	w.awaitExit(p, 0)
	w.awaitOutput(out, "Gone already: n1")
}

func TestTheServerAnswersHealthAndVersionAndStopsOnASignal(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	flags := w.embed()
	p, out := w.run("cked", flags, "--http 127.0.0.1:0 --dashboard= --logformat json")
	w.awaitOutput(out, `"msg":"leading"`)
	address := regexp.MustCompile(`"--http","address":"([^"]+)"`).FindStringSubmatch(out.String())[1]

	for path, want := range map[string]string{"/health": `{"health":"healthy"}`, "/version": `{"version":"`} {
		resp, err := http.Get("http://" + address + path)
		w.must(err)
		body, err := io.ReadAll(resp.Body)
		w.must(errors.Join(err, resp.Body.Close(), contains(string(body), want)))
	}
	// Beside a server, the one-command form is only a client.
	client, _ := w.run("cked", flags, "decommission n1")
	w.awaitExit(client, 0)
	info, err := os.Stat(w.dataDir)
	w.must(err)
	equal(w, "the mode of the data directory", info.Mode().Perm(), 0o700)

	w.must(p.Process.Signal(syscall.SIGTERM))
	w.awaitExit(p, 0)
}

func TestKillingTheServerAtRandomLosesNoAcceptedRequest(t *testing.T) {
	names := strings.Fields("a b c d e f g h i j k l")
	w := newWorld(t, append(names, "stays")...)
	flags := w.embed()
	start := func() *process {
		p, _ := w.run("cked", flags, "--http= --dashboard=")
		awaitLeader(w)
		return p
	}
	p := start()
	w.setCluster("decommission: {max_concurrent: 2, settle: 0s}")

	var accepted []string
	for group := range slices.Chunk(names, 2) {
		// The kill lands after some write or other: while a request is stored, or a node is at any step.
		writes, killed := 1+rand.IntN(25), make(chan struct{})
		t.Logf("the kill comes after %d writes", writes)
		ctx, stop := context.WithCancel(w.ctx)
		events := embeddedClient(w).Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
		<-events
		go func() {
			defer close(killed)
			for resp := range events {
				if writes -= len(resp.Events); writes <= 0 {
					break
				}
			}
			p.end(syscall.SIGKILL)
			stop()
		}()
		for _, name := range group {
			if w.try("decommission", "add", name).status == 0 {
				accepted = append(accepted, name)
			}
		}
		<-killed
		p = start()
	}

	for _, name := range accepted {
		w.awaitDone(name, cked.Removed)
	}
	if len(accepted) == 0 {
		t.Error("no request was accepted")
	}
}

func embeddedClient(w *world) *clientv3.Client {
	c, err := config.Flags{File: w.configFile, DataDir: w.dataDir}.Load()
	w.must(err)
	client, err := c.Client()
	w.must(err)
	w.t.Cleanup(func() { _ = client.Close() })
	return client
}

// onTerminal starts ckecli on a terminal, and returns its keyboard and its screen.
func onTerminal(w *world, command string) (*process, io.Writer, *transcript) {
	keyboard, tty, err := pty.Open()
	w.must(err)
	w.t.Cleanup(func() { _ = errors.Join(keyboard.Close(), tty.Close()) })
	w.must(pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 200}))
	cmd := w.command("ckecli", append(strings.Fields(command), "--config", w.configFile, "--kubeconfig", w.Kubeconfig)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = tty, tty, tty, []string{"TERM=xterm"}
	screen := &transcript{}
	go func() { _, _ = io.Copy(screen, keyboard) }()
	return w.start(cmd), keyboard, screen
}

func TestOnATerminalThePlanIsShownAndProgressIsLive(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2", "n3")
	w.serve()
	w.setCluster(listing("n1", "n2", "n3"))
	answer := func(command, question, answer string, status int) *transcript {
		t.Helper()
		p, keyboard, screen := onTerminal(w, command)
		w.awaitOutput(screen, "Plan for 1 node: 2 pods to evict", "fit on the nodes that stay", question+" [y/N]")
		_, err := io.WriteString(keyboard, answer+"\n")
		w.must(err)
		w.awaitExit(p, status)
		return screen
	}

	w.awaitOutput(answer("decommission add n1", "Retire 1 node?", "", 1), "nothing was changed")
	w.awaitOutput(answer("cluster set "+w.file("c.yml", listing("n2", "n3")), "Store this file?", "n", 1), "nothing was changed")
	equal(w, "entries", len(w.entries()), 0)

	w.awaitOutput(answer("decommission add n1 --wait", "Retire 1 node?", "y", 0), "\x1b[1A", "████████████ 2/2  done (removed)")
}

func TestTextFromOutsideCannotDriveATerminal(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.serve()
	w.add("n1", "--hold", "--reason", "\x1b]0;owned\a \u009b2J \u202e")

	for _, format := range []string{"table", "json", "yaml"} {
		if out := w.ckecli("decommission", "show", "n1", "-o", format); strings.ContainsAny(out, "\x1b\a\u009b\u202e") || !strings.Contains(out, "owned") {
			t.Errorf("-o %s prints %q", format, out)
		}
	}
	equal(w, "the reason in JSON", w.entries()[0].Reason, "\x1b]0;owned\a \u009b2J \u202e")
}

func TestTheShellCompletesNodeNames(t *testing.T) {
	w := newWorld(t, "web-1", "web-2", "db-1")
	w.serve()
	w.add("db-1", "--hold")

	for typed, want := range map[string]string{"decommission add web-1 w": "web-2\n:4\n", "decommission show d": "db-1\n:4\n"} {
		cmd := w.command("ckecli", append([]string{"__complete", "--config", w.configFile, "--kubeconfig", w.Kubeconfig}, strings.Fields(typed)...)...)
		cmd.Stdout = nil
		out, err := cmd.Output()
		w.must(err)
		equal(w, typed, string(out), want)
	}
}
