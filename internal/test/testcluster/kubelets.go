package testcluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Delays are how long the simulated kubelets take.
type Delays struct {
	Start time.Duration // from a pod's binding until it is Running and Ready
	Stop  time.Duration // from its graceful deletion until it is gone
}

// defaultDelays keep tests fast.
var defaultDelays = Delays{Start: 20 * time.Millisecond, Stop: 20 * time.Millisecond}

// A Fate is what a kubelet makes of a pod. It may be changed at any time, but a finished pod stays finished.
type Fate string

// FateAnnotation holds a pod's Fate.
const FateAnnotation = "testcluster/fate"

// The fates.
const (
	Healthy         Fate = ""
	NeverReady      Fate = "never-ready" // Running, but not Ready
	Succeeded       Fate = "succeeded"
	Failed          Fate = "failed"
	MainExited      Fate = "main-exited"      // Running, but its first container has exited
	NeverTerminates Fate = "never-terminates" // Ready, and stays after a graceful deletion
)

// SetDelays applies to pods that are bound or deleted from now on, until the lease ends.
func (c *Cluster) SetDelays(delays Delays) {
	c.kubelets.mu.Lock()
	defer c.kubelets.mu.Unlock()
	c.kubelets.delays = delays
}

// SetFate changes the fate of a pod in the cluster's Namespace. The kubelet acts on it shortly after.
func (c *Cluster) SetFate(ctx context.Context, pod string, fate Fate) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, FateAnnotation, fate)
	_, err := c.system.CoreV1().Pods(c.Namespace).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// kubelets plays the kubelet of every machine, from one watch of the bound pods.
type kubelets struct {
	client kubernetes.Interface
	pods   cache.Indexer
	queue  workqueue.TypedDelayingInterface[string]

	mu     sync.Mutex
	delays Delays
	hosts  map[string]host
	timers map[string]timer // by pod key
	// noImage holds the applications whose image cannot be pulled.
	noImage map[string]bool
}

// A timer says when a pod's start or stop is over. It is set anew when its cause changes.
type timer struct {
	cause timerCause
	due   time.Time
}

type timerCause struct {
	pod         types.UID
	bootID      string
	terminating bool
}

const byNode = "node"

func (c *Cluster) startKubelets() {
	k := &kubelets{client: c.system, queue: workqueue.NewTypedDelayingQueue[string]()}
	k.reset(c.opts.Delays)
	c.kubelets = k
	bound := fields.OneTermNotEqualSelector("spec.nodeName", "")
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.system.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, bound),
		ObjectType:    &corev1.Pod{},
		Indexers: cache.Indexers{byNode: func(pod any) ([]string, error) {
			return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
		}},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    k.enqueue,
			UpdateFunc: func(_, pod any) { k.enqueue(pod) },
			DeleteFunc: k.enqueue,
		},
	})
	k.pods = store.(cache.Indexer)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	for range inFlight {
		running.Go(func() { k.work(ctx) })
	}
	c.untilStop.add(func() {
		cancel()
		k.queue.ShutDown()
		running.Wait()
	})
}

func (k *kubelets) reset(delays Delays) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.delays, k.hosts, k.timers = delays, map[string]host{}, map[string]timer{}
	k.noImage = map[string]bool{}
}

func (k *kubelets) host(name string) (host, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	h, ok := k.hosts[name]
	if !ok {
		return h, fmt.Errorf("there is no machine %q; add it with AddNodes", name)
	}
	return h, nil
}

func (k *kubelets) setHost(h host) {
	k.mu.Lock()
	k.hosts[h.Name] = h
	k.mu.Unlock()
	keys, _ := k.pods.IndexKeys(byNode, h.Name) // fails only for an unknown index
	for _, key := range keys {
		k.queue.Add(key)
	}
}

func (k *kubelets) enqueue(pod any) {
	if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(pod); err == nil {
		k.queue.Add(key)
	}
}

func (k *kubelets) work(ctx context.Context) {
	for {
		key, stopped := k.queue.Get()
		if stopped {
			return
		}
		if ignoreNotFound(k.sync(ctx, key)) != nil {
			k.queue.AddAfter(key, 100*time.Millisecond)
		}
		k.queue.Done(key)
	}
}

// sync takes a pod one step toward its fate.
func (k *kubelets) sync(ctx context.Context, key string) error {
	item, exists, err := k.pods.GetByKey(key)
	if !exists {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.timers, key)
		return err
	}
	pod := item.(*corev1.Pod)
	h, wait, served := k.schedule(key, pod)
	fate := Fate(pod.Annotations[FateAnnotation])
	terminating := pod.DeletionTimestamp != nil
	if wait > 0 {
		k.queue.AddAfter(key, wait)
	}
	switch {
	case !served:
		return nil
	case h.off, wait > 0 && !terminating:
		return k.setStatus(ctx, pod, pod.Status.Phase, false)
	case terminating && (wait > 0 || fate == NeverTerminates):
		return nil
	case terminating:
		return k.finishDeletion(ctx, pod)
	case pod.Status.Phase == corev1.PodPending && k.lacksImage(pod):
		return k.failPull(ctx, pod)
	case fate == MainExited:
		return k.exitMain(ctx, pod)
	case fate == Succeeded:
		return k.setStatus(ctx, pod, corev1.PodSucceeded, false)
	case fate == Failed:
		return k.setStatus(ctx, pod, corev1.PodFailed, false)
	default:
		return k.setStatus(ctx, pod, corev1.PodRunning, fate != NeverReady)
	}
}

// schedule returns the pod's host, if it has one, and how long its start or stop has yet to take.
func (k *kubelets) schedule(key string, pod *corev1.Pod) (h host, wait time.Duration, served bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if h, served = k.hosts[pod.Spec.NodeName]; !served {
		return h, 0, false
	}
	cause := timerCause{pod.UID, h.BootID, pod.DeletionTimestamp != nil}
	if k.timers[key].cause != cause {
		delay := k.delays.Start
		if cause.terminating {
			delay = k.delays.Stop
		}
		k.timers[key] = timer{cause, time.Now().Add(delay)}
	}
	return h, time.Until(k.timers[key].due), true
}

func (k *kubelets) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	// The owner of a finalizer, such as the Job controller, may wait for a final phase.
	if len(pod.Finalizers) > 0 && !finished(pod) {
		return k.setStatus(ctx, pod, corev1.PodFailed, false)
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (k *kubelets) setStatus(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, ready bool) error {
	if finished(pod) || pod.Status.Phase == phase && hasReadyCondition(pod) == ready {
		return nil
	}
	pod = pod.DeepCopy()
	now := metav1.Now()
	pod.Status.Phase = phase
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		pod.Status.Conditions = slices.Concat(others, []corev1.PodCondition{{Type: kind, Status: status, LastTransitionTime: now}})
	}
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *pod.Status.StartTime}}
	if finished(pod) {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: now}}
	}
	pod.Status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: ready, State: state})
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func hasReadyCondition(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
