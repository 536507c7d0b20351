package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster/testprometheus"
)

const outOfService = corev1.TaintNodeOutOfService + "=nodeshutdown:NoExecute"

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i+1))
	}
	return names
}

func powerOff(w *world, names ...string) {
	w.t.Helper()
	for _, name := range names {
		w.must(w.PowerOff(w.ctx, name))
	}
}

// newDeadWorld returns a cluster whose n1 has died with the pod of a StatefulSet on it.
func newDeadWorld(t *testing.T) *world {
	w := newWorld(t, "n1")
	statefulSet(w, "db")
	w.addNodes("n2", "n3")
	powerOff(w, "n1")
	return w
}

func TestNothingIsForcedOffADeadNodeWithoutProofOfPowerOff(t *testing.T) {
	w := newDeadWorld(t)
	first := w.pods("db")[0].UID
	w.serve()
	w.expect(1, "decommission add n2 --powered-off", "n2", "Ready")

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonNodeUnreachable, "--powered-off")
	awaitEvent(w, "n1", cked.EventMoved)
	equal(w, "out of service", slices.Contains(w.looks("n1").Taints, outOfService), false)
	equal(w, "the pod", w.pods("db")[0].UID, first)
	w.never("delete", "nodes")

	w.add("n2", "--wait") // the dead node has no slot
	w.ckecli("decommission", "approve", "n1", "--powered-off")
	w.awaitDone("n1", cked.Removed)
	w.must(w.WaitReady(w.ctx, "db", 1))
	w.never("delete", "pods")
}

func TestAFenceHookThatSucceedsIsProof(t *testing.T) {
	w := newDeadWorld(t)
	bmc := w.script(`[ -e "$0.open" ] || { echo the BMC does not answer; exit 1; }`)
	w.setCluster(fmt.Sprintf("decommission: {hooks: {fence: {command: [%s]}}}", bmc))
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonHook, "fence", "the BMC does not answer")
	equal(w, "out of service", slices.Contains(w.looks("n1").Taints, outOfService), false)
	bmc.open()
	awaitEvent(w, "n1", cked.EventPoweredOff)
	w.awaitDone("n1", cked.Removed)
	w.must(w.WaitReady(w.ctx, "db", 1))
}

func TestNothingAutomaticStartsWhileMostNodesAreDown(t *testing.T) {
	nodes := numbered("n", 10)
	w := newWorld(t, nodes...)
	w.setCluster(listing(nodes...))
	powerOff(w, nodes[:8]...)
	w.serve()
	awaitPhase(w, "completed")
	equal(w, "entries", len(w.entries()), 0)

	w.setCluster(listing(nodes[1:9]...))

	for _, name := range []string{"n1", "n10"} {
		w.awaitBlocker(name, cked.ReasonUnhealthyCluster, "8 of 10 nodes are not Ready", "max_unhealthy")
		equal(w, name+" is cordoned", w.looks(name).Cordoned, false)
	}
	for _, name := range nodes[:8] {
		w.must(w.PowerOn(w.ctx, name))
	}
	w.expect(0, "decommission wait n1 n10")
}

func TestZoneAndHourlyBudgetsHoldAcrossAChangeOfLeader(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("n4", "n5")
	for name, zone := range map[string]string{"n1": "a", "n2": "a", "n3": "b", "n4": "b"} {
		patchNode(w, name, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, corev1.LabelTopologyZone, zone))
	}
	w.setCluster("decommission: {max_concurrent: 100%, max_per_zone: 1, max_per_hour: 2}")
	stop := w.serve()
	w.add("n1")
	opens := awaitStatus(w, "n1", cked.Draining).AdmittedAt.Add(time.Hour).Format(time.RFC3339)
	w.add("n2", "n3")
	w.awaitDone("n3", cked.Removed)
	stop()
	w.serve()

	w.add("n4")

	w.awaitBlocker("n2", cked.ReasonBudget, "max_per_zone", `zone "a"`)
	w.awaitBlocker("n4", cked.ReasonBudget, "max_per_hour", "waits until "+opens)
	w.ckecli("decommission", "approve", "n4", "--allow", "budget")
	w.awaitDone("n4", cked.Removed)
}

func TestAClosedWindowKeepsDrainsFromStartingButStopsNone(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)
	opens := time.Now().UTC().Add(12 * time.Hour).Truncate(time.Hour)

	w.setCluster(fmt.Sprintf(`decommission: {windows: [{schedule: "0 %d * * *", duration: 1h, time_zone: Asia/Tokyo}]}`, (opens.Hour()+9)%24))
	w.add("n2")
	setMaxUnavailable(w, "web", 1)

	w.awaitDone("n1", cked.Removed)
	w.awaitBlocker("n2", cked.ReasonWindow, "opens at "+opens.Format(time.RFC3339))
}

func TestTheAlertGateIsClosedWhileAnAlertFiresOrPrometheusIsDown(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	rule := func(severity string) string {
		return "groups: [{name: g, rules: [{alert: DiskFull, expr: vector(1), labels: {severity: " + severity + "}}]}]"
	}
	prometheus := testprometheus.New(t, testprometheus.Options{Rules: rule("critical")})
	prometheus.Await(`ALERTS{alertstate="firing"}`)
	w.setCluster(fmt.Sprintf("decommission: {alerts: {url: %q, match: {severity: critical}}}", prometheus.URL))
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonAlert, "DiskFull")
	prometheus.Stop()
	w.awaitBlocker("n1", cked.ReasonAlert, "cannot be read")
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
	prometheus.Restart(rule("info"))
	w.awaitDone("n1", cked.Removed)
}

func TestNoNodeIsCordonedWhilePrometheusRestartsDuringAnIncident(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	const always = "{alert: Watchdog, expr: vector(1), labels: {severity: none}}, {alert: CkedDrainStalled, expr: vector(1)}"
	rules := func(interval, rule string) string {
		return fmt.Sprintf("groups: [{name: g, interval: %s, rules: [%s, {alert: DiskFull, %s}]}]", interval, always, rule)
	}
	prometheus := testprometheus.New(t, testprometheus.Options{Rules: rules("200ms", "expr: vector(1)"), ExternalLabels: map[string]string{"cluster": "prod"}})
	prometheus.Await(`ALERTS{alertname="DiskFull", alertstate="firing"}`)
	w.setCluster(fmt.Sprintf("decommission: {alerts: {url: %q, match: {cluster: prod}}}", prometheus.URL))
	stop := w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonAlert, "firing: DiskFull;")

	// The long interval and the long "for" hold Prometheus in each stage of a restart.
	prometheus.RestartWithData(rules("1y", "expr: vector(1)"))
	w.awaitBlocker("n1", cked.ReasonAlert, "not evaluated yet: DiskFull;")
	prometheus.RestartWithData(rules("200ms", "expr: vector(1), for: 1h"))
	w.awaitBlocker("n1", cked.ReasonAlert, "pending again after firing: DiskFull;")

	// Neither ckecli nor the next leader saw the alert fire.
	stop()
	w.expect(0, "plan n2", "pending again after firing: DiskFull;")
	w.serve()
	w.add("n2")
	w.awaitBlocker("n2", cked.ReasonAlert, "pending again after firing: DiskFull;")
	w.ckecli("decommission", "cancel", "n2")
	cordoned, _ := mostCordoned(w)
	equal(w, "nodes ever cordoned", cordoned, 0)
	w.never("delete", "nodes")

	prometheus.RestartWithData(rules("200ms", "expr: vector(1) > 1"))
	w.awaitDone("n1", cked.Removed)
}
