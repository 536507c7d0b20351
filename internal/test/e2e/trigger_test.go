package e2e

import (
	"fmt"
	"testing"

	"github.com/cked/cked"
)

// setCondition does what node-problem-detector would.
func setCondition(w *world, node, kind, status string) {
	w.t.Helper()
	_, err := w.Client.CoreV1().Nodes().PatchStatus(w.ctx, node, fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, kind, status))
	w.must(err)
}

func TestALabelRebootsANodeOnceAndANewLeaderKnowsIt(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	command := rebootsBy(w, "triggers: [{name: patched, when: {label: reboot-required=true}, for: 1s, action: reboot, max_per_node_per_day: 5}]")
	stop := w.serve()

	patchNode(w, "n1", `{"metadata":{"labels":{"reboot-required":"true"}}}`)

	command.awaitCalls(w.address("n1"))
	stop()
	w.must(w.Reboot(w.ctx, "n1"))
	w.serve()
	awaitPhase(w, "completed", "trigger-outlasted", "reboot-required=true")
	patchNode(w, "n1", `{"metadata":{"labels":{"reboot-required":null}}}`)
	awaitPhase(w, "completed", `"notices": []`)
	equal(w, "reboots", command.calls(), []string{w.address("n1")})
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestAConditionOnEveryNodeOrOneThatFlapsStaysWithinTheGatesAndTheDailyLimit(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	command := rebootsBy(w, "decommission: {max_concurrent: 1}\ntriggers: [{name: deadlock, when: {condition: KernelDeadlock=True}, action: reboot}]")
	for _, node := range []string{"n1", "n2", "n3"} {
		setCondition(w, node, "KernelDeadlock", "True")
	}

	w.serve()

	awaitItems(w, cked.Reboots, "rebooting|no new bootID", "queued|budget", "queued|budget")
	setCondition(w, "n3", "KernelDeadlock", "False")
	awaitItems(w, cked.Reboots, "rebooting", "queued|budget")
	for i, node := range []string{"n1", "n2"} {
		command.awaitCalls([]string{w.address("n1"), w.address("n2")}[:i+1]...)
		setCondition(w, node, "KernelDeadlock", "False")
		w.must(w.Reboot(w.ctx, node))
	}
	awaitItems(w, cked.Reboots)

	for range 2 {
		setCondition(w, "n1", "KernelDeadlock", "True")
		awaitPhase(w, "completed", "trigger-limit", "max_per_node_per_day: 1")
		setCondition(w, "n1", "KernelDeadlock", "False")
		awaitPhase(w, "completed", `"notices": []`)
	}
	equal(w, "reboots", command.calls(), []string{w.address("n1"), w.address("n2")})
}
