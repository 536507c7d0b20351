package testcluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RemoveImage keeps an application's new pods Pending, in ImagePullBackOff, until restore is called
// or the lease ends. The pods that run already go on running.
func (c *Cluster) RemoveImage(app string) (restore func()) {
	c.kubelets.setNoImage(app, true)
	return func() { c.kubelets.setNoImage(app, false) }
}

func (k *kubelets) setNoImage(app string, missing bool) {
	k.mu.Lock()
	k.noImage[app] = missing
	k.mu.Unlock()
	for _, key := range k.pods.ListKeys() {
		k.queue.Add(key)
	}
}

func (k *kubelets) lacksImage(pod *corev1.Pod) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.noImage[pod.Labels[AppLabel]]
}

func (k *kubelets) failPull(ctx context.Context, pod *corev1.Pod) error {
	if len(pod.Status.ContainerStatuses) > 0 {
		return nil
	}
	pod = pod.DeepCopy()
	for _, c := range pod.Spec.Containers {
		waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image " + c.Image}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: corev1.ContainerState{Waiting: waiting}})
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// exitMain takes a pod one step toward MainExited.
func (k *kubelets) exitMain(ctx context.Context, pod *corev1.Pod) error {
	if pod.Status.Phase == corev1.PodPending || hasReadyCondition(pod) {
		return k.setStatus(ctx, pod, corev1.PodRunning, false)
	}
	if pod.Status.ContainerStatuses[0].State.Terminated != nil {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
