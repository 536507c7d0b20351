package testcluster

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A ReadyWatcher sees every change to the pods of the cluster's Namespace, so that no dip in readiness escapes it.
type ReadyWatcher struct {
	client corev1client.PodInterface

	mu       sync.Mutex
	pods     map[types.UID]*corev1.Pod
	ready    map[string]int
	wanted   map[string]int
	report   ReadyReport
	revision uint64 // of the last change seen
	ended    bool
}

// A ReadyReport says, by application, what happened since a ReadyWatcher started.
type ReadyReport struct {
	Fewest  map[string]int // pods that were Ready and not terminating at one time
	Most    map[string]int // pods that were not terminating at one time
	Created map[string]int
	// LastReady is when a pod of any of them was last seen to become Ready.
	LastReady time.Time
}

// WatchReady starts a ReadyWatcher that lasts until the lease ends or the cluster stops.
func (c *Cluster) WatchReady(ctx context.Context) (*ReadyWatcher, error) {
	w := &ReadyWatcher{
		client: c.system.CoreV1().Pods(c.Namespace),
		pods:   map[types.UID]*corev1.Pod{},
		ready:  map[string]int{}, wanted: map[string]int{},
	}
	list, err := w.client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		w.pods[list.Items[i].UID] = &list.Items[i]
		w.count(&list.Items[i], 1)
	}
	w.report = ReadyReport{Fewest: maps.Clone(w.ready), Most: map[string]int{}, Created: map[string]int{}}

	// Not an informer, which would cover a gap in the watch by listing again.
	changes, err := watchtools.NewRetryWatcherWithContext(context.WithoutCancel(ctx), list.ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: w.client.Watch})
	if err != nil {
		return nil, err
	}
	c.untilReset.add(changes.Stop)
	go func() {
		for event := range changes.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				w.observe(event.Type, pod)
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ended = true
	}()
	return w, nil
}

// Report covers every change made before the call.
func (w *ReadyWatcher) Report(ctx context.Context) (ReadyReport, error) {
	list, err := w.client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return ReadyReport{}, err
	}
	err = Poll(ctx, "the watch of pods to catch up", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.ended || w.hasSeen(list) {
			return nil
		}
		return errors.New("it is behind")
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		err = errors.New("the watch of pods has ended, and may have missed changes")
	}
	report := w.report
	report.Fewest, report.Most, report.Created = maps.Clone(report.Fewest), maps.Clone(report.Most), maps.Clone(report.Created)
	return report, err
}

// hasSeen compares pods as well as revisions, because a list's revision moves with objects of other kinds.
func (w *ReadyWatcher) hasSeen(list *corev1.PodList) bool {
	if w.revision >= revision(list.ResourceVersion) {
		return true
	}
	for i := range list.Items {
		if seen := w.pods[list.Items[i].UID]; seen == nil || seen.ResourceVersion != list.Items[i].ResourceVersion {
			return false
		}
	}
	return len(list.Items) == len(w.pods)
}

func (w *ReadyWatcher) observe(change watch.EventType, pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.revision = revision(pod.ResourceVersion)
	old := w.pods[pod.UID]
	if IsReady(pod) && (old == nil || !IsReady(old)) {
		w.report.LastReady = time.Now()
	}
	if old != nil {
		w.count(old, -1)
		delete(w.pods, pod.UID)
	}
	if change != watch.Deleted {
		w.pods[pod.UID] = pod
		w.count(pod, 1)
	}
	if change == watch.Added {
		app := pod.Labels[AppLabel]
		w.report.Created[app]++
		w.report.Most[app] = max(w.report.Most[app], w.wanted[app])
	}
	for app, fewest := range w.report.Fewest {
		w.report.Fewest[app] = min(fewest, w.ready[app])
	}
}

func (w *ReadyWatcher) count(pod *corev1.Pod, delta int) {
	if pod.DeletionTimestamp == nil {
		w.wanted[pod.Labels[AppLabel]] += delta
	}
	if IsReady(pod) {
		w.ready[pod.Labels[AppLabel]] += delta
	}
}

func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64) // always etcd's revision here
	return n
}
