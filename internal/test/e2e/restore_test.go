package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cked/cked"
)

func backUp(w *world) string { return w.file("state.json", w.ckecli("state", "export")) }

// restore imports a backup under a new prefix, and runs a server on that.
func (w *world) restore(backup string) {
	w.t.Helper()
	configure(w, "prefix: /restored/")
	w.ckecli("state", "import", backup)
	w.serve()
}

// awaitRestored fails as soon as a decommission ends instead of being held.
func awaitRestored(w *world, node string) listed {
	w.t.Helper()
	e := w.await(node, "is held or over", func(e listed) bool { return e.Status == cked.Held || e.Status.Finished() })
	if e.HeldFor != cked.ReasonRestored {
		w.t.Fatalf("%s is %s %s%s", node, e.Status, e.Result, e.HeldFor)
	}
	return e
}

func TestARestoredEntryThatWasCancelledSinceIsHeld(t *testing.T) {
	w := newBlockedWorld(t)
	before, stop := w.looks("n1"), w.serve()
	w.add("n1", "--allow", "bare-pod")
	w.awaitBlocker("n1", cked.ReasonPDB)
	backup := backUp(w)
	w.ckecli("decommission", "cancel", "n1")
	awaitStatus(w, "n1", cked.Cancelled)
	stop()
	setMaxUnavailable(w, "web", 2)

	w.restore(backup)

	equal(w, "waivers", awaitRestored(w, "n1").Allow, nil)
	w.awaitBlocker("n1", cked.ReasonRestored, "does not bear its marks", "decommission approve n1")
	equal(w, "n1", w.looks("n1"), before)
	equal(w, "evicted", w.evicted(), nil)
	w.ckecli("decommission", "approve", "n1")
	w.awaitDone("n1", cked.Removed)
}

func TestARestoredRemovalRunsPostRemoveOnlyOnceApproved(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	hook := w.script(`[ -e "$0.open" ] || { echo not yet; exit 75; }; echo off >>"$0.off"`)
	w.setCluster(hooks(hook, "", cked.PostRemove))
	stop := w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonHook, "not yet")
	backup := backUp(w)
	stop()
	hook.open()

	w.restore(backup)

	awaitRestored(w, "n1")
	w.awaitBlocker("n1", cked.ReasonRestored, "its Node is gone")
	equal(w, "powered off", hook.read(".off"), "")
	w.ckecli("decommission", "approve", "n1")
	w.awaitDone("n1", cked.AlreadyGone)
	equal(w, "powered off", hook.read(".off"), "off\n")
}

func TestRestoredRebootsAndRepairsAreHeld(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	command, health := w.script(""), w.script("echo true")
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s]}\n", command) + repairs(health, fmt.Sprintf("{repair_command: [%s]}", command)))
	w.ckecli("reboot-queue", "disable")
	w.ckecli("repair-queue", "disable")
	stop := w.serve()
	w.reboot("n1")
	w.ckecli("repair-queue", "add", "reset", "bmc", "192.0.2.7")
	backup := backUp(w)
	w.ckecli("reboot-queue", "cancel", "0")
	awaitItems(w, cked.Reboots)
	stop()

	w.restore(backup)
	w.ckecli("reboot-queue", "enable")
	w.ckecli("repair-queue", "enable")

	for _, queue := range []cked.Queue{cked.Reboots, cked.Repairs} {
		awaitQueue(w, queue, "is held, or has run", func(items []item) bool {
			return len(command.calls()) > 0 || slices.ContainsFunc(items[0].Blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonRestored })
		})
	}
	equal(w, "commands", command.calls(), nil)
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestApprovingARestoredRebootNamesItsNode(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	patchNode(w, "n1", `{"metadata":{"annotations":{"cked/do-not-disrupt":"true"}}}`)
	command := rebootsBy(w, "")
	w.reboot("n1")
	w.restore(backUp(w))
	awaitItems(w, cked.Reboots, "held")

	w.ckecli("reboot-queue", "approve", "n1")

	command.awaitCalls(w.address("n1"))
}

func TestARestoredNodeListRetiresNobodyUnasked(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	const removing = "decommission: {unlisted: remove, approve_above: 10}\n"
	w.setCluster(removing + listing("n1", "n2", "n3"))
	stop := w.serve()
	awaitPhase(w, "completed")
	stop()
	w.setCluster(removing + listing("n2", "n3"))
	backup := backUp(w)
	w.addNodes("n4")

	w.restore(backup)

	awaitRestored(w, "n1")
	awaitRestored(w, "n4")
	w.setCluster(removing + listing("n1", "n2", "n3", "n4"))
	awaitStatus(w, "n1", cked.Cancelled)
	awaitStatus(w, "n4", cked.Cancelled)
	awaitPhase(w, "completed")
	w.never("delete", "nodes")
	w.setCluster(removing + listing("n1", "n2", "n4"))
	w.awaitDone("n3", cked.Removed)
}
