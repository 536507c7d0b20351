package strategy_test

import (
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

func TestNoActRestsOnWhatHasChangedSince(t *testing.T) {
	powerOff := settings("hooks: {post_remove: {command: [power-off]}}")
	gone := func(e *cked.Entry) {
		e.Status, e.Result, e.Machine.ControlPlane = cked.Removing, cked.AlreadyGone, true
	}
	steps := func(yml string) fact {
		return file("repair: {repair_procedures: [{machine_types: [bmc], repair_operations: [{operation: unreachable, health_check_command: [check], repair_steps: [" + yml + "]}]}]}")
	}
	hostPath := pod("db-1", "n1", func(p *live.Pod) { p.Mounts = []live.Mount{{Volume: "data", Source: live.HostPath, HostPath: "/srv"}} })
	noSlot := func(e *cked.Entry) { e.Attempt.Slot = false }
	noNode := func(e *cked.Entry) { e.Node, e.Address, e.Machine = "etcd1", "etcd1", cked.Machine{} }
	check(t, []rule{
		{"post_remove spares a member that etcd needs", given(powerOff, members("n1", "n2", "n3"), entry("n1", marked, gone), deleted("n1")),
			"n1 waits on quorum etcd; wake in 15s"},
		{"a drain keeps the hostPath that a later step would wipe",
			given(steps("{repair_command: [reset], need_drain: true}, {repair_command: [wipe], destroys_data: true}"), hostPath, entry("n1", marked, repair)),
			"n1 waits on local-volume shop/db-1"},
		{"a node that is Ready again passes the gates before a retry",
			given(steps("{repair_command: [reset], command_retries: 1}"), entry("n1", admitted, repair, failedOnce(cked.Repairing), noSlot)), "n1 is queued"},
		{"a member that is no Node is spared too", given(commands, members("etcd1", "etcd2", "etcd3"), entry("n1", requested, repair, noNode)),
			"etcd1 waits on quorum etcd; wake in 15s"},
		{"a deleted repair keeps its slot while its command may take effect",
			given(steps("{repair_command: [reset], need_drain: true, watch_seconds: 60}"), entry("n1", drained, repair, ran(cked.OutcomeOK, 0), is(cked.Cancelling))),
			"n1 waits on node-not-working n1; wake in 1m0s"},
	})
}
