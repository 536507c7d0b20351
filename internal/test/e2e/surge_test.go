package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestASingleReplicaMovesWithAReadyPodAtEveryInstant(t *testing.T) {
	w := newWorld(t, "n1")
	w.must(w.PDB(w.ctx, "solo", testcluster.MinAvailable("1")))
	w.app("solo", 1)
	w.app("unprotected", 1)
	w.addNodes("n2")
	w.expect(2, "plan n1", "can never pass", "--surge")
	w.expect(0, "plan n1 --surge", "2 pods to surge")
	report := watchReady(w)
	w.serve()

	w.add("n1", "--surge", "--wait")

	equal(w, "fewest Ready", report().Fewest, map[string]int{"solo": 1, "unprotected": 1})
	equal(w, "pods made", report().Created, map[string]int{"solo": 1, "unprotected": 1})
	w.never("delete", "pods")
}

func TestASurgeDoesNotWaitForAReplicaThatWasSickBefore(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("web", 2)
	sick, healthy := w.pods("web")[0], w.pods("web")[1]
	w.must(w.SetFate(w.ctx, sick.Name, testcluster.NeverReady))
	w.must(w.WaitReady(w.ctx, "web", 1))
	w.addNodes("n3")
	report := watchReady(w)
	w.serve()

	w.add(healthy.Spec.NodeName, "--surge", "--wait")

	equal(w, "fewest Ready", report().Fewest["web"], 1)
}

func TestWhatMustNotRunTwiceIsNeverSurged(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("recreate", 1, func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
	w.app("writer", 1, using(w.claim("data", "")))
	statefulSet(w, "db")
	w.addNodes("n2")
	report := watchReady(w)
	w.serve()

	w.add("n1", "--surge", "--wait")

	for _, app := range []string{"recreate", "writer", "db"} {
		w.must(w.WaitReady(w.ctx, app, 1))
		equal(w, "most pods of "+app, report().Most[app], 1)
	}
	w.never("patch", "pods")
}

// newSurgedWorld returns a cluster whose one pod of solo has been surged from n1, and whose
// replacement has nowhere to go until n2 loses its taint.
func newSurgedWorld(t *testing.T, serve func(*world)) *world {
	w := newWorld(t, "n1")
	w.app("solo", 1)
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "n2", Taints: []corev1.Taint{{Key: "full", Effect: corev1.TaintEffectNoSchedule}}}))
	serve(w)
	w.add("n1", "--surge", "--allow", "capacity")
	w.awaitBlocker("n1", cked.ReasonSurge, "solo", "Pending")
	return w
}

// awaitOwned waits until solo has so many pods, each owned by a ReplicaSet.
func awaitOwned(w *world, n int) {
	w.t.Helper()
	w.eventually("every pod has an owner", func() error {
		pods := w.pods("solo")
		if len(pods) != n || slices.ContainsFunc(pods, func(p corev1.Pod) bool {
			return controllerKind(p) != "ReplicaSet" || p.Annotations[live.SurgedAnnotation] != ""
		}) {
			return fmt.Errorf("the pods are %+v", pods)
		}
		return nil
	})
}

func TestNoPodIsLeftSurged(t *testing.T) {
	serve := func(w *world) { w.serve() }
	makeRoom := func(w *world) { patchNode(w, "n2", `{"spec":{"taints":null}}`) }

	t.Run("cancel", func(t *testing.T) {
		w := newSurgedWorld(t, serve)
		w.ckecli("decommission", "cancel", "n1")
		awaitStatus(w, "n1", cked.Cancelled)
		awaitOwned(w, 1)
		w.never("create", "pods/eviction")
	})
	t.Run("crash, then cancel", func(t *testing.T) {
		var first *process
		w := newSurgedWorld(t, func(w *world) {
			first = spawn(w, "--session-ttl", "3s")
			awaitLeader(w)
		})
		first.end(syscall.SIGKILL)
		w.ckecli("decommission", "cancel", "n1")
		w.serve()
		awaitStatus(w, "n1", cked.Cancelled)
		awaitOwned(w, 1)
	})
	t.Run("change of leader", func(t *testing.T) {
		var stop func()
		w := newSurgedWorld(t, func(w *world) { stop = w.serve() })
		report := watchReady(w)
		stop()
		makeRoom(w)
		w.serve()
		w.awaitDone("n1", cked.Removed)
		awaitOwned(w, 1)
		equal(w, "fewest Ready", report().Fewest["solo"], 1)
	})
	t.Run("rollout", func(t *testing.T) {
		w := newSurgedWorld(t, serve)
		report := watchReady(w)
		_, err := w.Client.AppsV1().Deployments(w.Namespace).Patch(w.ctx, "solo", types.MergePatchType,
			[]byte(`{"spec":{"template":{"metadata":{"annotations":{"version":"2"}}}}}`), metav1.PatchOptions{})
		w.must(err)
		makeRoom(w)
		w.awaitDone("n1", cked.Removed)
		awaitOwned(w, 1)
		equal(w, "fewest Ready", report().Fewest["solo"], 1)
	})
	t.Run("Deployment deleted under a budget", func(t *testing.T) {
		var stop func()
		w := newSurgedWorld(t, func(w *world) { stop = w.serve() })
		stop()
		w.must(w.PDB(w.ctx, "solo", testcluster.MinAvailable("1")))
		w.must(w.Client.AppsV1().Deployments(w.Namespace).Delete(w.ctx, "solo", metav1.DeleteOptions{}))
		awaitOwned(w, 0)
		w.serve()
		w.awaitDone("n1", cked.Removed)
	})
	t.Run("pause", func(t *testing.T) {
		w := newSurgedWorld(t, serve)
		w.ckecli("decommission", "disable")
		awaitOwned(w, 1)
		w.never("create", "pods/eviction")
	})
}
