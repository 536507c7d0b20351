package e2e

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func annotated(key, value string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Template.Annotations[key] = value }
}

func fated(fate testcluster.Fate) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Annotations[testcluster.FateAnnotation] = string(fate) }
}

func (w *world) pods(app string) []corev1.Pod {
	w.t.Helper()
	pods, err := w.Pods(w.ctx, app)
	w.must(err)
	return pods
}

func (w *world) job(name string) {
	w.t.Helper()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: testcluster.PodTemplate(name)}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err := w.Client.BatchV1().Jobs(w.Namespace).Create(w.ctx, job, metav1.CreateOptions{})
	w.must(err)
	w.must(w.WaitReady(w.ctx, name, 1))
}

func daemonSet(w *world, name string, nodes int, volumes ...corev1.Volume) {
	w.t.Helper()
	daemonSetWith(w, name, nodes, func(spec *corev1.PodSpec) { spec.Volumes = volumes })
}

func daemonSetWith(w *world, name string, nodes int, edit func(*corev1.PodSpec)) {
	w.t.Helper()
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	set.Spec.Selector, set.Spec.Template = testcluster.Selector(name), testcluster.PodTemplate(name)
	edit(&set.Spec.Template.Spec)
	_, err := w.Client.AppsV1().DaemonSets(w.Namespace).Create(w.ctx, set, metav1.CreateOptions{})
	w.must(err)
	w.must(w.WaitReady(w.ctx, name, nodes))
}

func TestEachKindOfPodFollowsItsRule(t *testing.T) {
	w := newWorld(t, "n1")
	ownedBy := func(apiVersion, kind string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "owner", UID: "1", Controller: new(true)}}
		}
	}
	w.job("batch")
	daemonSet(w, "agent", 1)
	w.app("shy", 1, annotated("cked/do-not-disrupt", "true"))
	w.must(w.Pod(w.ctx, "finished", "n1", fated(testcluster.Succeeded)))
	w.must(w.Pod(w.ctx, "bare", "n1"))
	w.must(w.Pod(w.ctx, "mirror", "n1", func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "x" }))
	w.must(w.Pod(w.ctx, "declared", "n1", ownedBy("apps.kruise.io/v1alpha1", "DaemonSet")))
	w.must(w.Pod(w.ctx, "lookalike", "n1", ownedBy("example.com/v1", "DaemonSet")))
	w.addNodes("n2")
	w.setCluster("decommission: {drain: {daemon_kinds: [{group: apps.kruise.io, kind: DaemonSet}]}}")
	w.serve()

	w.add("n1")

	w.await("n1", "waits on the running bare pod alone", func(e listed) bool {
		return len(e.Blockers) == 1 && e.Blockers[0].Reason == cked.ReasonBarePod && e.Blockers[0].Object == w.Namespace+"/bare"
	})
	equal(w, "cordoned while queued", w.looks("n1").Cordoned, false)
	w.ckecli("decommission", "approve", "n1", "--allow", "bare-pod")
	w.awaitBlocker("n1", cked.ReasonJob, "batch")
	w.awaitBlocker("n1", cked.ReasonDoNotDisrupt, "shy")
	w.must(w.SetFate(w.ctx, w.pods("batch")[0].Name, testcluster.Succeeded))
	w.ckecli("decommission", "approve", "n1", "--allow", "do-not-disrupt")
	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", slices.Sorted(slices.Values(w.evicted())), []string{"bare", "lookalike", "shy"})
	w.never("delete", "pods")
}

func TestAPodThatKeepsLandingOnTheNodeIsReported(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("sticky", 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
	})
	w.serve()

	w.add("n1", "--allow", "capacity")

	w.awaitBlocker("n1", cked.ReasonPodReturns, "ReplicaSet "+w.Namespace+"/sticky-", "--allow pod-returns")
	equal(w, "evicted", w.evicted(), []string{"sticky", "sticky", "sticky"})
	w.ckecli("decommission", "approve", "n1", "--allow", "pod-returns")
	w.awaitDone("n1", cked.Removed)
}

func TestAPodBoundAfterTheCordonIsSeenBeforeTheDelete(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.must(w.PDB(w.ctx, "late", testcluster.MinAvailable("1")))
	beforeLastLook(w, "n1", func() error {
		evictable := func(p *corev1.Pod) { p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true" }
		return errors.Join(w.Pod(w.ctx, "late", "n1", evictable), w.WaitReady(w.ctx, "late", 1))
	})
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonPDB, "late", "1 of 1 pod healthy")
	w.never("delete", "nodes")
}

func TestOverlappingBudgetsAreNamedAndNotHammered(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.must(w.PDB(w.ctx, "web", testcluster.MaxUnavailable("1"), func(pdb *policyv1.PodDisruptionBudget) { pdb.Name = "other" }))
	w.addNodes("n2")
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonPDBOverlap, w.Namespace+"/web", w.Namespace+"/other")
	w.never("create", "pods/eviction")
	w.must(w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Delete(w.ctx, "other", metav1.DeleteOptions{}))
	w.awaitDone("n1", cked.Removed)
}

func TestAnEvictionWebhookIsHeardAndRetried(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("db", 1)
	w.addNodes("n2")
	var answer atomic.Pointer[string]
	answer.Store(new("drop"))
	w.must(w.Webhook(w.ctx, func(*admissionv1.AdmissionRequest) error {
		switch *answer.Load() {
		case "drop":
			panic(http.ErrAbortHandler)
		case "deny":
			return errors.New("the operator is moving the primary")
		}
		return nil
	}))
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonAPIError, testcluster.WebhookName)
	answer.Store(new("deny"))
	w.awaitBlocker("n1", cked.ReasonEvictionDenied, "the operator is moving the primary")
	w.never("delete", "nodes")
	answer.Store(new("allow"))
	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"db"})
	attempts := slices.DeleteFunc(w.history(), func(r cked.Record) bool { return r.Command.Name != "evict-pods" })
	equal(w, "records of the one eviction", len(attempts), 1)
}

func TestThrottlingIsNoBudgetAndTheDeadlineSurvivesARestart(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 1, "1")
	w.addNodes("n2")
	var calm atomic.Bool
	intercept(w, func(rw http.ResponseWriter, r *http.Request) bool {
		throttled := strings.HasSuffix(r.URL.Path, "/eviction") && !calm.Load()
		if throttled {
			rw.Header().Set("Retry-After", "1")
			http.Error(rw, "Too many requests, please try again later.", http.StatusTooManyRequests)
		}
		return throttled
	})
	w.setCluster("decommission: {drain: {timeout: 3s}}")
	stop := w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonAPIError, "many requests")
	before := awaitStatus(w, "n1", cked.Draining)
	stop()
	w.serve()
	after := awaitEvent(w, "n1", cked.EventStalled)
	equal(w, "admitted at", after.AdmittedAt, before.AdmittedAt)
	w.never("delete", "nodes")
	calm.Store(true)
	w.awaitDone("n1", cked.Removed)
}

func TestAnUnreadyPodLeavesThoughItsBudgetHasNoRoom(t *testing.T) {
	w := newWorld(t, "n1")
	w.must(w.PDB(w.ctx, "web", testcluster.MinAvailable("1")))
	w.app("web", 2)
	sick := w.pods("web")[0].Name
	w.must(w.SetFate(w.ctx, sick, testcluster.NeverReady))
	w.must(w.WaitReady(w.ctx, "web", 1))
	w.addNodes("n2")
	w.serve()

	w.add("n1", "--wait")

	equal(w, "the first to go", w.sent("create", "pods/eviction")[0].Name, sick)
}

func TestPodsLeaveInTheirDrainOrder(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("critical", 1, func(d *appsv1.Deployment) { d.Spec.Template.Spec.PriorityClassName = "system-cluster-critical" })
	w.app("late", 1, annotated("cked/drain-order", "10"))
	w.app("plain", 1)
	w.app("early", 1, annotated("cked/drain-order", "-1"))
	w.addNodes("n2")
	w.serve()

	w.add("n1", "--wait")

	equal(w, "evicted", w.evicted(), []string{"early", "plain", "late", "critical"})
}

func TestTheLastNodeStaysAndSlotsAreCounted(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()

	w.add("n1", "n2", "n3", "--allow", "capacity")

	w.awaitBlocker("n1", cked.ReasonPDB)
	w.awaitBlocker("n2", cked.ReasonBudget, "max_concurrent")
	equal(w, "n2 is cordoned", w.looks("n2").Cordoned, false)
	setMaxUnavailable(w, "web", 1)
	w.awaitDone("n2", cked.Removed)
	w.awaitBlocker("n3", cked.ReasonLastNode)
}
