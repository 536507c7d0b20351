package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/cked/cked"
)

const failsUntilOpened = `[ -e "$0.open" ] || { echo "no such package"; exit 1; }`

func TestAProcedureSkipsRebootsAndChecks(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	before := w.looks("n1")
	command := w.script(`echo "$CKED_NODE_NAME $CKED_PARAM_KERNEL_VERSION" >"$0.env"; cat >"$0.stdin"`)
	skipIf, check := w.script(`[ "$CKED_NODE_NAME" = n2 ]`), w.script(failsUntilOpened)
	w.setCluster(fmt.Sprintf("procedures: {kernel: {command: [%s], skip_if: [%s], reboots: true, check: [%s]}}", command, skipIf, check))
	w.serve()
	const start = "maintenance start n1 n2 --procedure kernel --param kernel-version=$(6.12) --batch k"

	w.expect(0, start)

	awaitMaintenance(w, "n2", "is done skipped")
	awaitMaintenance(w, "n1", "is returning", "no new bootID")
	w.expect(0, start, "Finished already: n2")
	w.expect(0, "maintenance end --all", "Left to their procedure: n1")
	equal(w, "checks before the boot", check.calls(), nil)
	w.must(w.Reboot(w.ctx, "n1"))
	awaitMaintenance(w, "n1", "is returning", "no such package")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	check.open()
	w.expect(0, "maintenance wait --batch k", "2 of 2")

	w.expect(0, "maintenance list", "done (maintained)", "kernel kernel-version")
	equal(w, "runs", len(command.calls()), 1)
	equal(w, "the environment", command.read(".env"), "n1 $(6.12)\n")
	w.must(contains(command.read(".stdin"), `"node":"n1"`))
	equal(w, "n1", w.looks("n1"), before)
	equal(w, "writes to n2", patches(w, "n2"), 0)
}

func TestAFailedProcedureOrCheckIsRepeatedOnlyWhenAsked(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, command, check := w.looks("n1"), w.script(failsUntilOpened), w.script(failsUntilOpened)
	w.setCluster(fmt.Sprintf("procedures: {fix: {command: [%s], check: [%s], check_timeout: 1s}}", command, check))
	w.serve()

	w.expect(3, "maintenance start n1 --procedure fix --fail-fast", "no such package", "--retry")
	w.expect(0, "maintenance start n1 --procedure fix")
	awaitDecision(w)
	equal(w, "runs", len(command.calls()), 1)

	command.open()
	w.expect(0, "maintenance approve n1 --retry")
	awaitMaintenance(w, "n1", "is returning", "Object:check", "no such package", needsAction)
	equal(w, "runs", len(command.calls()), 2)
	equal(w, "cordoned", w.looks("n1").Cordoned, true)

	check.open()
	w.expect(0, "maintenance approve n1 --retry")
	awaitMaintenance(w, "n1", "is done maintained")
	equal(w, "runs", len(command.calls()), 3)
	equal(w, "n1", w.looks("n1"), before)
}

func TestWhatAPersonHasAnsweredIsNoLongerShownAsInTheWay(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	command := w.script(failsUntilOpened + `; until [ -e "$0.end" ]; do sleep 0.1; done`)
	w.setCluster(fmt.Sprintf("decommission: {max_concurrent: 2}\nprocedures: {fix: {command: [%s]}}", command))
	server := spawn(w)
	awaitLeader(w)
	w.ckecli("maintenance", "start", "n1", "--procedure", "fix")
	awaitMaintenance(w, "n1", "no such package", needsAction)
	command.open()

	w.ckecli("maintenance", "approve", "n1", "--retry")
	awaitMaintenance(w, "n1", "has not ended yet")

	// The stored blockers stay as they are while no server looks.
	w.ckecli("maintenance", "start", "n2")
	awaitMaintenance(w, "n2", "drained and yours")
	server.end(syscall.SIGTERM)
	w.ckecli("maintenance", "end", "n2")
	equal(w, "blockers of n2", awaitMaintenance(w, "n2", "is in-maintenance").Blockers, nil)
}

func TestTheRetryOfAParkedNodeWaitsForASlotCordoned(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	command := w.script(failsUntilOpened)
	w.setCluster(fmt.Sprintf("procedures: {fix: {command: [%s]}}\ndecommission: {max_concurrent: 1, max_unhealthy: 2}", command))
	w.serve()
	w.expect(0, "maintenance start n1 --procedure fix")
	awaitMaintenance(w, "n1", needsAction)
	w.expect(0, "maintenance park n1")
	w.expect(0, "maintenance start n2 --wait")
	command.open()

	w.expect(0, "maintenance approve n1 --retry")

	awaitMaintenance(w, "n1", "max_concurrent")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	equal(w, "runs", len(command.calls()), 1)
	w.expect(0, "maintenance end n2")
	awaitMaintenance(w, "n1", "is done maintained")
}

func TestAProcedureThatACrashCutShortIsNotRepeated(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, command := w.looks("n1"), w.script(`while kill -0 $PPID; do sleep 0.1; done`)
	w.setCluster(fmt.Sprintf("procedures: {fix: {command: [%s]}}", command))
	leader := spawn(w, "--session-ttl", "3s")
	awaitLeader(w)
	w.expect(0, "maintenance start n1 --procedure fix")
	command.awaitCalls("")
	w.expect(1, "maintenance end n1", "the procedure is running on n1")

	leader.end(syscall.SIGKILL)
	w.serve()

	awaitMaintenance(w, "n1", "may be half done", needsAction)
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	w.expect(0, "maintenance end n1 --wait", "done (given-back)")
	equal(w, "runs", len(command.calls()), 1)
	equal(w, "n1", w.looks("n1"), before)
}

func TestCancellingKillsARunningProcedure(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, command := w.looks("n1"), w.script(`sleep 600 & echo $! >"$0.pid"; wait`)
	w.setCluster(fmt.Sprintf("procedures: {fix: {command: [%s]}}", command))
	w.serve()
	w.expect(0, "maintenance start n1 --procedure fix")
	child := command.awaitChild()

	w.expect(0, "maintenance cancel n1")

	awaitMaintenance(w, "n1", "is cancelled")
	awaitEnd(w, child)
	equal(w, "n1", w.looks("n1"), before)
}

func TestARunWithNoServerEndsWhenItsProcedureFails(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	command, flags := w.script(failsUntilOpened), w.embed()
	w.setCluster(fmt.Sprintf("procedures: {fix: {command: [%s]}}", command))
	const start = "maintenance start n1 n2 --procedure fix --batch b"

	w.runs(3, "cked", flags, start, "no such package", "approve n1 --retry")

	equal(w, "n2 is cordoned", w.looks("n2").Cordoned, false)
	command.open()
	w.expect(0, "maintenance approve n1 --retry")
	w.runs(0, "cked", flags, start, "2 of 2 nodes done")
	equal(w, "runs", len(command.calls()), 3)
}

func TestWorkThatDestroysDataWaitsForConsent(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	w.claim("one", "n1")
	w.claim("two", "n2")
	wipe := w.script("")
	w.setCluster(fmt.Sprintf("procedures: {wipe: {command: [%s], destroys_data: true}}\n", wipe) +
		repairs(w.script("echo true"), fmt.Sprintf("{repair_command: [%s], destroys_data: true}", wipe)))
	w.serve()
	w.expect(2, "plan n1 --action maintenance --procedure wipe", "Data that would be lost", "ckecli maintenance start")

	w.expect(0, "maintenance start n1 --procedure wipe --yes")
	w.expect(0, "repair-queue add reset bmc n2")

	awaitMaintenance(w, "n1", "is queued", "local-volume", needsAction)
	awaitGuarded(w, cked.Repairs, wipe.runsMoreThan(0), cked.ReasonLocalVolume)
	w.expect(0, "maintenance approve n1 --allow local-volume")
	w.expect(0, "maintenance wait n1")
	w.expect(0, "repair-queue approve n2 --allow local-volume")
	w.expect(0, "repair-queue wait n2", "succeeded")
	equal(w, "wipes", len(wipe.calls()), 2)
}

func secretsOfProcedures(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	yml, scripts := plantCommands(w)
	w.setCluster(yml)
	s := w.watch()

	w.ckecli("maintenance", "start", "n1", "--procedure", "kernel")
	for _, name := range []string{"procedure", "verify"} {
		awaitMaintenance(w, "n1", name+" balks", needsAction)
		s.search()
		scripts[name].open()
		w.ckecli("maintenance", "approve", "n1", "--retry")
	}
	for _, name := range []string{"pre_return", "post_return"} {
		s.surfaces(name + " balks")
		scripts[name].open()
	}
}
