package strategy_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestTheHostOfTheOnlyState(t *testing.T) {
	reports := func(name, bootID, machineID string) fact {
		return node(name, func(n *corev1.Node) { n.Status.NodeInfo.BootID, n.Status.NodeInfo.MachineID = bootID, machineID })
	}
	host := func(s *scene) { s.StateHost = state.Host{BootID: "boot", MachineID: "machine"} }
	own := func(s *scene) { host(s); reports("n1", "boot", "")(s) }
	inPod := func(s *scene) { s.StateHost.InPod = true }
	nodeGone := func(e *cked.Entry) { e.Status, e.Result, e.Attempt = cked.Removing, cked.AlreadyGone, nil }
	backingOff := func(e *cked.Entry) { e.RetryAt = now.AddDate(0, 0, 1) }
	const slots = "n1 waits on budget max_concurrent; n1 waits on budget max_concurrent_reboots; "
	const waits = "n1 waits on own-state n1"
	check(t, []rule{
		{"is not retired", given(own, entry("n1", marked)), waits},
		{"nor repaired", given(commands, own, entry("n1", marked, repair)), waits},
		{"is unknown if Nodes share the boot ID", given(own, reports("n2", "boot", ""), entry("n1", marked)), "n1 is draining"},
		{"is known before its kubelet reports a new boot", given(host, reports("n1", "old", "machine"), entry("n1", marked)), waits},
		{"but is no clone of it", given(host, reports("n1", "1", "machine"), reports("n2", "2", "machine"), entry("n1", marked)), "n1 is draining"},
		{"is spared post_remove when someone deletes its Node",
			given(settings("hooks: {post_remove: {command: [halt]}}"), host, reports("n1", "boot", "machine"), entry("n1", marked, nodeGone), deleted("n1")), waits},
		{"may reboot", given(commands, own, entry("n1", marked, reboot)), "n1 is draining"},
		{"but not under a pod", given(commands, own, inPod, entry("n1", marked, reboot)), waits},
		{"reboots after a worker", given(commands, own, entry("n1", marked, reboot), entry("n2", marked, reboot)), "n2 is draining; " + slots + waits},
		{"and after a control plane", given(commands, own, plane("n2"), entry("n1", marked, reboot), entry("n2", marked, reboot)), "n2 is draining; " + slots + "n1 waits on control-plane n2; " + waits},
		{"but not after one that cannot run", given(commands, own, entry("n2", marked, reboot, backingOff), entry("n1", marked, reboot)),
			"n1 is draining; n2 waits on budget back-off"},
	})
}
