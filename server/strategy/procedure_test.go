package strategy_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

func TestANodeInMaintenanceStaysOut(t *testing.T) {
	procedures := file("procedures: {kernel: {command: [upgrade], skip_if: [has], check: [verify], reboots: true}}")
	newBoard := node("n1", func(n *corev1.Node) { n.Status.NodeInfo.SystemUUID = "z" })
	returning := func(check cked.Outcome) func(*cked.Entry) {
		return func(e *cked.Entry) {
			ran(cked.OutcomeOK, 20*time.Minute)(e)
			e.Status, e.Attempt.BackAt, e.Attempt.Run.Check = cked.Returning, now, check
		}
	}
	daemonsIn, uncordoned := node("n1", marks.AdmitDaemons), node("n1", func(n *corev1.Node) { n.Spec.Unschedulable = false })
	end := func(e *cked.Entry) { e.Maintenance.Ended = true }
	check(t, []rule{
		{"with a new mainboard", given(entry("n1", drained, maintenance(""), is(cked.InMaintenance)), newBoard), "n1 waits on maintenance hardware"},
		{"until someone ends it", given(entry("n1", drained, maintenance(""), is(cked.InMaintenance), end), newBoard), "update-entry(confirm-node n1) in-maintenance"},
		{"after its check has failed", given(procedures, entry("n1", drained, maintenance("kernel"), returning(cked.OutcomeFailed)), daemonsIn, uncordoned),
			"cordon-node(cordon n1); n1 waits on hook check"},
		{"for as long as check_timeout", given(procedures, entry("n1", drained, maintenance("kernel"), returning("")), daemonsIn),
			"check-procedure(run-check verify) check; wake in 10m0s"},
		{"and has not passed if it is ended before its check",
			given(procedures, entry("n1", drained, maintenance("kernel"), returning(""), end), node("n1", marks.Undo)), "update-entry(confirm-node n1) given-back"},
		{"and a second entry asks skip_if only afterwards",
			given(procedures, entry("n1", drained, maintenance(""), is(cked.InMaintenance)), entry("n1", requested, maintenance("kernel"))),
			"n1 waits on maintenance n1; n1 waits on budget n1"},
	})
}
