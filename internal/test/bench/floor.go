package main

import (
	"context"
	"errors"
	"fmt"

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

// An evictor evicts the pods of one application, as fast as is safe.
type evictor func(floor, context.Context, string, []corev1.Pod) error

func withFloor(evict evictor) method {
	return func(ctx context.Context, b *bed, nodes []string) (func() error, error) {
		f, err := b.newFloor()
		return func() error { return f.retire(ctx, nodes, evict) }, err
	}
}

func (b *bed) newFloor() (floor, error) {
	kubeconfig, err := b.AdminKubeconfigFor(peerUser)
	if err != nil {
		return floor{}, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return floor{}, err
	}
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	return floor{client}, err
}

func (f floor) setUnschedulable(ctx context.Context, node string, on bool) error {
	_, err := f.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on), metav1.PatchOptions{})
	return err
}

// cordon returns the pods of a node once it is cordoned.
func (f floor) cordon(ctx context.Context, node string) (*corev1.PodList, error) {
	if err := f.setUnschedulable(ctx, node, true); err != nil {
		return nil, err
	}
	return f.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
}

func (f floor) retire(ctx context.Context, nodes []string, evict evictor) error {
	found := make([]*corev1.PodList, len(nodes))
	err := each(ctx, len(nodes), func(ctx context.Context, i int) (err error) {
		found[i], err = f.cordon(ctx, nodes[i])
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
		group.Go(func() error { return evict(f, ctx, app, pods) })
	}
	group.Go(func() error {
		return each(ctx, len(nodes), func(ctx context.Context, i int) error { return f.remove(ctx, nodes[i], found[i]) })
	})
	return group.Wait()
}

func (f floor) evict(ctx context.Context, pod *corev1.Pod) error {
	return f.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}})
}

// evictAtPace evicts rackPace pods at once, and another whenever a replacement becomes Ready.
func (f floor) evictAtPace(ctx context.Context, app string, pods []corev1.Pod) error {
	api, ofApp := f.CoreV1().Pods(pods[0].Namespace), metav1.ListOptions{LabelSelector: testcluster.AppLabel + "=" + app}
	before, err := api.List(ctx, ofApp)
	if err != nil {
		return err
	}
	counted := map[types.UID]bool{}
	for i := range before.Items {
		counted[before.Items[i].UID] = true
	}
	ofApp.ResourceVersion = before.ResourceVersion
	changes, err := api.Watch(ctx, ofApp)
	if err != nil {
		return err
	}
	defer changes.Stop()
	if err := each(ctx, rackPace, func(ctx context.Context, i int) error { return f.evict(ctx, &pods[i]) }); err != nil {
		return err
	}
	left := pods[rackPace:]
	return until(ctx, changes, func(_ watch.EventType, pod *corev1.Pod) (bool, error) {
		if counted[pod.UID] || !testcluster.IsReady(pod) {
			return false, nil
		}
		err := f.evict(ctx, &left[0])
		counted[pod.UID], left = true, left[1:]
		return len(left) == 0, err
	})
}

// evictWithinBudget evicts the next pod whenever the budget shows room.
func (f floor) evictWithinBudget(ctx context.Context, budget string, pods []corev1.Pod) error {
	namespace := pods[0].Namespace
	changes, err := f.PolicyV1().PodDisruptionBudgets(namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + budget})
	if err != nil {
		return err
	}
	return until(ctx, changes, func(_ watch.EventType, pdb *policyv1.PodDisruptionBudget) (bool, error) {
		if pdb.Status.DisruptionsAllowed == 0 {
			return false, nil
		}
		err := f.evict(ctx, &pods[0])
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

// each calls f with 0 to n-1, as many at once as cked may have requests in flight.
func each(ctx context.Context, n int, f func(context.Context, int) error) error {
	return eachOf(ctx, n, 48, f)
}

func eachOf(ctx context.Context, n, atOnce int, f func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return f(ctx, i) })
	}
	return group.Wait()
}
