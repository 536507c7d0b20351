package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked/internal/test/testcluster"
)

// startSlowly makes new pods take long enough to start that a drain which does not wait for them shows.
func startSlowly(w *world) {
	w.SetDelays(testcluster.Delays{Start: 500 * time.Millisecond, Stop: 20 * time.Millisecond})
}

func replicas(n int32) func(*appsv1.StatefulSet) {
	return func(s *appsv1.StatefulSet) { s.Spec.Replicas = &n }
}

func pinnedTo(node string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	}
}

// apartBy keeps a Deployment's pods out of each other's domain.
func apartBy(topologyKey string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: topologyKey, LabelSelector: d.Spec.Selector}},
		}}
	}
}

// controlledBy gives a pod an owner of a kind that the cluster does not serve, which the garbage collector leaves alone.
func controlledBy(apiVersion, kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: p.Name, UID: types.UID(p.Name), Controller: new(true)}}
	}
}

func addZonedNode(w *world, name, zone string, taints ...corev1.Taint) {
	w.t.Helper()
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}, Taints: taints}))
}

func patchDeployment(w *world, name, patch string) {
	w.t.Helper()
	_, err := w.Client.AppsV1().Deployments(w.Namespace).Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

// patchPod may be called from any goroutine.
func patchPod(w *world, name, patch string) error {
	_, err := w.Client.CoreV1().Pods(w.Namespace).Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// replicaOn returns an application's pod on a node.
func replicaOn(w *world, app, node string) corev1.Pod {
	w.t.Helper()
	pods := w.pods(app)
	i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == node })
	if i < 0 {
		w.t.Fatalf("%s has no pod on %s", app, node)
	}
	return pods[i]
}

// readyOn returns the node of each Ready pod of an application, sorted.
func readyOn(w *world, app string) (nodes []string) {
	w.t.Helper()
	for _, pod := range w.pods(app) {
		if testcluster.IsReady(&pod) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// awaitPods waits until an application has so many pods, Ready or not.
func awaitPods(w *world, app string, n int) {
	w.t.Helper()
	w.eventually(fmt.Sprint(n, " pods of ", app), func() error {
		if got := len(w.pods(app)); got != n {
			return fmt.Errorf("it has %d", got)
		}
		return nil
	})
}

// control runs a controller until the test ends. Like any controller, it tries again after an error.
func control(w *world, reconcile func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		_ = testcluster.Poll(w.ctx, "the test to end", func() error { return fmt.Errorf("the last round gave: %w", reconcile(w.ctx)) })
	})
	w.t.Cleanup(running.Wait)
}
