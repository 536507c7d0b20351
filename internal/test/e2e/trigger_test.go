package e2e

import (
	"fmt"
	"testing"

	"github.com/cked/cked"
)

// setCondition does what node-problem-detector would.
func (w *world) setCondition(node, kind, status string) {
	w.t.Helper()
	_, err := w.Client.CoreV1().Nodes().PatchStatus(w.ctx, node, fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, kind, status))
	w.must(err)
}

func TestALabelRebootsANodeOnceAndANewLeaderKnowsIt(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	command := w.rebootsBy("triggers: [{name: patched, when: {label: reboot-required=true}, for: 1s, action: reboot, max_per_node_per_day: 5}]")
	stop := w.serve()

	w.patchNode("n1", `{"metadata":{"labels":{"reboot-required":"true"}}}`)

	command.awaitCalls(w.address("n1"))
	stop()
	w.must(w.Reboot(w.ctx, "n1"))
	w.serve()
	w.awaitPhase("completed", "trigger-outlasted", "reboot-required=true")
	w.patchNode("n1", `{"metadata":{"labels":{"reboot-required":null}}}`)
	w.awaitPhase("completed", `"notices": []`)
	equal(w, "reboots", command.calls(), []string{w.address("n1")})
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestAConditionOnEveryNodeOrOneThatFlapsStaysWithinTheGatesAndTheDailyLimit(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	command := w.rebootsBy("decommission: {max_concurrent: 1}\ntriggers: [{name: deadlock, when: {condition: KernelDeadlock=True}, action: reboot}]")
	for _, node := range []string{"n1", "n2", "n3"} {
		w.setCondition(node, "KernelDeadlock", "True")
	}

	w.serve()

	w.awaitItems(cked.Reboots, "rebooting|no new bootID", "queued|budget", "queued|budget")
	w.setCondition("n3", "KernelDeadlock", "False")
	w.awaitItems(cked.Reboots, "rebooting", "queued|budget")
	for i, node := range []string{"n1", "n2"} {
		command.awaitCalls([]string{w.address("n1"), w.address("n2")}[:i+1]...)
		w.setCondition(node, "KernelDeadlock", "False")
		w.must(w.Reboot(w.ctx, node))
	}
	w.awaitItems(cked.Reboots)

	for range 2 {
		w.setCondition("n1", "KernelDeadlock", "True")
		w.awaitPhase("completed", "trigger-limit", "max_per_node_per_day: 1")
		w.setCondition("n1", "KernelDeadlock", "False")
		w.awaitPhase("completed", `"notices": []`)
	}
	equal(w, "reboots", command.calls(), []string{w.address("n1"), w.address("n2")})
}
