package e2e

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestARebootThatIsCancelledAfterItsCommandKeepsItsSlot(t *testing.T) {
	w := newControlPlanes(t)
	before, command := w.looks("cp1"), rebootsBy(w, noSettle)
	w.serve()
	w.reboot("cp1", "cp2")
	awaitItems(w, cked.Reboots, "rebooting|exited 0", "queued")

	w.ckecli("rq", "cancel", "0")

	awaitDecision(w)
	w.must(uncordons(w, "cp1")())
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonRebooting)
	w.must(w.Reboot(w.ctx, "cp1"))
	command.awaitCalls(w.address("cp1"), w.address("cp2"))
	equal(w, "cp1", w.looks("cp1"), before)
}

func TestARebootWhoseNodeIsDeletedKeepsItsSlotUntilTheMachineIsBack(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	first, command := w.address("n1"), rebootsBy(w, "decommission: {max_concurrent: 3, settle: 0s}")
	w.serve()
	w.reboot("n1", "n2", "n3")
	awaitItems(w, cked.Reboots, "rebooting|exited 0", "queued", "queued")

	powerOff(w, "n1")
	w.must(deleteNode(w, "n1"))

	awaitDecision(w)
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonRebooting, "n1")
	equal(w, "n2 is cordoned", w.looks("n2").Cordoned, false)
	w.must(w.PowerOn(w.ctx, "n1"))
	command.awaitCalls(first, w.address("n2"))
	equal(w, "n1 is cordoned", w.looks("n1").Cordoned, false)
}

func TestNoRebootStartsWhileOneIsOverdue(t *testing.T) {
	w := newWorld(t, numbered("n", 4)...)
	command := rebootsBy(w, "  max_concurrent_reboots: 3\n  return_timeout: 1s\ndecommission: {max_concurrent: 3, max_unhealthy: 100%, settle: 0s}")
	w.ckecli("constraints", "set", "maximum-unreachable-nodes-for-reboot", "1")
	w.serve()
	w.reboot("n1")
	command.awaitCalls(w.address("n1"))
	powerOff(w, "n1")
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonRebooting, "NeedsAction:true")

	w.reboot("n2")

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonOverdue, "n1")
	equal(w, "n2 is cordoned", w.looks("n2").Cordoned, false)
	w.ckecli("rq", "cancel", "0")
	command.awaitCalls(w.address("n1"), w.address("n2"))
}

func TestASecondCancelEndsARebootThatHasBecomeOverdue(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, command := w.looks("n1"), rebootsBy(w, noSettle)
	w.serve()
	w.reboot("n1")
	awaitItems(w, cked.Reboots, "rebooting|exited 0")
	w.ckecli("rq", "cancel", "0")
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s], return_timeout: 1s}\n%s", command, noSettle))
	awaitGuarded(w, cked.Reboots, uncordons(w, "n1"), cked.ReasonRebooting, "NeedsAction:true")

	w.ckecli("rq", "cancel", "0")

	awaitItems(w, cked.Reboots)
	equal(w, "n1", w.looks("n1"), before)
}

func TestOneCancelEndsARebootWhoseNodeIsDeletedOnceItIsOverdue(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	command := rebootsBy(w, noSettle)
	w.serve()
	w.reboot("n1")
	awaitItems(w, cked.Reboots, "rebooting|exited 0")
	w.ckecli("rq", "cancel", "0")
	powerOff(w, "n1")
	w.must(deleteNode(w, "n1"))

	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s], return_timeout: 1s}\n%s", command, noSettle))

	awaitItems(w, cked.Reboots)
}

func TestCKEsClientEndsARebootThatIsOverdue(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, command := w.looks("n1"), rebootsBy(w, "  return_timeout: 1s\n"+noSettle)
	w.serve()
	w.reboot("n1")
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonRebooting, "NeedsAction:true")
	awaitItems(w, cked.Reboots, "exited 0")

	put(w, fmt.Sprintf("reboots/data/%016x", 0), fmt.Sprintf(`{"index":"0","node":%q,"status":"cancelled"}`, w.address("n1")))

	awaitItems(w, cked.Reboots)
	equal(w, "n1", w.looks("n1"), before)
}

func TestANodeThatPendingPodsNeedIsUncordonedFirstAndKeepsItsSlot(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	daemonSet(w, "cni", 2)
	w.app("operator", 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
	})
	command := rebootsBy(w, noSettle)
	w.serve()
	w.reboot("n1", "n2")
	command.awaitCalls(w.address("n1"))

	w.must(w.SetFate(w.ctx, podOn(w, "cni", "n1"), testcluster.NeverReady))
	w.must(w.Reboot(w.ctx, "n1"))

	w.must(w.WaitReady(w.ctx, "operator", 1))
	awaitDecision(w)
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonNodeNotWorking, "cni")
	equal(w, "n1 is cordoned", w.looks("n1").Cordoned, false)
	w.ckecli("rq", "approve", "n1", "--allow", "node-not-working")
	command.awaitCalls(w.address("n1"), w.address("n2"))
}

// podOn returns the name of an application's pod on a node, or nothing.
func podOn(w *world, app, node string) string {
	for _, pod := range w.pods(app) {
		if pod.Spec.NodeName == node {
			return pod.Name
		}
	}
	return ""
}

func TestANodeThatIsReadyWithoutItsNetworkStopsTheReboots(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	daemonSet(w, "cni", 3)
	network := func(unavailable corev1.ConditionStatus) {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"NetworkUnavailable","status":%q}]}}`, unavailable)
		_, err := w.Client.CoreV1().Nodes().PatchStatus(w.ctx, "n1", patch)
		w.must(err)
	}
	command := rebootsBy(w, noSettle)
	w.serve()
	w.reboot("n1", "n2", "n3")
	command.awaitCalls(w.address("n1"))

	network(corev1.ConditionTrue)
	w.must(w.SetFate(w.ctx, podOn(w, "cni", "n1"), testcluster.NeverReady))
	w.must(w.Reboot(w.ctx, "n1"))

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonNodeNotWorking, "etwork")
	network(corev1.ConditionFalse)
	awaitDecision(w)
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonNodeNotWorking, "cni")
	w.must(uncordons(w, "n1")())
	w.must(w.SetFate(w.ctx, podOn(w, "cni", "n1"), testcluster.Healthy))
	command.awaitCalls(w.address("n1"), w.address("n2"))
}

func TestAFailedDaemonSetPodComesBackBeforeItsNodeReturns(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	daemonSet(w, "agent", 2)
	// The next pod is Ready only when the test says so.
	kubectl(w, "patch", "daemonset", "agent", "-n", w.Namespace, "--type=merge", "-p", fmt.Sprintf(
		`{"spec":{"updateStrategy":{"type":"OnDelete"},"template":{"metadata":{"annotations":{%q:%q}}}}}`, testcluster.FateAnnotation, testcluster.NeverReady))
	before, command := w.looks("n1"), rebootsBy(w, noSettle)
	w.serve()
	w.reboot("n1")
	command.awaitCalls(w.address("n1"))

	w.must(w.SetFate(w.ctx, podOn(w, "agent", "n1"), testcluster.Failed))
	w.eventually("the failed pod is deleted", func() error { return contains("["+podOn(w, "agent", "n1")+"]", "[]") })
	w.must(w.Reboot(w.ctx, "n1"))

	awaitUnless(w, uncordons(w, "n1"), "a new pod", func() error { return contains(podOn(w, "agent", "n1"), "agent") })
	awaitGuarded(w, cked.Reboots, uncordons(w, "n1"), cked.ReasonNodeNotWorking, "agent")
	w.must(w.SetFate(w.ctx, podOn(w, "agent", "n1"), testcluster.Healthy))
	awaitItems(w, cked.Reboots)
	equal(w, "n1", w.looks("n1"), before)
}
