package strategy_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

var commands = file(`
reboot: {reboot_command: [cycle]}
repair: {repair_procedures: [{machine_types: [bmc], repair_operations: [
  {operation: unreachable, health_check_command: [check], repair_steps: [{repair_command: [reset], need_drain: true}]}]}]}`)

// A reboot or a repair is a decommission's entry in another queue, with the Node's name for an address.
func reboot(e *cked.Entry) { e.Queue, e.Address = cked.Reboots, e.Node }

func repair(e *cked.Entry) {
	e.Queue, e.Address, e.Repair = cked.Repairs, e.Node, &cked.RepairOrder{Operation: "unreachable", MachineType: "bmc"}
}

func ran(outcome cked.Outcome, ago time.Duration) func(*cked.Entry) {
	return func(e *cked.Entry) {
		e.Status, e.Attempt.Run = cked.Rebooting, &cked.Run{StartedAt: now.Add(-ago), EndedAt: now.Add(-ago), Tries: 1, Command: outcome}
	}
}

func back(e *cked.Entry)    { e.Attempt.BackAt = now }
func overdue(e *cked.Entry) { e.Attempt.Run.Overdue = true }

func ended(result cked.Result) func(*cked.Entry) {
	return func(e *cked.Entry) {
		e.Status, e.Result, e.Attempt, e.FinishedAt, e.KeepsCordon = cked.Done, result, nil, now.Add(-time.Second), result == cked.Failed
	}
}

func at(name, address string) fact {
	return node(name, func(n *corev1.Node) {
		n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
	})
}

func plane(name string) fact { return labelled(name, cked.ControlPlaneLabel, "") }

func TestAReboot(t *testing.T) {
	booted := node("n1", func(n *corev1.Node) { n.Status.NodeInfo.BootID = "new" })
	machineID := func(id string) fact { return node("n1", func(n *corev1.Node) { n.Status.NodeInfo.MachineID = id }) }
	check(t, []rule{
		{"runs its command on a drained node", given(commands, entry("n1", drained, reboot)), "reboot-node(run-reboot-command cycle) reboot_command; wake in 9m0s"},
		{"and then waits for a new boot", given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, 11*time.Minute))), "n1 waits on hook reboot_command; wake in 4m0s"},
		{"after which the node is given back", given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, 0), back), booted), "undo-node(undo-taint n1); wake in 15m0s"},
		{"once it works", given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, 0), back), booted, node("n1", marks.AdmitDaemons)), "undo-node(undo n1); wake in 15m0s"},
		{"is not run again just because its leader stopped",
			given(commands, entry("n1", drained, reboot, ran(cked.OutcomeUnknown, 0))), "n1 waits on hook reboot_command; wake in 10m0s"},
		{"keeps its slot while its node is down",
			given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, time.Hour), overdue), down("n1"), entry("n2", marked)),
			"n1 waits on node-unreachable n1; n1 waits on rebooting n1; n2 waits on budget max_concurrent"},
		{"and while it is cancelled and its Node is deleted",
			given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, 11*time.Minute), is(cked.Cancelling)), deleted("n1")), "n1 waits on rebooting n1; wake in 4m0s"},
		{"which needs no second cancel once it is overdue",
			given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, time.Hour), is(cked.Cancelling)), deleted("n1")), "update-entry(confirm-node n1) cancelling"},
		{"but not if that was down before", given(commands, down("n1"), entry("n1", drained, reboot, ran(cked.OutcomeFailed, time.Hour))), "n1 is queued"},
		{"gives way to a repair once it has not worked",
			given(commands, entry("n1", drained, reboot, ran(cked.OutcomeOK, time.Hour), overdue), entry("n1", requested, repair)), "n1 is cancelling; n1 waits on budget n1"},
		{"knows a netbooted machine again",
			given(commands, machineID("1"), entry("n1", drained, reboot, ran(cked.OutcomeOK, 0), back), machineID("2"), booted), "undo-node(undo-taint n1); wake in 15m0s"},
		{"follows its Node to a new address before the command",
			given(commands, entry("n1", drained, reboot, func(e *cked.Entry) { e.Address = "192.0.2.1" }), at("n1", "192.0.2.9"), at("n2", "192.0.2.1")), "n1 is draining"},
		{"spares a control-plane node while another is down",
			given(commands, plane("n1"), plane("n2"), entry("n1", drained, reboot), down("n2")), "n1 waits on control-plane n2; wake in 9m0s"},
	})
}

func TestAProcedureThatCannotBeReadIsNotTakenForOneWithNoCheckOrReboot(t *testing.T) {
	const repairs = "repair: {repair_procedures: [{machine_types: [bmc], repair_operations: [{operation: unreachable, health_check_command: [check], repair_steps: [{repair_command: [reset]}]}]}]}"
	unreadable := func(s *scene) { s.State.Problems = []state.Problem{{Key: "cluster", Halts: true}} }
	patched := func(status cked.Status) fact {
		return entry("n1", drained, ran(cked.OutcomeOK, 12*time.Minute), is(status), func(e *cked.Entry) {
			e.Queue, e.Maintenance = cked.Maintenances, &cked.MaintenanceOrder{Procedure: "kernel"}
		})
	}
	toRepair := given(patched(cked.Returning), down("n1"), entry("n1", requested, repair))
	for name, c := range map[string]struct {
		given    []fact
		givesWay bool
	}{
		"one with no check gives way to a repair": {append(given(file("procedures: {kernel: {command: [patch]}}\n"+repairs)), toRepair...), true},
		"not while the settings are unreadable":   {append(given(unreadable), toRepair...), false},
		"nor once cluster.yml has lost it":        {append(given(file(repairs)), toRepair...), false},
		"and a cancel waits for the settings":     {given(unreadable, patched(cked.Cancelling)), false},
	} {
		got := newScene(t, c.given...).decide()
		if givesWay := strings.Contains(got, "n1 is cancelling") || strings.Contains(got, "undo-node"); givesWay != c.givesWay {
			t.Errorf("%s: it was decided that %s", name, got)
		}
	}
}

func TestARepair(t *testing.T) {
	ailing := func(s *scene) {
		s.State.Polls = map[state.Inventory]state.Poll{state.AutoRepair: {LastSuccess: now}}
		s.State.Constraints.MaximumRepairQueueEntries, s.State.Constraints.WaitSecondsToRepairRebooting = 5, 600
		s.Ailing.At, s.Ailing.Value = now, []inventory.Machine{{Address: "n1", State: inventory.Unreachable, InState: time.Minute}}
	}
	unbound := func(e *cked.Entry) { e.Machine = cked.Machine{} }
	check(t, []rule{
		{"that has failed gets its cordon back from a later entry",
			given(commands, entry("n1", drained, repair, ended(cked.Failed)), entry("n1", marked, reboot, is(cked.Cancelling))), "cordon-node(keep-out n1)"},
		{"and counts as unhealthy", given(settings("max_unhealthy: 0"), entry("n1", drained, repair, ended(cked.Failed)), entry("n2", marked)),
			"n2 waits on unhealthy-cluster max_unhealthy"},
		{"does not switch on a machine that was retired meanwhile",
			given(commands, entry("n1", drained, ended(cked.Removed)), entry("n1", requested, repair, unbound), deleted("n1")), "n1 is cancelling"},
		{"is queued for a machine that sabakan finds ailing", given(commands, ailing), "n1 is queued"},
		{"but not for one that has just rebooted", given(commands, ailing, entry("n1", marked, reboot, ended(cked.Rebooted)), node("n1", marks.Undo)), ""},
	})
}
