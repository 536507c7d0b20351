package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
)

// awaitShown waits until `show` gives a node's entry a status, a result and blockers that hold all the words.
func awaitShown(w *world, queue cked.Queue, node string, words ...string) (e listed) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the %s of %s shows %q", queue, node, words), func() error {
		e = listed{}
		w.must(json.Unmarshal([]byte(w.ckecli(queue.CommandName(), "show", node, "-o", "json")), &e))
		return contains(fmt.Sprintf("is %s %s, with %+v", e.Status, e.Result, e.Blockers), words...)
	})
	return e
}

func awaitMaintenance(w *world, node string, words ...string) listed {
	w.t.Helper()
	return awaitShown(w, cked.Maintenances, node, words...)
}

const needsAction = "NeedsAction:true"

func TestANodeWithADatabaseOnALocalVolumeIsLentAndComesBackAsItWas(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	volume := w.claim("data", "n1")
	statefulSet(w, "db", func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Volumes = []corev1.Volume{volume} })
	w.addNodes("n2")
	before, report := w.looks("n1"), watchReady(w)
	w.serve()
	plan := w.expect(0, "plan n1 --action maintenance", "https://127.0.0.1", "stays Pending", "db")
	equal(w, "the plan speaks of deleting the Node", strings.Contains(plan, "Deleting"), false)

	w.expect(0, "maintenance start n1 --reason DIMM --until 4h --wait", "1 of 1 node drained")

	equal(w, "db is Ready on", readyOn(w, "db"), nil)
	equal(w, "web is Ready on", readyOn(w, "web"), []string{"n2", "n2"})
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	w.must(contains(fmt.Sprint(w.node("n1").Status.Conditions), "MaintenanceInProgress", "ckecli maintenance show n1"))
	awaitMaintenance(w, "n1", "is in-maintenance", "maintenance end n1", "NeedsAction:false")
	w.expect(0, "maintenance wait n1", "drained")
	w.expect(0, "status -o table", "1 in-maintenance")
	w.expect(0, "maintenance start n1 --wait", "drained")
	w.expect(0, "maintenance show n1", "maintenance/0", "DIMM", "Until:")

	powerOff(w, "n1")
	w.expect(0, "maintenance end n1", "Giving back: n1")
	awaitMaintenance(w, "n1", "is returning", "not Ready")
	equal(w, "cordoned while off", w.looks("n1").Cordoned, true)
	w.must(w.PowerOn(w.ctx, "n1"))
	w.expect(0, "maintenance end n1 --wait", "done (maintained)")

	equal(w, "n1", w.looks("n1"), before)
	equal(w, "db is Ready on", readyOn(w, "db"), []string{"n1"})
	equal(w, "fewest Ready", report().Fewest["web"], 1)
	w.never("delete", "nodes")
	w.eventually("the Events", func() error {
		events, err := w.Client.CoreV1().Events("").List(w.ctx, metav1.ListOptions{})
		w.must(err)
		return contains(fmt.Sprint(events), "MaintenanceInMaintenance", "MaintenanceDone")
	})
}

func TestAScriptBorrowsANodeWithNoServer(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	before, flags := w.looks("n1"), w.embed()

	// The batch must not make the second round take the node for drained.
	for range 2 {
		w.runs(0, "cked", flags, "maintenance start n1 --batch weekly", "1 of 1 node drained", "cked maintenance end n1")
		equal(w, "web is Ready on", readyOn(w, "web"), []string{"n2", "n2"})
		equal(w, "cordoned", w.looks("n1").Cordoned, true)
		w.must(w.Reboot(w.ctx, "n1"))
		w.runs(0, "cked", flags, "maintenance end n1", "done (maintained)")
		equal(w, "n1", w.looks("n1"), before)
	}
	w.runs(0, "cked", flags, "maintenance end n1", "Ended already: n1")

	w.runs(0, "cked", flags, "maintenance start n1")
	patchNode(w, "n1", `{"spec":{"unschedulable":false}}`)
	w.runs(1, "cked", flags, "maintenance start n1", "someone has uncordoned")
}

func TestALateNodeNeedsActionAndParkingFreesItsSlot(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4", "n5", "n6")
	w.setCluster("decommission: {max_concurrent: 1, max_unhealthy: 1}")
	w.serve()
	w.expect(0, "maintenance start n1 --until 2s --wait")
	w.expect(0, "maintenance start n2")
	awaitMaintenance(w, "n2", "is queued", "max_concurrent")
	w.expect(1, "maintenance park n2", "cannot park n2", "once it is drained")

	awaitMaintenance(w, "n1", "is in-maintenance", "was to be back by", needsAction)
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	w.expect(0, "maintenance start n1 --until 3d")
	w.eventually("n1 is no longer late", func() error {
		if e := awaitMaintenance(w, "n1"); len(e.Blockers) != 1 || e.Blockers[0].NeedsAction {
			return fmt.Errorf("it has %+v", e.Blockers)
		}
		return nil
	})

	w.expect(0, "maintenance park n1", "Parked: n1")
	awaitMaintenance(w, "n2", "is in-maintenance")
	w.expect(0, "maintenance park --all")
	w.expect(0, "maintenance list", "in-maintenance (parked)")
	w.expect(0, "maintenance start n3")
	awaitMaintenance(w, "n3", "is queued", "unhealthy-cluster")
	w.expect(0, "maintenance end n3 --wait", "Cancelling: n3")
	w.expect(0, "maintenance end --all --wait", "2 of 2")
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestALentNodeThatRegistersAgainStaysOut(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.serve()
	w.expect(0, "maintenance start n1 --wait")

	powerOff(w, "n1")
	w.must(deleteNode(w, "n1"))
	awaitMaintenance(w, "n1", "is in-maintenance", "has been deleted")
	w.must(w.PowerOn(w.ctx, "n1"))

	awaitMaintenance(w, "n1", "is in-maintenance", "drained and yours")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	w.expect(0, "maintenance end n1 --wait", "done (maintained)")
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestABudgetBySelectorSpansTheQueues(t *testing.T) {
	w := newWorld(t, "db1", "db2", "n1", "n2")
	for _, name := range []string{"db1", "db2"} {
		patchNode(w, name, `{"metadata":{"labels":{"pool":"db"}}}`)
	}
	command := rebootsBy(w, "decommission: {max_concurrent: 3, budgets: [{selector: pool=db, max_concurrent: 1}]}")
	w.serve()
	w.expect(0, "maintenance start db1 --wait")

	w.expect(0, "rq add db2")

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(0), cked.ReasonBudget, "pool=db")
	w.expect(0, "maintenance start n1 --wait")
	w.expect(0, "maintenance end -l pool=db", "Giving back: db1\n")
	command.awaitCalls(w.address("db2"))
}

func TestHooksRunForTheQueuesThatTheyName(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	hook := w.script(`echo "$1 $CKED_ENTRY $CKED_PARAM_SLOT" >>"$0.seen"; [ "$1" != pre_return ] || [ -e "$0.open" ]`)
	w.setCluster(fmt.Sprintf(`decommission:
  hooks:
    pre_drain: {command: [%[1]s, pre_drain], queues: [maintenance]}
    post_drain: {command: [%[1]s, post_drain]}
    pre_return: {command: [%[1]s, pre_return]}
    post_return: {command: [%[1]s, post_return]}`, hook))
	w.serve()

	w.expect(0, "maintenance start n1 --param slot=A3 --wait")
	equal(w, "hooks", hook.calls(), []string{"pre_drain"})
	w.expect(0, "maintenance end n1")
	awaitMaintenance(w, "n1", "is returning", "pre_return", "status 1")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	hook.open()
	w.expect(0, "maintenance wait n1")
	w.add("n1", "--wait")

	equal(w, "hooks", slices.Compact(strings.Split(hook.read(".seen"), "\n")),
		[]string{"pre_drain maintenance/0 A3", "pre_return maintenance/0 A3", "post_return maintenance/0 A3", "post_drain 0 ", ""})
}

func TestAScheduledRequestStartsAtItsTime(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	w.setCluster("decommission: {max_concurrent: 100%}")
	w.serve()
	w.add("n2", "--not-before", "2d")
	w.awaitBlocker("n2", cked.ReasonWindow, "not-before")

	at := time.Now().Add(3 * time.Second).Truncate(time.Second)
	w.expect(0, "maintenance start n1 --wait --not-before "+at.Format(time.RFC3339))

	equal(w, "n1 started early", awaitMaintenance(w, "n1").AdmittedAt.Before(at), false)
	w.expect(1, "maintenance start n1 --not-before 1h", "too late")
	equal(w, "n2 is cordoned", w.looks("n2").Cordoned, false)
	w.add("n2", "--not-before", "0s", "--wait")
}

func TestABadMaintenanceRequestStoresNothing(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.setCluster("procedures: {kernel: {command: [/bin/true]}}")
	w.serve()
	for line, words := range map[string]string{
		"maintenance start n1 --procedure kernal":           "there are: kernel",
		"maintenance start n1 --procedure=":                 "give the name",
		"maintenance start -l rack=none":                    "no managed node matches",
		"maintenance start n1 --param version":              "KEY=VALUE",
		"maintenance start n1 --param a.b=1":                "cannot name a parameter",
		"maintenance start n1 --param a-b=1 --param A_B=2":  "both set CKED_PARAM_A_B",
		"maintenance start n1 --param a=1 --param a=2":      "give it once",
		"maintenance start n1 --param a=\x00":               "no NUL",
		"maintenance start n1 --until 18:00":                "a local date and time",
		"maintenance start n1 --until 2001-01-01T00:00:00Z": "has passed",
		"maintenance start n1 --until 1h --not-before 2h":   "after the start",
		"maintenance start n1 --keep-node":                  "unknown flag",
		"maintenance end n1":                                "no maintenance entry",
		"plan n1 --procedure kernel":                        "add --action maintenance",
		"plan n1 --action repair":                           "reboot or maintenance",
		"decommission add n1 --allow quorum":                "would not come back",
	} {
		w.expect(1, line, words)
	}
	equal(w, "entries", w.ckecli("maintenance", "list", "-o", "json")+w.ckecli("decommission", "list", "-o", "json"), "[]\n[]\n")

	w.expect(0, "maintenance start n1 --hold")
	w.expect(1, "maintenance start n2 n1 --procedure kernel", "n1 has an open maintenance for other work")
	w.expect(1, "maintenance approve n1 --retry", "cannot retry n1")
	w.expect(1, "maintenance show n2", "no maintenance entry")
}
