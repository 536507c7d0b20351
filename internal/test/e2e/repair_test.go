package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testsabakan"
)

// repairs returns settings with one operation, reset, for machines of the type bmc.
func repairs(healthCheck script, steps ...string) string {
	return fmt.Sprintf(`repair:
  repair_procedures:
  - machine_types: [bmc]
    repair_operations:
    - operation: reset
      repair_steps: [%s]
      health_check_command: [%s]
`, strings.Join(steps, ", "), healthCheck)
}

func TestARepairGoesOnToItsSecondStep(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	before, address := w.looks("n1"), w.address("n1")
	health := w.script(`[ -e "$0.open" ] && echo true || echo false`)
	tool := w.script(fmt.Sprintf(`[ "$1" != hard ] || touch %s.open`, health))
	w.setCluster(repairs(health,
		fmt.Sprintf("{repair_command: [%s, soft], watch_seconds: 1}", tool),
		fmt.Sprintf("{repair_command: [%s, hard], need_drain: true, watch_seconds: 60}", tool),
	) + fmt.Sprintf("      success_command: [%s, success]", tool))
	w.expect(1, "repair-queue add rest bmc n1", "there are: reset")
	w.expect(1, "repair-queue add reset ipmi n1", "there are: bmc")
	w.serve()

	w.ckecli("repair-queue", "add", "reset", "bmc", address)

	awaitQueue(w, cked.Repairs, "has succeeded", func(items []item) bool { return items[0].Status == "succeeded" && items[0].Step == 1 })
	equal(w, "calls", tool.calls(), []string{"soft " + address, "hard " + address, "success " + address})
	equal(w, "evicted", w.evicted(), []string{"web", "web"})
	equal(w, "n1", w.looks("n1"), before)
	w.expect(2, "repair-queue wait --timeout-seconds 1", "not empty")
	equal(w, "deleted", w.ckecli("repair-queue", "delete-finished"), "0\n")
	w.expect(0, "repair-queue wait --timeout-seconds 0")
}

func TestAFailedRepairStaysCordonedUntilDeletedAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before := w.looks("n1")
	health := w.script(`[ "$1" = 192.0.2.7 ] && echo true || echo false`)
	tool := w.script(`[ "$1" != 192.0.2.8 ] || { echo no route to the BMC; exit 1; }`)
	w.setCluster(repairs(health, fmt.Sprintf("{repair_command: [%s], need_drain: true, command_retries: 1}", tool)))
	w.serve()

	// The last two are no Nodes.
	for _, machine := range []string{"n1", "192.0.2.8", "192.0.2.7"} {
		w.ckecli("repair-queue", "add", "reset", "bmc", machine)
	}

	awaitItems(w, cked.Repairs, "failed", "failed", "succeeded")
	equal(w, "calls", tool.calls(), []string{w.address("n1"), "192.0.2.8", "192.0.2.8", "192.0.2.7"})
	w.expect(0, "repair-queue list -o table", "still unhealthy", "no route to the BMC")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	w.ckecli("repair-queue", "delete", "0")
	awaitItems(w, cked.Repairs, "failed", "succeeded")
	equal(w, "n1", w.looks("n1"), before)
}

func TestARepairGivesUpADrainThatTimesOutOrIsDisabled(t *testing.T) {
	w := newBlockedWorld(t)
	tool := w.script("echo true")
	settings := repairs(tool, fmt.Sprintf("{repair_command: [%s], need_drain: true}", tool))
	w.setCluster(settings)
	w.serve()
	w.ckecli("repair-queue", "add", "reset", "bmc", "n1")
	awaitItems(w, cked.Repairs, "processing|pdb")

	w.ckecli("repair-queue", "disable")

	awaitItems(w, cked.Repairs, "paused")
	w.awaitLooks("n1", "is uncordoned", func(l looks) bool { return !l.Cordoned })
	w.setCluster(settings + "  eviction_timeout_seconds: 4")
	w.ckecli("repair-queue", "add", "reset", "bmc", "n2")
	w.ckecli("repair-queue", "enable")
	awaitQueue(w, cked.Repairs, "has let n2 go", func(items []item) bool { return items[1].Status == "succeeded" })
	awaitQueue(w, cked.Repairs, "has n1 backing off", func(items []item) bool { return items[0].Backoffs > 0 })
	w.never("create", "pods/eviction")
}

func TestAutoRepairKeepsToItsLimits(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2", "n3")
	saba.Put(
		testsabakan.Machine{Serial: "spare", IPv4: []string{"192.0.2.7"}, State: "UNREACHABLE"},
		testsabakan.Machine{Serial: "boot", IPv4: []string{"192.0.2.8"}, State: "UNREACHABLE", Role: "boot", Since: time.Unix(0, 0)})
	saba.Edit(inState("UNREACHABLE"), "n1", "n2")
	tool := w.script("")
	settings := repairs(w.script("echo true"), fmt.Sprintf("{repair_command: [%s]}", tool))
	w.ckecli("sabakan", "disable")
	w.setCluster(strings.NewReplacer("[bmc]", "[IPMI-2.0]", ": reset", ": unreachable").Replace(settings))
	w.ckecli("constraints", "set", "maximum-repair-queue-entries", "1")
	w.ckecli("constraints", "set", "wait-seconds-to-repair-rebooting", "3600")
	w.serve()

	awaitPhase(w, "completed", "repair-withheld", "maximum-repair-queue-entries: 1")
	awaitItems(w, cked.Repairs)

	w.ckecli("constraints", "set", "maximum-repair-queue-entries", "3")
	awaitItems(w, cked.Repairs, "succeeded", "succeeded")
	awaitPolls(w, saba)
	awaitItems(w, cked.Repairs, "succeeded", "succeeded")
	saba.Edit(func(m *testsabakan.Machine) { m.Since = time.Now().Add(-2 * time.Hour) }, "spare")
	awaitItems(w, cked.Repairs, "succeeded", "succeeded", "succeeded")
	equal(w, "calls", tool.calls(), []string{w.address("n1"), w.address("n2"), "192.0.2.7"})
}

func TestARepairLeavesAloneAMachineThatTakesTheName(t *testing.T) {
	w := newBlockedWorld(t)
	fresh, tool := w.looks("n1"), w.script("echo true")
	w.setCluster(repairs(tool, fmt.Sprintf("{repair_command: [%s], need_drain: true}", tool)))
	stop := w.serve()
	w.ckecli("repair-queue", "add", "reset", "bmc", "n1")
	w.awaitLooks("n1", "is cordoned", func(l looks) bool { return l.Cordoned })
	stop()

	w.must(w.ReplaceInPlace(w.ctx, testcluster.Machine{Name: "n1"}))
	w.serve()

	awaitItems(w, cked.Repairs, "failed")
	w.expect(0, "repair-queue list -o table", "replaced")
	equal(w, "commands", tool.calls(), nil)
	w.awaitLooks("n1", "is as a new Node", func(l looks) bool { return fmt.Sprint(l) == fmt.Sprint(fresh) })
	equal(w, "deleted", w.ckecli("repair-queue", "delete-finished"), "0\n")
}

func TestTheAutoRepairOfANodeThatOptsOutIsHeldUntilAPersonNamesIt(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2", "n3")
	patchNode(w, "n1", `{"metadata":{"annotations":{"cked/do-not-disrupt":"true"}}}`)
	saba.Edit(inState("UNREACHABLE"), "n1")
	tool := w.script("")
	settings := repairs(w.script("echo true"), fmt.Sprintf("{repair_command: [%s]}", tool))
	w.ckecli("sabakan", "disable")
	w.setCluster(strings.NewReplacer("[bmc]", "[IPMI-2.0]", ": reset", ": unreachable").Replace(settings))
	w.ckecli("constraints", "set", "maximum-repair-queue-entries", "1")
	w.serve()

	awaitQueue(w, cked.Repairs, "is held", func(items []item) bool {
		return len(items) == 1 && len(items[0].Blockers) == 1 && items[0].Blockers[0].Reason == cked.ReasonNodeOptOut
	})
	equal(w, "commands", tool.calls(), nil)
	w.ckecli("repair-queue", "approve", "n1")
	awaitItems(w, cked.Repairs, "succeeded")
}
