package work

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// Effects is what a task saw and did in Kubernetes. A decision from a view that does not show it
// all yet would only ask for the same task again.
type Effects struct {
	mu          sync.Mutex
	nodeVersion live.Version
	podVersion  live.Version
	evicted     map[live.Key]types.UID
	deleted     *corev1.Node
	written     map[nodeField]fieldValue
}

// Track returns an Infrastructure that notes its calls in the Effects.
func Track(inf cked.Infrastructure) (cked.Infrastructure, *Effects) {
	e := &Effects{evicted: map[live.Key]types.UID{}, written: map[nodeField]fieldValue{}}
	return tracked{inf, e}, e
}

func (e *Effects) shownIn(view *live.View) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for key, uid := range e.evicted {
		if !leaving(view, key, uid) {
			return false
		}
	}
	if e.deleted != nil {
		if node := view.Node(e.deleted.Name); node != nil && node.UID == e.deleted.UID && node.DeletionTimestamp == nil {
			return false
		}
	}
	return view.Nodes.Version >= e.nodeVersion && view.Pods.Version >= e.podVersion
}

func leaving(view *live.View, key live.Key, uid types.UID) bool {
	pod := view.Pods.Get(key)
	return pod == nil || pod.UID != uid || pod.Terminating()
}

func (e *Effects) note(err error, change func()) {
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		change()
	}
}

func (e *Effects) sawNode(node *corev1.Node, err error) (*corev1.Node, error) {
	e.note(err, func() { e.nodeVersion = max(e.nodeVersion, live.VersionOf(node.ResourceVersion)) })
	return node, err
}

func (e *Effects) sawPod(pod *corev1.Pod, err error) (*corev1.Pod, error) {
	e.note(err, func() { e.podVersion = max(e.podVersion, live.VersionOf(pod.ResourceVersion)) })
	return pod, err
}

type tracked struct {
	cked.Infrastructure
	effects *Effects
}

func (t tracked) Nodes() cked.Nodes { return trackedNodes{t.Infrastructure.Nodes(), t.effects} }
func (t tracked) Pods() cked.Pods   { return trackedPods{t.Infrastructure.Pods(), t.effects} }

type trackedNodes struct {
	nodes cked.Nodes
	*Effects
}

func (t trackedNodes) Get(ctx context.Context, name string) (*corev1.Node, error) {
	return t.sawNode(t.nodes.Get(ctx, name))
}

func (t trackedNodes) WithAddress(ctx context.Context, address string) ([]*corev1.Node, error) {
	return t.nodes.WithAddress(ctx, address)
}

func (t trackedNodes) Patch(ctx context.Context, before, after *corev1.Node) (*corev1.Node, error) {
	stored, err := t.nodes.Patch(ctx, before, after)
	t.note(err, func() { t.wroteNode(before, after) })
	return t.sawNode(stored, err)
}

func (t trackedNodes) Delete(ctx context.Context, node *corev1.Node) error {
	err := t.nodes.Delete(ctx, node)
	t.note(err, func() { t.deleted = node })
	return err
}

type trackedPods struct {
	pods cked.Pods
	*Effects
}

func (t trackedPods) Get(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return t.sawPod(t.pods.Get(ctx, namespace, name))
}

func (t trackedPods) OnNode(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := t.pods.OnNode(ctx, node)
	for i := range pods {
		_, _ = t.sawPod(&pods[i], err)
	}
	return pods, err
}

func (t trackedPods) Patch(ctx context.Context, before, after *corev1.Pod) (*corev1.Pod, error) {
	return t.sawPod(t.pods.Patch(ctx, before, after))
}

func (t trackedPods) Evict(ctx context.Context, pod *corev1.Pod) error {
	return t.sentAway(pod, t.pods.Evict(ctx, pod))
}

func (t trackedPods) Delete(ctx context.Context, pod *corev1.Pod) error {
	return t.sentAway(pod, t.pods.Delete(ctx, pod))
}

func (t trackedPods) sentAway(pod *corev1.Pod, err error) error {
	t.note(err, func() { t.evicted[live.Key{Namespace: pod.Namespace, Name: pod.Name}] = pod.UID })
	return err
}
