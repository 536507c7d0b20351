package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

func TestEveryQueueHasTheSameVerbs(t *testing.T) {
	w := newWorld(t, "n1", "n2", "shy", "spare")
	for _, name := range []string{"n1", "n2", "shy"} {
		patchNode(w, name, `{"metadata":{"labels":{"rack":"7"}}}`)
	}
	patchNode(w, "shy", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
	before, command := w.looks("n1"), w.script("")
	rebootsBy(w, repairs(command, fmt.Sprintf("{repair_command: [%s]}", command)))
	w.serve()

	for queue, add := range map[cked.Queue]string{cked.Decommissions: "add", cked.Reboots: "add", cked.Repairs: "add reset bmc", cked.Maintenances: "start"} {
		run := func(status int, line string, words ...string) {
			t.Helper()
			w.expect(status, queue.CommandName()+" "+line, words...)
		}
		run(0, add+" -l rack=7 --yes --reason OPS-7 --batch rack-7 --surge --not-before 1d")
		awaitShown(w, queue, "n1", "is queued", "not-before")
		awaitShown(w, queue, "shy", "is held", "node-opt-out")
		run(0, "approve n1 --allow bare-pod", "Approved: n1")
		run(0, "show n1", "OPS-7", "rack-7", "bare-pod", "surge", "Not before:")
		run(2, "wait n1 --timeout 100ms", queue.Command()+" show n1")
		run(0, "cancel n2", "Cancelling: n2")
		run(0, "cancel -l rack=7", "n1", "shy")
		run(2, "wait --batch rack-7", "0 of 3")
		run(0, "list --batch rack-7", "n1", "cancelled")
		equal(w, "n1 after the "+string(queue), w.looks("n1"), before)
	}
	equal(w, "CKE's list", w.ckecli("rq", "list"), "[]\n")
	w.expect(0, "rq list --all", "cancelled")
	equal(w, "commands", command.calls(), nil)
}

func TestAWaitForARepairThatFailsSaysSo(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	command := w.script("exit 1")
	w.setCluster(repairs(command, fmt.Sprintf("{repair_command: [%s]}", command)))
	w.serve()

	w.expect(2, "repair-queue add reset bmc n1 --wait", "done (failed)", "0 of 1")

	w.expect(0, "repair-queue cancel n1")
	w.expect(0, "repair-queue wait")
}

func TestTheOnlyVoterIsLentOnlyWithAWaiver(t *testing.T) {
	w, etcd := newWorld(t, "n1"), testetcd.New(t, testetcd.Options{})
	const node = "cp1"
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: node, Addresses: []string{etcd.Members[0].PeerAddress}, Labels: map[string]string{cked.ControlPlaneLabel: ""}}))
	configure(w, `cluster-etcd: {endpoints: ["`+strings.Join(etcd.Endpoints, `", "`)+`"]}`)
	w.serve()

	w.expect(0, "maintenance start "+node)

	awaitMaintenance(w, node, "is queued", "--allow quorum")
	w.expect(0, "maintenance approve --allow quorum "+node)
	w.expect(0, "maintenance wait "+node, "drained")
}
