package e2e

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// newSoloWorld returns a cluster in which the one pod of solo is on n1, and n2 is empty.
func newSoloWorld(t *testing.T, mutate ...func(*appsv1.Deployment)) *world {
	w := newWorld(t, "n1")
	w.app("solo", 1, mutate...)
	w.addNodes("n2")
	return w
}

// holdSurge retires n1, and returns once solo's replacement is waiting for its image.
func holdSurge(w *world) (release func()) {
	w.t.Helper()
	release = w.RemoveImage("solo")
	w.add("n1", "--surge")
	awaitGuard(w, "n1", cked.ReasonSurge, "solo", "ImagePullBackOff")
	return release
}

func controllerKind(pod corev1.Pod) string {
	if owner := metav1.GetControllerOf(&pod); owner != nil {
		return owner.Kind
	}
	return "none"
}

func TestNoOtherControllerTakesASurgedPod(t *testing.T) {
	for name, rival := range map[string]func(*world){
		"a DaemonSet that selects it": func(w *world) {
			set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "rival"}}
			set.Spec.Selector, set.Spec.Template = testcluster.Selector("solo"), testcluster.PodTemplate("solo")
			set.Spec.Template.Spec.NodeSelector = map[string]string{"no": "node"}
			_, err := w.Client.AppsV1().DaemonSets(w.Namespace).Create(w.ctx, set, metav1.CreateOptions{})
			w.must(err)
		},
		// Argo CD prunes what has its tracking label and no owner, and is not in Git.
		"a GitOps tool that prunes by label": func(w *world) {
			control(w, func(ctx context.Context) error {
				pods, err := w.Pods(ctx, "solo")
				for _, pod := range pods {
					if len(pod.OwnerReferences) == 0 {
						return w.Client.CoreV1().Pods(w.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
					}
				}
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSoloWorld(t)
			w.must(w.PDB(w.ctx, "solo", testcluster.MinAvailable("1")))
			rival(w)
			report := watchReady(w)
			w.serve()

			release := holdSurge(w)

			equal(w, "the surged pod's controller", controllerKind(replicaOn(w, "solo", "n1")), "Deployment")
			release()
			w.awaitDone("n1", cked.Removed)
			equal(w, "fewest Ready", report().Fewest["solo"], 1)
		})
	}
}

func TestAFullQuotaIsQuotedAndASharedBudgetKeepsItsCounts(t *testing.T) {
	inShop := func(d *appsv1.Deployment) { d.Spec.Template.Labels["team"] = "shop" }
	w := newSoloWorld(t, inShop)
	w.app("other", 2, inShop, pinnedTo("n2"))
	w.must(w.PDB(w.ctx, "shop", testcluster.MaxUnavailable("1"), func(pdb *policyv1.PodDisruptionBudget) {
		pdb.Spec.Selector.MatchLabels = map[string]string{"team": "shop"}
	}))
	quotas, three := w.Client.CoreV1().ResourceQuotas(w.Namespace), corev1.ResourceList{corev1.ResourcePods: resource.MustParse("3")}
	quota, err := quotas.Create(w.ctx, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "tight"}, Spec: corev1.ResourceQuotaSpec{Hard: three}}, metav1.CreateOptions{})
	w.must(err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: three, Used: three} // the cluster runs no quota controller
	_, err = quotas.UpdateStatus(w.ctx, quota, metav1.UpdateOptions{})
	w.must(err)
	report := watchReady(w)
	w.serve()

	w.add("n1", "--surge")

	awaitGuard(w, "n1", cked.ReasonSurge, "solo", "exceeded quota: tight")
	pdb, err := w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Get(w.ctx, "shop", metav1.GetOptions{})
	w.must(err)
	equal(w, "expected pods and allowed disruptions", []int32{pdb.Status.ExpectedPods, pdb.Status.DisruptionsAllowed}, []int32{3, 1})
	equal(w, "fewest Ready", report().Fewest["solo"], 1)
}

func TestACancelOnceTheReplacementIsReadyCostsNoSibling(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("solo", 2, apartBy(corev1.LabelHostname))
	w.addNodes("n3")
	sibling := replicaOn(w, "solo", "n2")
	// The cost makes it the ReplicaSet's first choice.
	w.must(patchPod(w, sibling.Name, `{"metadata":{"annotations":{"cked/do-not-disrupt":"true","controller.kubernetes.io/pod-deletion-cost":"-1"}}}`))
	stop := w.serve()
	release := holdSurge(w)
	stop()
	release()
	w.must(w.WaitReady(w.ctx, "solo", 3))

	w.ckecli("decommission", "cancel", "n1")
	w.serve()

	awaitStatus(w, "n1", cked.Cancelled)
	awaitOwned(w, 2)
	equal(w, "Ready", readyOn(w, "solo"), []string{"n2", "n3"})
	equal(w, "the sibling", replicaOn(w, "solo", "n2").UID, sibling.UID)
	moved, _ := w.entries()[0].MovedPods()
	equal(w, "pods that the timeline says have left", len(moved), 1)
}

func TestASurgeIsSettledWhenItsDeploymentChanges(t *testing.T) {
	for name, change := range map[string]struct {
		patch    string
		replicas int
	}{
		"new template": {`{"spec":{"template":{"metadata":{"annotations":{"version":"2"}}}}}`, 1},
		"scale up":     {`{"spec":{"replicas":2}}`, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSoloWorld(t)
			w.serve()
			release, report := holdSurge(w), watchReady(w)

			patchDeployment(w, "solo", change.patch)

			awaitDecision(w)
			release()
			w.awaitDone("n1", cked.Removed)
			awaitOwned(w, change.replicas)
			equal(w, "fewest Ready", report().Fewest["solo"], 1)
		})
	}
	t.Run("Recreate", func(t *testing.T) {
		w := newSoloWorld(t)
		w.serve()
		release := holdSurge(w)

		patchDeployment(w, "solo", `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`)

		awaitOwned(w, 1)
		release()
		w.awaitDone("n1", cked.Removed)
	})
	t.Run("scale to zero", func(t *testing.T) {
		w := newSoloWorld(t)
		w.must(w.PDB(w.ctx, "solo", testcluster.MaxUnavailable("1")))
		w.serve()
		holdSurge(w)

		patchDeployment(w, "solo", `{"spec":{"replicas":0}}`)

		w.awaitDone("n1", cked.Removed)
		awaitOwned(w, 0)
	})
}

// OpenShift turns this plugin on.
func TestASurgeThatIsForbiddenBlocksAndNamesTheRight(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{Audit: true, AdmissionPlugins: []string{"OwnerReferencesPermissionEnforcement"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	w := newWorldOn(t, cluster, "n1")
	w.app("solo", 1)
	w.addNodes("n2")
	release, report := w.RemoveImage("solo"), watchReady(w)
	w.serve()

	w.add("n1")

	awaitGuard(w, "n1", cked.ReasonSurge, "delete", "rbac-surge.yaml")
	grantRole(w, "../../../deploy/rbac-surge.yaml")
	awaitGuard(w, "n1", cked.ReasonSurge, "ImagePullBackOff")
	w.ckecli("decommission", "cancel", "n1")
	awaitStatus(w, "n1", cked.Cancelled)
	awaitOwned(w, 1)
	release()
	w.add("n1", "--wait")
	equal(w, "fewest Ready", report().Fewest["solo"], 1)
	w.never("delete", "pods")
}
