//go:build mtest

package mtest

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/mtest/lab"
)

const (
	// web is the application that runs throughout.
	web       = "web"
	namespace = metav1.NamespaceDefault
	appPort   = 8080
	optOut    = "cked/do-not-disrupt"
)

// deploy is deployWithoutPDB with a PodDisruptionBudget.
func (w *world) deploy(app string, replicas, minAvailable int) {
	_, err := w.kube.PolicyV1().PodDisruptionBudgets(namespace).Create(w.ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: testcluster.Selector(app), MinAvailable: new(intstr.FromInt(minAvailable))},
	}, metav1.CreateOptions{})
	w.must(err)
	w.deployWithoutPDB(app, replicas)
}

// deployWithoutPDB runs testdata/serve.sh behind a Service, until the test ends.
func (w *world) deployWithoutPDB(app string, replicas int, mutate ...func(*appsv1.Deployment)) {
	meta, selector := metav1.ObjectMeta{Name: app}, testcluster.Selector(app)
	template := testcluster.PodTemplate(app)
	template.Spec.TerminationGracePeriodSeconds = new(int64(w.patience().Seconds()))
	template.Spec.AutomountServiceAccountToken = new(false)
	template.Spec.Containers = []corev1.Container{{
		Name: app, Image: image, ImagePullPolicy: corev1.PullNever,
		Command: []string{"/busybox", "sh", "-c", string(w.read("testdata/serve.sh"))},
		Env:     []corev1.EnvVar{{Name: "BALANCER", Value: lab.Router}},
		// A busy machine must not make a pod flap.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(appPort)}},
			PeriodSeconds: int32(w.slowdown), FailureThreshold: 60,
		},
	}}
	deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template}}
	for _, f := range mutate {
		f(deployment)
	}
	deployments := w.kube.AppsV1().Deployments(namespace)
	_, err := deployments.Create(w.ctx, deployment, metav1.CreateOptions{})
	w.must(err)
	w.t.Cleanup(func() { w.must(deployments.Delete(context.WithoutCancel(w.ctx), app, metav1.DeleteOptions{})) })
	_, err = w.kube.CoreV1().Services(namespace).Create(w.ctx, &corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: selector.MatchLabels, Ports: []corev1.ServicePort{{Port: appPort}}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.awaitReady(app, replicas)
}

func (w *world) pods(app string) []corev1.Pod {
	w.t.Helper()
	list, err := w.kube.CoreV1().Pods(namespace).List(w.ctx, metav1.ListOptions{LabelSelector: testcluster.AppLabel + "=" + app})
	w.must(err)
	return list.Items
}

// podsOn returns web's pods on a worker, other than those that are terminating.
func (w *world) podsOn(h *lab.Host) []corev1.Pod {
	w.t.Helper()
	return slices.DeleteFunc(w.pods(web), func(pod corev1.Pod) bool { return pod.Spec.NodeName != h.Name || pod.DeletionTimestamp != nil })
}

// awaitReady waits until an application has so many pods and no more, all behind the load balancer.
func (w *world) awaitReady(app string, want int) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("%d pods of %s to serve", want, app), func() error {
		pods, backends := w.pods(app), w.balancer.backendsOf(app)
		serving := 0
		for _, pod := range pods {
			if testcluster.IsReady(&pod) && slices.Contains(backends, backend{pod.Status.PodIP, pod.Spec.NodeName}) {
				serving++
			}
		}
		return expect(serving == want && len(pods) == want, "%d of %d do", serving, len(pods))
	})
}

// busiest returns the worker with the most of web's pods, which is two or more.
func (w *world) busiest() *lab.Host {
	w.t.Helper()
	return slices.MaxFunc(w.workers, func(a, b *lab.Host) int { return len(w.podsOn(a)) - len(w.podsOn(b)) })
}

// holdPod has one of web's pods on a worker opt out of drains, until releasePods.
func holdPod(w *world, h *lab.Host) {
	w.t.Helper()
	annotate(w, w.podsOn(h)[0].Name, `"true"`)
}

func (w *world) releasePods() {
	w.t.Helper()
	for _, pod := range w.pods(web) {
		if pod.Annotations[optOut] != "" {
			annotate(w, pod.Name, "null")
		}
	}
}

func annotate(w *world, pod, value string) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, optOut, value)
	_, err := w.kube.CoreV1().Pods(namespace).Patch(w.ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
}
