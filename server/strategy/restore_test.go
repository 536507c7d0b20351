package strategy_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

func TestAnImportedEntry(t *testing.T) {
	imported := func(e *cked.Entry) { e.Imported = true }
	restored := func(e *cked.Entry) { e.HoldRestored(cked.Event{At: earlier}) }
	undone := node("n1", marks.Undo)
	anothers := node("n1", func(n *corev1.Node) {
		marks.Mark(n, cked.EntryID{Queue: cked.Decommissions, Index: 9}, marks.Owner{}, now)
	})
	writesBack := func(s *scene) {
		s.State.Cluster.Sabakan.WriteBack = true
		s.State.Polls = map[state.Inventory]state.Poll{state.Sabakan: {LastSuccess: now}}
		s.State.Sabakan.Machines = []inventory.Machine{{Serial: "1", Address: "n1", State: inventory.Healthy}}
		s.State.Entries[0].Asset.Serial = "1"
	}
	const confirmed = "update-entry(confirm-node n1) "
	check(t, []rule{
		{"carries on under its marks", given(entry("n1", drained, imported)), confirmed + "draining"},
		{"is held without them", given(entry("n1", drained, imported), undone), confirmed + "held"},
		{"or under those of a later entry", given(entry("n1", drained, imported), anothers), confirmed + "held"},
		{"or on another machine", given(entry("n1", drained, imported), node("n1", func(n *corev1.Node) { n.Status.NodeInfo.SystemUUID = "z" })), confirmed + "held"},
		{"or with its Node gone", given(entry("n1", drained, imported, is(cked.Removing)), deleted("n1")), confirmed + "held"},
		{"and then stays held", given(entry("n1", drained, restored), deleted("n1")), "n1 waits on restored n1"},
		{"is held as a reboot that has run", given(commands, entry("n1", drained, reboot, ran(cked.OutcomeFailed, 0), imported), undone), confirmed + "held"},
		{"stays held as a repair", given(commands, entry("n1", drained, repair, restored), undone), "n1 waits on restored n1"},
		{"is never held out of a cancel", given(entry("n1", drained, imported, is(cked.Cancelling)), undone), confirmed + "cancelling"},
		{"tells sabakan nothing", given(entry("n1", drained, imported), undone, writesBack), confirmed + "held"},
	})
}
