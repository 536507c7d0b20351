package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
)

// dataDir is the folder of an embedded etcd.
type dataDir string

func newDataDir(w *world) dataDir {
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "cked")
	w.must(err)
	w.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dataDir(dir)
}

// with adds the flags that lead a program to the folder.
func (d dataDir) with(args ...string) []string {
	return append(args, "--config", os.DevNull, "--data-dir", string(d))
}

// spawnOn runs the built cked as a pod on a node would.
func spawnOn(w *world, node string, dir dataDir) *process {
	w.t.Helper()
	return spawnEmbedded(w, dir, "CKED_STATE_NODE="+node, "KUBERNETES_SERVICE_HOST=127.0.0.1")
}

// spawnEmbedded runs the built cked on an embedded etcd, and points the world's ckecli at it.
func spawnEmbedded(w *world, dir dataDir, env ...string) *process {
	w.t.Helper()
	w.configFile = w.file("config.yml", fmt.Sprintf("endpoints: [%q]", "unix://"+config.Socket(string(dir))))
	cmd := w.command("cked", dir.with("--kubeconfig", w.Kubeconfig, "--http", "", "--dashboard", "")...)
	cmd.Env = slices.Concat(os.Environ(), []string{"KUBERNETES_SERVICE_HOST="}, env)
	p := w.start(cmd)
	w.eventually("the server leads", func() error { return w.try(dir.with("status")...).err() })
	return p
}

func TestTheNodeThatHoldsTheOnlyStateStaysUntilTheStateHasMoved(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	outside, dir := w.configFile, newDataDir(w)
	server := spawnOn(w, "n1", dir)
	var everything []string
	for _, reason := range cked.WaivableReasons() {
		if reason != cked.ReasonQuorum { // only a reboot or maintenance takes this waiver
			everything = append(everything, string(reason))
		}
	}
	w.add("n1", "n2", "--allow", strings.Join(everything, ","))
	w.awaitDone("n2", cked.Removed)
	if w.awaitBlocker("n1", cked.ReasonOwnState); w.node("n1").Spec.Unschedulable {
		t.Error("n1 is cordoned")
	}
	first := w.history()[0]
	server.end(syscall.SIGTERM)
	backup := w.file("state.json", w.ckecli(dir.with("state", "export")...))

	w.configFile = outside
	w.serve()
	if said := w.ckecli("state", "import", "--disable", backup); !strings.Contains(said, "n1  decommission  queued") {
		t.Errorf("the open entry is not named: %s", said)
	}
	w.awaitBlocker("n1", cked.ReasonPaused)
	w.ckecli("decommission", "enable")
	w.awaitDone("n1", cked.Removed)
	if diff := cmp.Diff(first, w.history()[0]); diff != "" {
		t.Errorf("the server wrote over the imported history: %s", diff)
	}
	if again := w.try("state", "import", backup); again.status != 1 || !strings.Contains(again.stderr, "state here already") {
		t.Errorf("got %+v", again)
	}
}

func TestADrainStopsIfTheStateIsRestoredOnItsNode(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 1, "0")
	w.addNodes("n2")
	stop := w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)
	stop()
	backup, dir := w.file("state.json", w.ckecli("state", "export")), newDataDir(w)
	if none := w.try(dir.with("state", "export")...); none.status != 1 || none.stdout != "" {
		t.Errorf("exporting from an empty folder gave %+v", none)
	}
	w.ckecli(dir.with("state", "import", backup)...)
	setMaxUnavailable(w, "web", 1)

	spawnOn(w, "n1", dir)
	w.awaitBlocker("n1", cked.ReasonOwnState)
	if slices.ContainsFunc(w.history(), func(r cked.Record) bool { return r.Operation == "drain-node" }) {
		t.Error("n1 was drained")
	}
}

func TestMarksThatARestoredStateDoesNotKnowAreReportedAndCanBeDisowned(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 1, "0")
	w.addNodes("n2")
	before, stop := w.looks("n1"), w.serve()
	backup := w.file("state.json", w.ckecli("state", "export"))
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)
	stop()

	configure(w, "prefix: /restored/")
	w.ckecli("state", "import", backup)
	w.serve()
	awaitPhase(w, "completed", "stray-marks", "kubectl annotate node n1 cked/decommission-")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)

	kubectl(w, "annotate", "node", "n1", "cked/decommission-")
	w.awaitLooks("n1", "it is as it was", func(l looks) bool { return cmp.Equal(l, before) })
	awaitPhase(w, "completed", `"notices": []`)
}
