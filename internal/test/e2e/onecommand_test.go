package e2e

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// runs runs a built program to its end, and checks what it printed.
func (w *world) runs(status int, program string, flags []string, command string, words ...string) {
	w.t.Helper()
	p, out := w.run(program, flags, command)
	w.awaitExit(p, status)
	w.must(contains(out.String(), words...))
}

func TestARunLeavesTheOtherOpenEntriesAlone(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("n4")
	flags := w.embed()
	p, out := w.run("cked", flags, "decommission n1")
	w.awaitOutput(out, "n1 draining", "can never pass")
	w.awaitLooks("n1", "is cordoned", func(looks) bool { return w.node("n1").Spec.Unschedulable })
	// What the killed run leaves in etcd must not count as a run that goes on.
	p.end(syscall.SIGKILL)
	setMaxUnavailable(w, "web", 2)

	w.runs(0, "cked", flags, "decommission n2 --allow budget", "Other open entries", "n1")
	equal(w, "pods evicted", w.evicted(), nil)
	equal(w, "n1 exists", w.node("n1") != nil, true)

	// The one slot is n1's, for as long as it is cordoned.
	w.runs(3, "cked", flags, "decommission n3 --fail-fast", "n1 is cordoned", "cked decommission --cancel n1")
	patchNode(w, "n1", `{"spec":{"unschedulable":false}}`)
	before := w.looks("n1")
	w.runs(0, "cked", flags, "decommission n3")
	equal(w, "n1", w.looks("n1"), before)
	awaitStatus(w, "n1", cked.Draining)
}

func TestARunFollowsNeitherTheNodeListNorItsLabels(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	server, flags := w.served()
	w.setCluster(listing("n1", "n2", "n3", "n4"))
	awaitPhase(w, "completed")
	server.end(syscall.SIGTERM)
	kubectl(w, "-n", "kube-system", "delete", "lease", "cked")
	w.setCluster("nodes: [{hostname: n1}, {hostname: n2, labels: {rack: '7'}}, {hostname: n4}]")

	w.runs(0, "cked", flags, "decommission n1")

	equal(w, "entries", len(w.entries()), 1)
	equal(w, "the label of n2", w.node("n2").Labels["rack"], "")
}

func TestSeveralRunsOnOneStateAllFinish(t *testing.T) {
	for name, flagsOf := range map[string]func(*world) []string{
		"embedded": (*world).embed,
		"outside":  func(w *world) []string { return []string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig} },
	} {
		t.Run(name, func(t *testing.T) {
			names := numbered("n", 4)
			w := newWorld(t, append(names, "stays")...)
			flags := flagsOf(w)
			var runs []*process
			for _, name := range names {
				p, _ := w.run("cked", flags, "decommission "+name)
				runs = append(runs, p)
			}
			for i, p := range runs {
				w.awaitExit(p, 0)
				equal(w, names[i]+" exists", w.node(names[i]) != nil, false)
			}
		})
	}
}

func TestARunThatIsDoneLetsTheHookOfAnotherEnd(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	flags := w.embed()
	hook := w.script(`until [ -e "$0.$CKED_NODE_NAME" ]; do sleep 0.05; done`)
	w.setCluster(hooks(hook, "max_concurrent: 2", cked.PreDrain))
	first, out := w.run("cked", flags, "decommission n1")
	hook.awaitCalls("pre_drain")
	second, _ := w.run("cked", flags, "decommission n2")
	hook.awaitCalls("pre_drain", "pre_drain")

	hook.write(".n1", "")
	w.awaitOutput(out, "1 of 1 node done")
	hook.write(".n2", "")

	w.awaitExit(first, 0)
	w.awaitExit(second, 0)
	equal(w, "runs of the hook", len(hook.calls()), 2)
}

func TestARunThatIsStoppedSettlesItsSurgeAndEndsItsHook(t *testing.T) {
	// Under nohup a child inherits that SIGHUP is ignored, unless its parent catches the signal.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	signal := func(s syscall.Signal) func(*process, io.Closer) error {
		return func(p *process, _ io.Closer) error { return p.Process.Signal(s) }
	}
	for name, test := range map[string]struct {
		flag string
		stop func(p *process, output io.Closer) error
	}{
		"SIGINT":      {stop: signal(syscall.SIGINT)},
		"SIGTERM":     {stop: signal(syscall.SIGTERM)},
		"SIGHUP":      {stop: signal(syscall.SIGHUP)},
		"closed pipe": {stop: func(_ *process, output io.Closer) error { return output.Close() }},
		"timeout":     {flag: " --timeout 10s", stop: func(*process, io.Closer) error { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			// Only the first pod gets Ready, so its surge lasts.
			w.must(w.Deployment(w.ctx, "solo", 1, annotated(testcluster.FateAnnotation, string(testcluster.NeverReady))))
			awaitOwned(w, 1)
			w.must(w.SetFate(w.ctx, w.pods("solo")[0].Name, testcluster.Healthy))
			w.must(w.WaitReady(w.ctx, "solo", 1))
			w.addNodes("n2", "n3")
			flags := w.embed()
			hook := w.script(`[ "$CKED_NODE_NAME" != n2 ] || { sleep 3600 & echo $! >"$0.pid"; wait; }`)
			w.setCluster(hooks(hook, "max_concurrent: 2", cked.PreDrain))
			reader, writer, err := os.Pipe()
			w.must(err)
			cmd, out := w.command("cked", slices.Concat(strings.Fields("decommission n1 n2 --surge"+test.flag), flags)...), &transcript{}
			cmd.Stdout, cmd.Stderr = writer, io.MultiWriter(out, cmd.Stderr)
			go func() { _, _ = io.Copy(out, reader) }()
			p := w.start(cmd)
			w.must(writer.Close())
			if test.flag == "" {
				hook.awaitChild()
				w.awaitBlocker("n1", cked.ReasonSurge, "solo")
			}

			w.must(test.stop(p, reader))

			w.awaitExit(p, 2)
			w.awaitOutput(out, "to resume: cked decommission n1 n2")
			awaitOwned(w, 1)
			if hook.exists(".pid") {
				awaitEnd(w, hook.awaitChild())
			}
		})
	}
}

func TestARunThatIsStoppedHasItsHookEndedByTheRunThatLeads(t *testing.T) {
	w := newBlockedWorld(t)
	flags := w.embed()
	hook := w.script(`[ "$CKED_NODE_NAME" != n2 ] || { sleep 3600 & echo $! >"$0.pid"; wait; }`)
	w.setCluster(hooks(hook, "max_concurrent: 2", cked.PreDrain))
	first, out := w.run("cked", flags, "decommission n1")
	w.awaitOutput(out, "n1 draining")
	awaitLeader(w)
	w.runs(1, "ckecli", flags, "decommission add n3", "its own nodes alone")
	second, _ := w.run("cked", flags, "decommission n2")
	pid := hook.awaitChild()

	second.end(syscall.SIGINT)

	awaitEnd(w, pid)
	setMaxUnavailable(w, "web", 1)
	w.awaitExit(first, 0)
	awaitStatus(w, "n2", cked.Draining)
}

func TestCommandsOpenTheStateWhenNoServerHasIt(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	flags := w.embed()
	w.runs(0, "cked", flags, "decommission n1")

	w.runs(0, "ckecli", flags, "decommission list", "n1", "done (removed)")
	w.runs(0, "ckecli", flags, "decommission show n1", "removed")
	w.runs(0, "ckecli", flags, "decommission wait n1", "1 of 1 node done")
	w.runs(0, "ckecli", flags, "history", `"n1"`)
	w.runs(0, "ckecli", flags, "plan n2", "The pods fit")
	w.runs(0, "ckecli", flags, "cluster set "+w.file("c.yml", "decommission: {capacity_check: false}"), "Stored")
	w.runs(0, "ckecli", flags, "plan n2", "Capacity is not checked")

	// Neither commands that overlap nor one that follows the history keep a server from starting.
	_, history := w.run("ckecli", flags, "history -f")
	w.awaitOutput(history, `"n1"`)
	var commands []*process
	for range 4 {
		p, _ := w.run("ckecli", flags, "decommission list")
		commands = append(commands, p)
	}
	w.run("cked", flags, "--http= --dashboard=")
	for _, p := range commands {
		w.awaitExit(p, 0)
	}
	awaitLeader(w)
	w.add("n2", "--wait")
	w.awaitOutput(history, `"n2"`)
}

func TestSettingsCanBeStoredBeforeTheFirstRun(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	flags, hook := w.embed(), w.script("")
	w.runs(1, "ckecli", flags, "decommission disable", "holds no state", "--data-dir")

	w.runs(0, "ckecli", flags, "cluster set "+w.file("c.yml", hooks(hook, "", cked.PostRemove)), "new state", "Stored")
	w.runs(0, "cked", flags, "decommission n1")

	equal(w, "calls", hook.calls(), []string{"post_remove"})
}

func TestACommandReadsItsInputBeforeItTakesTheDataDirectory(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	flags := w.embed()
	reader, writer, err := os.Pipe()
	w.must(err)
	cmd := w.command("cked", slices.Concat(strings.Fields("decommission -f -"), flags)...)
	cmd.Stdin = reader
	p := w.start(cmd)
	w.must(reader.Close())
	// This is more than a pipe holds, so it returns only once the command is reading.
	_, err = io.WriteString(writer, strings.Repeat("\n", 1<<17)+"n1\n")
	w.must(err)

	w.runs(0, "ckecli", flags, "cluster set "+w.file("c.yml", "decommission: {}"), "new state")

	w.must(writer.Close())
	w.awaitExit(p, 0)
	equal(w, "n1 exists", w.node("n1") != nil, false)
}
