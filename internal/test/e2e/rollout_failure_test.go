package e2e

import (
	"fmt"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster/testprometheus"
)

const failsOnN1 = `[ "$CKED_NODE_NAME" != n1 ] || [ -e "$0.open" ]`

// stoppedAtTheCanary checks, under a new leader, that nothing has happened beyond n1.
func stoppedAtTheCanary(w *world, stopLeader func(), procedure script) {
	w.t.Helper()
	stopLeader()
	w.serve()
	awaitDecision(w)
	equal(w, "the procedure's runs", procedure.calls(), []string{"n1"})
	equal(w, "patches of the other nodes", patches(w, "n2")+patches(w, "n3"), 0)
	equal(w, "the wave", rolloutStatus(w, "k").Wave, 1)
}

func TestAFailedCanaryStopsItsRolloutUntilItIsSkippedOrAborted(t *testing.T) {
	for _, failure := range []struct{ name, command, check, why string }{
		{"procedure", failsOnN1, "", "procedure"},
		{"check", "", failsOnN1, "check"},
		{"down", `until [ -e "$0.open" ]; do sleep 0.1; done`, "", "not come back in time"},
	} {
		for _, verb := range []string{"skip", "abort"} {
			t.Run(failure.name+"/"+verb, func(t *testing.T) {
				w := newWorld(t, "n1", "n2", "n3")
				procedure, check := nodeScript(w, failure.command), nodeScript(w, failure.check)
				settings := fmt.Sprintf("procedures: {kernel: {command: [%s], check: [%s], check_timeout: 1s}}\ndecommission: {settle: 0s, max_unhealthy: 100%%}\n", procedure, check)
				w.setCluster(settings)
				stop, before := w.serve(), allLooks(w, "n1", "n2", "n3")

				w.ckecli("rollout", "start", "k", "--all", "--procedure", "kernel", "--soak", "0s")
				if failure.name == "down" {
					procedure.awaitCalls("n1")
					powerOff(w, "n1")
					procedure.open()
					w.setCluster(settings + "reboot: {return_timeout: 1s}")
				}

				w.expect(2, "rollout wait k --timeout 90s", "has failed in wave 1", failure.why, "--skip n1")
				w.setCluster(settings)
				stoppedAtTheCanary(w, stop, procedure)
				w.expect(1, "rollout resume k", "n1 failed", "--skip n1")
				equal(w, "the status", rolloutStatus(w, "k").Status, cked.RolloutFailed)

				if verb == "skip" {
					w.ckecli("rollout", "resume", "k", "--skip", "n1")
					w.expect(0, "rollout wait k --timeout 90s", "2 done, 0 failed, 1 skipped")
					if failure.name != "down" {
						w.expect(0, "report --rollout k", "`n1` skipped: `"+failure.why, "left out with --skip", "resumed by")
					}
					equal(w, "the procedure's runs", procedure.calls(), []string{"n1", "n2", "n3"})
				} else {
					w.ckecli("rollout", "abort", "k")
					w.expect(2, "rollout wait k --timeout 90s", "is aborted")
					equal(w, "the procedure's runs", procedure.calls(), []string{"n1"})
				}
				equal(w, "the other nodes", allLooks(w, "n2", "n3"), map[string]looks{"n2": before["n2"], "n3": before["n3"]})
				equal(w, "the broken node is cordoned", w.looks("n1").Cordoned, true)
				awaitRollout(w, "k", "Still out of service: n1", "ckecli maintenance end n1")

				w.ckecli("maintenance", "end", "n1")
				if failure.name == "down" {
					w.must(w.PowerOn(w.ctx, "n1"))
				}
				awaitUntouched(w, before, "n1")
			})
		}
	}
}

func TestARolloutGoesOnOnceItsCanaryHasBeenRetried(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	procedure := nodeScript(w, failsOnN1)
	w.setCluster(fmt.Sprintf("procedures: {kernel: {command: [%s]}}\n%s", procedure, noSettle))
	w.serve()
	w.expect(2, "rollout start k --all --procedure kernel --soak 0s --timeout 90s", "maintenance approve n1 --retry")

	procedure.open()
	w.ckecli("maintenance", "approve", "n1", "--retry")
	w.ckecli("rollout", "resume", "k")

	w.expect(0, "rollout wait k --timeout 90s", "2 done, 0 failed")
	equal(w, "the procedure's runs", procedure.calls(), []string{"n1", "n1", "n2"})
}

func TestFailuresWithinTheLimitHoldNoSlotAndLeaveNoMark(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	w.must(w.Pod(w.ctx, "bare", "n2"))
	procedure := nodeScript(w, failsOnN1)
	w.setCluster(fmt.Sprintf("procedures: {kernel: {command: [%s]}}\ndecommission: {settle: 0s, max_unhealthy: 100%%, drain: {recovery_timeout: 1s}}", procedure))
	w.serve()
	before := allLooks(w, "n2", "n3")

	w.expect(0, "rollout start k --all --procedure kernel --soak 0s --max-failures 2 --timeout 90s", "is done: 1 done, 2 failed, 0 left", "bare-pod")

	equal(w, "the procedure's runs", procedure.calls(), []string{"n1", "n3"})
	equal(w, "the nodes that are in service", allLooks(w, "n2", "n3"), before)
	equal(w, "the broken node is cordoned", w.looks("n1").Cordoned, true)

	// The rollout is over, and that keeps nobody from trying again.
	procedure.open()
	w.ckecli("maintenance", "approve", "n1", "--retry")
	awaitRollout(w, "k", "2 done, 1 failed")
}

func TestTroubleDuringTheSoakStopsARolloutAtItsCanary(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	rule := func(severity string) string {
		return "groups: [{name: g, interval: 200ms, rules: [{alert: Errors, expr: vector(1), labels: {severity: " + severity + "}}]}]"
	}
	prometheus := testprometheus.New(t, testprometheus.Options{Rules: rule("critical")})
	prometheus.Await(`ALERTS{alertstate="firing"}`)
	// The check holds the canary until the alert counts, so that no length of soak has to be guessed.
	procedure, check := nodeScript(w, ""), nodeScript(w, `until [ -e "$0.open" ]; do sleep 0.1; done`)
	settings := fmt.Sprintf("procedures: {kernel: {command: [%s], check: [%s]}}\n", procedure, check)
	w.setCluster(settings + noSettle)
	stop := w.serve()
	w.ckecli("rollout", "start", "k", "--all", "--procedure", "kernel", "--soak", "1s")
	check.awaitCalls("n1")

	w.setCluster(settings + fmt.Sprintf("decommission: {settle: 0s, alerts: {url: %q, match: {severity: critical}}}", prometheus.URL))
	check.open()

	awaitRollout(w, "k", "1 done", "Waits on: the soak", "firing: Errors")
	stop()
	w.serve()
	w.add("n3", "--hold")
	w.awaitBlocker("n3", cked.ReasonHold)
	w.ckecli("decommission", "cancel", "n3")
	awaitStatus(w, "n3", cked.Cancelled)
	powerOff(w, "n1")
	awaitRollout(w, "k", "n1 has stopped working")
	prometheus.Restart(rule("info"))
	equal(w, "the wave", rolloutStatus(w, "k").Wave, 1)
	equal(w, "the procedure's runs", procedure.calls(), []string{"n1"})
	equal(w, "patches of the other nodes", patches(w, "n2")+patches(w, "n3"), 0)

	w.must(w.PowerOn(w.ctx, "n1"))
	w.expect(0, "rollout wait k --timeout 90s", "3 done")
}
