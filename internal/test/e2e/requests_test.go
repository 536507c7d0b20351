package e2e

import (
	"strings"
	"testing"

	"github.com/cked/cked"
)

const optOutPatch = `{"metadata":{"annotations":{"cked/do-not-disrupt":"true"}}}`

func TestACancelThatWaitsOnAnAddressCanBeWaived(t *testing.T) {
	w := newBlockedWorld(t)
	hook := w.script(noteAddress)
	w.setCluster(hooks(hook, "", cked.OnCancel))
	w.serve()
	w.add("n1")
	w.await("n1", "is prepared", func(e listed) bool { return e.Attempt != nil && e.Attempt.Prepared })
	w.must(w.report("n2", addresses(w.address("n1"))))
	w.ckecli("decommission", "cancel", "n1")
	w.awaitBlocker("n1", cked.ReasonAddress, "--allow address")
	w.expect(1, "decommission approve n1", "it is cancelling")
	// The waiver must reach the cancelling entry behind a newer one too.
	w.add("n1")

	w.expect(0, "decommission approve n1 --allow address")

	w.eventually("the first entry is cancelled", func() error { return contains(string(w.entries()[0].Status), string(cked.Cancelled)) })
	equal(w, "the hook got", hook.read(".got"), "on_cancel \n")
}

func TestApprovingABatchSaysWhichNodesStayHeld(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	patchNode(w, "n1", optOutPatch)
	w.serve()
	w.add("-l", "kubernetes.io/hostname in (n1,n2)", "--yes", "--hold", "--batch", "b")

	out := w.expect(0, "decommission approve --batch b", "Approved: n2\n", "`ckecli decommission approve n1`")
	w.awaitDone("n2", cked.Removed)
	w.awaitBlocker("n1", cked.ReasonNodeOptOut)
	out += w.expect(0, "decommission approve --all", "`ckecli decommission approve n1`")

	if strings.Contains(out, "Approved: n1") {
		t.Errorf("n1 is held, but the output is:\n%s", out)
	}
}

func TestTheOneCommandFormDoesNotWaitForANodeThatOptsOut(t *testing.T) {
	w := newBlockedWorld(t)
	patchNode(w, "n2", optOutPatch)
	flags := w.embed()

	p, out := w.run("cked", flags, "decommission -l kubernetes.io/hostname!=n3 --yes")
	w.awaitExit(p, 1)
	w.awaitOutput(out, "opted out", "`cked decommission n2`")
	equal(w, "patches", patches(w, "n1")+patches(w, "n2"), 0)

	p, out = w.run("cked", flags, "decommission -l kubernetes.io/hostname=n1 --yes")
	w.awaitOutput(out, "can never pass")
	patchNode(w, "n1", optOutPatch)
	w.awaitExit(p, 2)
	w.awaitOutput(out, "do-not-disrupt annotation", "`cked decommission n1`")
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestAWaitWarnsOfRunningMachinesOnlyIfNoPostRemoveHookRan(t *testing.T) {
	const warning = "does not stop its machine"
	w := newWorld(t, "n1", "n2", "n3")
	hook := w.script(noteAddress)
	w.setCluster(hooks(hook, "", cked.PostDrain))
	w.serve()
	w.expect(0, "decommission add n1 --wait", warning)

	w.setCluster(hooks(hook, "", cked.PostRemove))

	if out := w.expect(0, "decommission add n2 --wait", "1 of 1"); strings.Contains(out, warning) {
		t.Errorf("the hook ran, but the output is:\n%s", out)
	}
}
