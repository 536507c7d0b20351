package e2e

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestRunningBatchWorkIsWaitedForWhoeverOwnsIt(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	once := func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }
	owners := map[string]func(*corev1.Pod){
		"argo":     controlledBy("argoproj.io/v1alpha1", "Workflow"),
		"tekton":   controlledBy("tekton.dev/v1", "TaskRun"),
		"kubeflow": controlledBy("kubeflow.org/v2beta1", "MPIJob"),
		"spark":    controlledBy("sparkoperator.k8s.io/v1beta2", "SparkApplication"),
	}
	for name, owner := range owners {
		w.must(w.Pod(w.ctx, name, "n1", owner, once))
		w.must(w.WaitReady(w.ctx, name, 1))
	}
	w.must(w.Pod(w.ctx, "engine", "n1", controlledBy("longhorn.io/v1beta2", "InstanceManager"), once))
	w.serve()

	w.add("n1")

	for name := range owners {
		awaitGuard(w, "n1", cked.ReasonJob, w.Namespace+"/"+name)
		w.must(w.SetFate(w.ctx, name, testcluster.Succeeded))
	}
	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"engine"})
}

func TestAJobThatOnlyItsSidecarKeepsAliveNeedsAction(t *testing.T) {
	w := newWorld(t, "n1")
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "report"}, Spec: batchv1.JobSpec{Template: testcluster.PodTemplate("report")}}
	spec := &job.Spec.Template.Spec
	spec.RestartPolicy, spec.Containers = corev1.RestartPolicyNever, append(spec.Containers, corev1.Container{Name: "istio-proxy", Image: "simulated"})
	_, err := w.Client.BatchV1().Jobs(w.Namespace).Create(w.ctx, job, metav1.CreateOptions{})
	w.must(err)
	w.must(w.WaitReady(w.ctx, "report", 1))
	w.addNodes("n2")
	w.serve()
	w.add("n1")
	equal(w, "a running Job needs action", w.awaitBlocker("n1", cked.ReasonJob, "report").NeedsAction, false)

	w.must(w.SetFate(w.ctx, w.pods("report")[0].Name, testcluster.MainExited))

	w.await("n1", "needs action for the sidecar", func(e listed) bool {
		return slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool {
			return b.NeedsAction && contains(b.Message, "a sidecar keeps", "--allow job") == nil
		})
	})
	w.never("create", "pods/eviction")
}

func TestAnEmptyListOfJobKindsWaitsForJobsAlone(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.must(w.Pod(w.ctx, "argo", "n1", controlledBy("argoproj.io/v1alpha1", "Workflow")))
	w.setCluster("decommission: {drain: {job_kinds: []}}")
	w.setCluster(w.ckecli("cluster", "get"))
	w.serve()

	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"argo"})
}
