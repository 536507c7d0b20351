package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// A harm returns what has gone wrong so far, or nil.
type harm func() error

// awaitUnless is eventually for a wait that a harm ends at once.
func awaitUnless(w *world, harmed harm, what string, check func() error) {
	w.t.Helper()
	w.eventually(what, func() error {
		err := check()
		w.must(harmed())
		return err
	})
}

// awaitGuarded waits for an item of a queue to show a blocker that holds all the words.
func awaitGuarded(w *world, queue cked.Queue, harmed harm, reason cked.Reason, words ...string) {
	w.t.Helper()
	awaitQueue(w, queue, fmt.Sprintf("shows %s with %q", reason, words), func(items []item) bool {
		w.must(harmed())
		return slices.ContainsFunc(items, func(i item) bool {
			return slices.ContainsFunc(i.Blockers, func(b cked.Blocker) bool {
				return b.Reason == reason && contains(fmt.Sprintf("%+v", b), words...) == nil
			})
		})
	})
}

// runsMoreThan is the harm of a command that has run too often.
func (s script) runsMoreThan(n int) harm {
	return func() error {
		if calls := s.calls(); len(calls) > n {
			return fmt.Errorf("the command has run for %q, and %d runs were safe", calls, n)
		}
		return nil
	}
}

// uncordons is the harm of a node that is given back too soon.
func uncordons(w *world, node string) harm {
	return func() error {
		if !w.looks(node).Cordoned {
			return fmt.Errorf("%s is uncordoned", node)
		}
		return nil
	}
}

// noSettle ends reboot settings with a drain that waits for no load balancer.
const noSettle = "decommission: {settle: 0s}"

func TestARepairGoesBeforeADecommissionThatWaitsForAWindow(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	tool := w.script("")
	w.setCluster(fmt.Sprintf("decommission: {windows: [{schedule: '0 0 1 %d *', duration: 1h}]}\n", time.Now().AddDate(0, 6, 0).Month()) +
		repairs(w.script("echo true"), fmt.Sprintf("{repair_command: [%s]}", tool)))
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonWindow)
	notReadySince(w, "n1", time.Hour)

	w.ckecli("repair-queue", "add", "reset", "bmc", "n1")

	awaitDecision(w)
	awaitQueue(w, cked.Repairs, "has succeeded", func(items []item) bool {
		if contains(fmt.Sprint(items), "busy with decommission") == nil {
			t.Fatalf("the repair waits: %v", items)
		}
		return items[0].Status == "succeeded"
	})
	equal(w, "repairs", tool.calls(), []string{w.address("n1")})
	w.awaitBlocker("n1", cked.ReasonWindow)
}

func TestAnEntryWithADisputedAddressHoldsUpNoOtherOfItsRequest(t *testing.T) {
	w := newWorld(t, "n0")
	w.app("web", 1)
	w.addNodes("n1", "n2")
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "stale", Addresses: []string{w.address("n1")}}))
	command := rebootsBy(w, noSettle)
	w.serve()

	w.reboot("n0", "n1")

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonAddress, "stale")
	command.awaitCalls(w.address("n0"))
	equal(w, "evicted", w.evicted(), []string{"web"})
	equal(w, "n1 is cordoned", w.looks("n1").Cordoned, false)
}

func TestVirtualNodesCountTowardNoShare(t *testing.T) {
	w := newWorld(t, numbered("n", 4)...)
	w.protectedApp("web", 4, "0", func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.DoNotSchedule
	})
	var virtual []testcluster.Machine
	for i, name := range numbered("virtual", 30) {
		labels := []map[string]string{{"eks.amazonaws.com/compute-type": "fargate"}, {"type": "virtual-kubelet"}}
		virtual = append(virtual, testcluster.Machine{Name: name, Labels: labels[i%2]})
	}
	w.must(w.AddNodes(w.ctx, virtual...))
	w.setCluster("decommission: {max_concurrent: 10%, max_unhealthy: 0}")
	powerOff(w, "virtual1")
	w.serve()

	w.add("n1", "n2", "n3")

	w.await("n3", "has been judged", func(e listed) bool { return len(e.Blockers) > 0 })
	stayQueued(w, "n2", "n3")
	equal(w, "n1", w.entries()[0].Status, cked.Draining)
	w.awaitBlocker("n2", cked.ReasonBudget, "max_concurrent")
}

func TestARebootWhosePodWouldPreemptAProtectedOneWaits(t *testing.T) {
	w := newWorld(t, "n2")
	w.must(w.PDB(w.ctx, "low", testcluster.MinAvailable("2")))
	w.app("low", 2, requesting("15"))
	w.addNodes("n1")
	_, err := w.Client.SchedulingV1().PriorityClasses().Create(w.ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000}, metav1.CreateOptions{})
	w.must(err)
	w.app("high", 1, requesting("20"), func(d *appsv1.Deployment) { d.Spec.Template.Spec.PriorityClassName = "high" })
	command, report := rebootsBy(w, noSettle), watchReady(w)
	w.serve()

	w.reboot("n1")

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(0), cked.ReasonCapacity, "high")
	w.never("create", "pods/eviction")
	w.addNodes("n3")
	command.awaitCalls(w.address("n1"))
	equal(w, "fewest Ready", report().Fewest["low"], 2)
}

func TestPodsThatComeBackToTheirNodesGoDownOneAtATime(t *testing.T) {
	w := newWorld(t, "n3")
	pool := map[string]string{"pool": "storage"}
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "n1", Labels: pool}, testcluster.Machine{Name: "n2", Labels: pool}))
	w.protectedApp("store", 2, "1", requesting("20"), func(d *appsv1.Deployment) {
		d.Spec.Template.Labels["cluster.x-k8s.io/drain"] = "skip"
		d.Spec.Template.Spec.NodeSelector = pool
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	names := map[string]string{w.address("n1"): "n1", w.address("n2"): "n2"}
	command, report := rebootsBy(w, "  max_concurrent_reboots: 2\ndecommission: {max_concurrent: 2, settle: 0s}"), watchReady(w)
	w.serve()

	w.reboot("n1", "n2")

	w.eventually("a reboot", func() error { return contains(command.read(".calls"), "\n") })
	w.must(w.WaitReady(w.ctx, "store", 2))
	awaitDecision(w)
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonPDB, "store")
	booted := 0
	awaitQueue(w, cked.Reboots, "is empty", func(items []item) bool {
		for _, address := range command.calls()[booted:] {
			w.must(w.Reboot(w.ctx, names[address]))
			booted++
		}
		return len(items) == 0
	})
	equal(w, "reboots", booted, 2)
	equal(w, "fewest Ready", report().Fewest["store"], 1)
}
