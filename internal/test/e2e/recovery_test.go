package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestTwoReplicasWithNoBudgetAreNeverBothDown(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("dns", 2, apartBy(corev1.LabelHostname))
	w.addNodes("n3", "n4")
	w.SetDelays(testcluster.Delays{Start: 2 * time.Second}) // longer than the first node's settle
	report := watchReady(w)
	w.serve()

	w.add("n1", "n2")

	w.awaitDone("n1", cked.Removed)
	w.awaitDone("n2", cked.Removed)
	equal(w, "Ready once both are done", readyOn(w, "dns"), []string{"n3", "n4"})
	equal(w, "fewest Ready", report().Fewest["dns"], 1)
}

func TestThePaceIsAQuarterOfADeploymentAndOneOfAStatefulSetAcrossNodes(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("web", 8)
	statefulSet(w, "db", replicas(3))
	w.addNodes("n3")
	w.setCluster("decommission: {max_concurrent: 2}")
	startSlowly(w)
	report := watchReady(w)
	w.serve()

	w.add("n1", "n2")

	w.awaitDone("n1", cked.Removed)
	w.awaitDone("n2", cked.Removed)
	equal(w, "fewest Ready", report().Fewest, map[string]int{"web": 6, "db": 2})
}

func TestALoneReplicaStaysUpUnlessItMustNotRunTwice(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("solo", 1)
	w.app("unique", 1, annotated("cked/surge", "false"))
	statefulSet(w, "db")
	w.addNodes("n2")
	startSlowly(w)
	report := watchReady(w)
	w.serve()

	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	equal(w, "Ready once it is done", slices.Concat(readyOn(w, "solo"), readyOn(w, "unique"), readyOn(w, "db")), []string{"n2", "n2", "n2"})
	equal(w, "fewest Ready", report().Fewest, map[string]int{"solo": 1, "unique": 0, "db": 0})
}

func TestADrainStopsAtTheFirstReplacementThatCannotStart(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 4)
	w.addNodes("n2")
	restore, report := w.RemoveImage("web"), watchReady(w)
	stop := w.serve()

	w.add("n1")

	awaitGuard(w, "n1", cked.ReasonRecovery, w.Namespace+"/web", "ImagePullBackOff")
	stop()
	w.setCluster("decommission: {drain: {recovery_timeout: 1s}}")
	w.serve()
	w.await("n1", "needs action", func(e listed) bool {
		return slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonRecovery && b.NeedsAction })
	})
	equal(w, "evicted", w.evicted(), []string{"web"})
	restore()
	w.awaitDone("n1", cked.Removed)
	equal(w, "fewest Ready", report().Fewest["web"], 3)
}

func TestEveryWaitForRecoveryHasAWayOut(t *testing.T) {
	for name, release := range map[string]func(*world){
		"waiver":     func(w *world) { w.ckecli("decommission", "approve", "n1", "--allow", "recovery") },
		"setting":    func(w *world) { w.setCluster("decommission: {drain: {without_pdb: evict}}") },
		"scale down": func(w *world) { patchDeployment(w, "web", `{"spec":{"replicas":0}}`) },
		"delete":     func(w *world) { kubectl(w, "-n", w.Namespace, "delete", "deployment/web") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			w.app("web", 3)
			w.addNodes("n2")
			w.RemoveImage("web")
			w.serve()
			w.add("n1")
			awaitGuard(w, "n1", cked.ReasonRecovery, "--allow recovery")

			release(w)

			w.awaitDone("n1", cked.Removed)
		})
	}
}

func TestABudgetReplacesThePaceButNotTheWaitForRecovery(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "2")
	w.addNodes("n2")
	restore := w.RemoveImage("web")
	w.serve()

	w.add("n1")

	awaitGuard(w, "n1", cked.ReasonRecovery, "ImagePullBackOff")
	w.must(w.WaitReady(w.ctx, "web", 0))
	w.never("delete", "nodes")
	restore()
	w.awaitDone("n1", cked.Removed)
}

func TestAOneNodeClusterReboots(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 3)
	w.app("solo", 1)
	statefulSet(w, "db", replicas(2))
	command := rebootsBy(w, "")
	w.serve()

	w.reboot("n1")

	command.awaitCalls(w.address("n1"))
	startSlowly(w)
	w.must(w.Reboot(w.ctx, "n1"))
	awaitItems(w, cked.Reboots)
	equal(w, "Ready once it is done", []int{len(readyOn(w, "web")), len(readyOn(w, "solo")), len(readyOn(w, "db"))}, []int{3, 1, 2})
	w.never("patch", "pods")
}

func TestTheNextRebootWaitsForAReplicaThatNeededTheLastNode(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.claim("data-db-0", "n1")
	w.claim("data-db-1", "n2")
	statefulSet(w, "db", replicas(2), func(s *appsv1.StatefulSet) {
		claim := corev1.PersistentVolumeClaim{}
		claim.Name, claim.Spec.AccessModes = "data", []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		s.Spec.VolumeClaimTemplates = append(s.Spec.VolumeClaimTemplates, claim)
	})
	command, report := rebootsBy(w, ""), watchReady(w)
	startSlowly(w)
	w.serve()

	w.reboot("n1", "n2")

	command.awaitCalls(w.address("n1"))
	w.must(w.Reboot(w.ctx, "n1"))
	command.awaitCalls(w.address("n1"), w.address("n2"))
	w.must(w.Reboot(w.ctx, "n2"))
	awaitItems(w, cked.Reboots)
	equal(w, "Ready once both are done", readyOn(w, "db"), []string{"n1", "n2"})
	equal(w, "fewest Ready", report().Fewest["db"], 1)
}

func TestPodsLeaveAtTheirPaceBeforeADeclaredNoExecuteTaint(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 4)
	w.app("solo", 1)
	w.addNodes("n2")
	startSlowly(w)
	report := watchReady(w)
	w.serve()

	w.setCluster(`node_rules: [{selector: kubernetes.io/hostname=n1, taints: ["gpu:NoExecute"]}]`)

	awaitTaints(w, "n1", "gpu:NoExecute")
	w.eventually("web has moved", func() error { return contains(fmt.Sprint(readyOn(w, "web")), "[n2 n2 n2 n2]") })
	equal(w, "fewest Ready", report().Fewest, map[string]int{"web": 3, "solo": 1})
}

func TestAPendingReplacementCallsTheAutoscaler(t *testing.T) {
	w := newWorld(t, "big")
	w.app("solo", 1, requesting("20"))
	addSmallNode(w, "small")
	control(w, func(ctx context.Context) error {
		pods, err := w.Pods(ctx, "solo")
		if slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == "" }) {
			return w.AddNodes(ctx, testcluster.Machine{Name: "new"})
		}
		return err
	})
	report := watchReady(w)
	w.serve()
	w.add("big")
	awaitGuard(w, "big", cked.ReasonCapacity, "cpu")

	w.setCluster("decommission: {autoscaler: true}")

	w.awaitDone("big", cked.Removed)
	equal(w, "Ready once it is done", readyOn(w, "solo"), []string{"new"})
	equal(w, "fewest Ready", report().Fewest["solo"], 1)
}

func TestAPinnedPodIsCalledPinnedAndLeavesWithItsData(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("osd", 1, pinnedTo("n1"))
	ceph := w.script(`[ -e "$0.open" ] || exit 75`)
	w.setCluster(fmt.Sprintf("decommission: {hooks: {pre_drain: {command: [%s]}}}", ceph))
	w.serve()

	w.add("n1")

	awaitGuard(w, "n1", cked.ReasonLocalVolume, "pinned", "--allow local-volume")
	ceph.open()
	w.ckecli("decommission", "approve", "n1", "--allow", "local-volume")
	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"osd"})
	w.never("patch", "pods")
}
