package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// addThisHost registers a Node that reports the boot ID of the machine that runs the test.
func addThisHost(w *world, name string) {
	w.t.Helper()
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	w.must(err)
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, BootID: strings.TrimSpace(string(id))}))
}

func TestAServerKnowsItsOwnHostWithNoSetting(t *testing.T) {
	w := newWorld(t, "n2", "n3")
	addThisHost(w, "n1")
	spawnEmbedded(w, newDataDir(w))
	hook := w.script(`echo "$CKED_NODE_NAME" >>"$0.off"`)
	w.setCluster(hooks(hook, "", cked.PostRemove))

	w.add("n1", "n2")

	w.awaitDone("n2", cked.Removed)
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
	equal(w, "powered off", hook.read(".off"), "n2\n")
	w.awaitBlocker("n1", cked.ReasonOwnState, "another machine")
}

func TestAServerRebootsItsOwnHostLastAndOnce(t *testing.T) {
	w := newWorld(t, "n2")
	addThisHost(w, "n1")
	dir := newDataDir(w)
	before, server := w.looks("n1"), spawnEmbedded(w, dir)
	command := rebootsBy(w, "")

	w.reboot("n1", "n2")

	awaitQueue(w, cked.Reboots, "has started", func([]item) bool { return len(command.calls()) > 0 })
	if first := command.calls()[0]; first != w.address("n2") {
		t.Fatalf("%s was rebooted first, and is not n2", first)
	}
	w.must(w.Reboot(w.ctx, "n2"))
	command.awaitCalls(w.address("n2"), w.address("n1"))
	server.end(syscall.SIGKILL)
	w.must(w.Reboot(w.ctx, "n1"))
	spawnEmbedded(w, dir)
	awaitItems(w, cked.Reboots)
	equal(w, "reboots", len(command.calls()), 2)
	equal(w, "n1", w.looks("n1"), before)
}
