package e2e

import (
	"bytes"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestTheOnlyReadyPodOutlastsAStuckRollout(t *testing.T) {
	w := newSoloWorld(t, func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(2))}
	})
	release := w.RemoveImage("solo")
	patchDeployment(w, "solo", `{"spec":{"template":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"n2"}}}}}`)
	awaitPods(w, "solo", 2)
	report := watchReady(w)
	w.serve()

	w.add("n1", "--surge")

	awaitGuard(w, "n1", cked.ReasonSurge, "solo", "ImagePullBackOff")
	w.never("create", "pods/eviction")
	release()
	w.awaitDone("n1", cked.Removed)
	equal(w, "fewest Ready", report().Fewest["solo"], 1)
}

func TestAPodThatKeepsItsOwnReplacementOutIsEvictedInstead(t *testing.T) {
	t.Run("no spare zone", func(t *testing.T) {
		w := newWorld(t)
		addZonedNode(w, "n1", "east")
		addZonedNode(w, "n2", "west")
		w.protectedApp("web", 2, "1", apartBy(corev1.LabelTopologyZone))
		addZonedNode(w, "n3", "east")
		report := watchReady(w)
		w.serve()

		w.add("n1", "--surge")

		w.awaitDone("n1", cked.Removed)
		equal(w, "Ready once it is done", readyOn(w, "web"), []string{"n2", "n3"})
		equal(w, "fewest Ready", report().Fewest["web"], 1)
		w.never("patch", "pods")
	})
	t.Run("a reboot with one replica on each node", func(t *testing.T) {
		w := newWorld(t, "n1", "n2")
		w.protectedApp("web", 2, "1", apartBy(corev1.LabelHostname))
		command, report := rebootsBy(w, "decommission: {drain: {surge: true}}"), watchReady(w)
		w.serve()

		w.reboot("n1")

		command.awaitCalls(w.address("n1"))
		w.must(w.Reboot(w.ctx, "n1"))
		awaitItems(w, cked.Reboots)
		equal(w, "Ready once it is done", readyOn(w, "web"), []string{"n1", "n2"})
		equal(w, "fewest Ready", report().Fewest["web"], 1)
		w.never("patch", "pods")
	})
}

func TestASurgeDoesNotBreakAHardSpread(t *testing.T) {
	w := newWorld(t)
	addZonedNode(w, "n1", "east")
	addZonedNode(w, "n2", "west")
	w.app("web", 2, func(d *appsv1.Deployment) {
		spread := &d.Spec.Template.Spec.TopologySpreadConstraints[0]
		spread.TopologyKey, spread.WhenUnsatisfiable = corev1.LabelTopologyZone, corev1.DoNotSchedule
	})
	// Given the choice, the scheduler takes west.
	addZonedNode(w, "n3", "east", corev1.Taint{Key: "slow", Effect: corev1.TaintEffectPreferNoSchedule})
	w.serve()

	w.add("n1", "--surge")

	w.awaitDone("n1", cked.Removed)
	equal(w, "Ready once it is done", readyOn(w, "web"), []string{"n2", "n3"})
}

func TestAReplacementCountsOnlyAfterMinReadySeconds(t *testing.T) {
	w := newSoloWorld(t, func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 3 })
	w.serve()

	w.add("n1", "--surge")

	w.awaitDone("n1", cked.Removed)
	conditions := replicaOn(w, "solo", "n2").Status.Conditions
	ready := conditions[slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })].LastTransitionTime
	if evicted := w.sent("create", "pods/eviction")[0].Time; evicted.Before(ready.Add(3 * time.Second)) {
		t.Errorf("the old pod was evicted at %v, and its replacement was Ready at %v", evicted, ready)
	}
}

// localService sends an application's traffic only to the nodes that run its pods.
func localService(w *world, app string) {
	w.t.Helper()
	_, err := w.Client.CoreV1().Services(w.Namespace).Create(w.ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal,
			Selector: testcluster.Selector(app).MatchLabels, Ports: []corev1.ServicePort{{Port: 80}},
		},
	}, metav1.CreateOptions{})
	w.must(err)
}

func TestANodeStaysInItsLoadBalancerWhileItHasTheOnlyTarget(t *testing.T) {
	w := newSoloWorld(t)
	localService(w, "solo")
	w.serve()

	release := holdSurge(w)

	equal(w, "the exclusion label", w.looks("n1").Labels[corev1.LabelNodeExcludeBalancers], "")
	release()
	w.awaitDone("n1", cked.Removed)
	requests := w.requests()
	evicted := slices.IndexFunc(requests, func(e testcluster.AuditEvent) bool { return is(e, "create", "pods/eviction") })
	excluded := slices.IndexFunc(requests, func(e testcluster.AuditEvent) bool {
		return is(e, "patch", "nodes") && bytes.Contains(e.Body, []byte(corev1.LabelNodeExcludeBalancers))
	})
	if excluded < evicted {
		t.Errorf("the label was request %d, and the eviction request %d", excluded, evicted)
	}
}

func TestANodeLeavesItsLoadBalancerBeforeItsDaemonSetGoesDown(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	daemonSet(w, "ingress", 2)
	localService(w, "ingress")
	command := rebootsBy(w, "decommission: {drain: {load_balancer_pause: 1h}}")
	w.serve()

	w.reboot("n1")

	awaitItems(w, cked.Reboots, "draining|load-balancer|ingress")
	equal(w, "the exclusion label", w.looks("n1").Labels[corev1.LabelNodeExcludeBalancers], "cked")
	equal(w, "reboots", command.calls(), nil)
	command = rebootsBy(w, "decommission: {drain: {load_balancer_pause: 1s}}")
	command.awaitCalls(w.address("n1"))
}
