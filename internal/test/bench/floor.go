package main

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/cked/cked/internal/test/testcluster"
)

// A floor does the least that retires nodes within their budgets. It keeps no state, checks
// nothing, and knows that each pod's budget has the name of its application.
type floor struct{ kubernetes.Interface }

func withFloor(ctx context.Context, b *bed, nodes []string) (func() error, error) {
	kubeconfig, err := b.AdminKubeconfigFor(peerUser)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	return func() error { return floor{client}.retire(ctx, nodes) }, err
}

func (f floor) retire(ctx context.Context, nodes []string) error {
	found := make([]*corev1.PodList, len(nodes))
	err := each(ctx, len(nodes), func(ctx context.Context, i int) error {
		_, err := f.CoreV1().Nodes().Patch(ctx, nodes[i], types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
		if err == nil {
			found[i], err = f.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodes[i]})
		}
		return err
	})
	if err != nil {
		return err
	}
	byApp := map[string][]corev1.Pod{}
	for _, list := range found {
		for _, pod := range list.Items {
			app := pod.Labels[testcluster.AppLabel]
			byApp[app] = append(byApp[app], pod)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for app, pods := range byApp {
		group.Go(func() error { return f.evict(ctx, app, pods) })
	}
	group.Go(func() error {
		return each(ctx, len(nodes), func(ctx context.Context, i int) error { return f.remove(ctx, nodes[i], found[i]) })
	})
	return group.Wait()
}

// evict evicts the next pod whenever the budget shows room.
func (f floor) evict(ctx context.Context, budget string, pods []corev1.Pod) error {
	namespace := pods[0].Namespace
	changes, err := f.PolicyV1().PodDisruptionBudgets(namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + budget})
	if err != nil {
		return err
	}
	return until(ctx, changes, func(_ watch.EventType, pdb *policyv1.PodDisruptionBudget) (bool, error) {
		if pdb.Status.DisruptionsAllowed == 0 {
			return false, nil
		}
		err := f.CoreV1().Pods(namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pods[0].Name}})
		if apierrors.IsTooManyRequests(err) {
			return false, nil
		}
		pods = pods[1:]
		return len(pods) == 0, err
	})
}

// remove deletes a Node once the listed pods are gone.
func (f floor) remove(ctx context.Context, node string, pods *corev1.PodList) error {
	if left := len(pods.Items); left > 0 {
		changes, err := f.CoreV1().Pods(metav1.NamespaceAll).Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: pods.ResourceVersion})
		if err != nil {
			return err
		}
		err = until(ctx, changes, func(change watch.EventType, _ *corev1.Pod) (bool, error) {
			if change == watch.Deleted {
				left--
			}
			return left == 0, nil
		})
		if err != nil {
			return err
		}
	}
	return f.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{})
}

// until hands the changes of a watch to done until that returns true, and then stops the watch.
func until[T runtime.Object](ctx context.Context, changes watch.Interface, done func(watch.EventType, T) (bool, error)) error {
	_, err := watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		if object, ok := event.Object.(T); ok {
			return done(event.Type, object)
		}
		return false, errors.Join(errors.New("a watch has failed"), apierrors.FromObject(event.Object))
	})
	return err
}

// each calls f with 0 to n-1, 16 at once.
func each(ctx context.Context, n int, f func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return f(ctx, i) })
	}
	return group.Wait()
}
