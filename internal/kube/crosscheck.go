package kube

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/live"
)

const (
	// longestLag is how long a watch may take to show what fresh reads show.
	longestLag = 10 * time.Second
	// freeRepeats is how often an object may be read unchanged before the view is asked, which may
	// mean a wait for a decision.
	freeRepeats = 3
	// longestReadBackoff bounds the wait before a read whose last answers the view has contradicted.
	longestReadBackoff = 4 * time.Second
	answerKeptFor      = 5 * time.Minute
)

// crossCheck notices a view that has parted from the cluster while its watches seem well, as after a
// restore of the cluster's etcd. Work that is decided from such a view finds something else, and is
// decided again, so the sign is an answer that repeats and that the view does not come to show.
type crossCheck struct {
	watches *watches

	mu      sync.Mutex
	answers map[string]*answer
	sweptAt time.Time
	// rereadPause gives the growing pause after each reread, and mayRereadAt is when the last one ends.
	rereadPause wait.DelayFunc
	mayRereadAt time.Time
}

// answer is what the API server has lately said of one subject, each time that it was asked.
type answer struct {
	text                    string
	first, last             time.Time
	repeats, contradictions int
}

func newCrossCheck(w *watches) *crossCheck {
	pause := wait.Backoff{Duration: 30 * time.Second, Factor: 2, Steps: 10, Cap: 10 * time.Minute}
	return &crossCheck{watches: w, answers: map[string]*answer{}, rereadPause: pause.DelayWithReset(clock.RealClock{}, time.Hour)}
}

// backOff waits before a request about a subject on which the view has been wrong.
func (c *crossCheck) backOff(ctx context.Context, subject string) {
	var pause time.Duration
	c.mu.Lock()
	if a := c.answers[subject]; a != nil && a.contradictions > 0 {
		pause = min(50*time.Millisecond<<min(a.contradictions, 10), longestReadBackoff)
	}
	c.mu.Unlock()
	_ = delay.For(ctx, pause)
}

// note takes in an answer. shown reports whether the view agrees with it.
func (c *crossCheck) note(subject, text string, shown func() bool) {
	now := time.Now()
	a, suspect := c.count(subject, text, now)
	if !suspect {
		return
	}
	agrees := shown()
	c.mu.Lock()
	if a.contradictions++; agrees {
		a.contradictions = 0
	}
	stale := a.contradictions > 1 && now.Sub(a.first) > longestLag && now.After(c.mayRereadAt)
	if stale {
		c.mayRereadAt = now.Add(c.rereadPause())
	}
	c.mu.Unlock()
	if stale {
		c.watches.rereadAll(fmt.Errorf("fresh reads of %s keep disagreeing with the watches, as after a restore of the cluster's etcd, so all is being read again", subject))
	}
}

func (c *crossCheck) count(subject, text string, now time.Time) (a *answer, suspect bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.sweptAt) > answerKeptFor {
		c.sweptAt = now
		maps.DeleteFunc(c.answers, func(_ string, a *answer) bool { return now.Sub(a.last) > answerKeptFor })
	}
	if a = c.answers[subject]; a != nil && a.text == text {
		a.repeats++
	} else {
		a = &answer{text: text, first: now}
		c.answers[subject] = a
	}
	a.last = now
	return a, a.repeats > freeRepeats || now.Sub(a.first) > longestLag/2
}

func (c *Cache) crossCheck(subject, text string, shown func(*live.View) bool) {
	c.check.note(subject, text, func() (agrees bool) {
		c.Peek(func(view *live.View) { agrees = shown(view) })
		return agrees
	})
}

// CheckedNodes has all be read again when the answers of nodes keep disagreeing with the view.
func (c *Cache) CheckedNodes(nodes cked.Nodes) cked.Nodes { return checkedNodes{nodes, c} }

// CheckedPods is CheckedNodes for Pods.
func (c *Cache) CheckedPods(pods cked.Pods) cked.Pods { return checkedPods{pods, c} }

type checkedNodes struct {
	cked.Nodes
	cache *Cache
}

func (n checkedNodes) Get(ctx context.Context, name string) (*corev1.Node, error) {
	n.cache.check.backOff(ctx, "Node "+name)
	node, err := n.Nodes.Get(ctx, name)
	n.check(name, node, err)
	return node, err
}

func (n checkedNodes) Patch(ctx context.Context, before, after *corev1.Node) (*corev1.Node, error) {
	node, err := n.Nodes.Patch(ctx, before, after)
	n.check(before.Name, node, err)
	return node, err
}

func (n checkedNodes) check(name string, node *corev1.Node, err error) {
	switch subject := "Node " + name; {
	case err == nil:
		n.cache.crossCheck(subject, node.ResourceVersion, func(view *live.View) bool {
			return view.Node(name) != nil && view.Node(name).ResourceVersion == node.ResourceVersion
		})
	case apierrors.IsNotFound(err):
		n.cache.crossCheck(subject, "", func(view *live.View) bool { return view.Node(name) == nil })
	}
}

type checkedPods struct {
	cked.Pods
	cache *Cache
}

func podKey(pod *corev1.Pod) live.Key { return live.Key{Namespace: pod.Namespace, Name: pod.Name} }

func showsPod(view *live.View, pod *corev1.Pod) bool {
	cached := view.Pods.Get(podKey(pod))
	return cached != nil && cached.UID == pod.UID && cached.Node == pod.Spec.NodeName && cached.Terminating() == (pod.DeletionTimestamp != nil)
}

func (p checkedPods) Get(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	key := live.Key{Namespace: namespace, Name: name}
	subject := "pod " + key.String()
	p.cache.check.backOff(ctx, subject)
	pod, err := p.Pods.Get(ctx, namespace, name)
	switch {
	case err == nil:
		p.cache.crossCheck(subject, pod.ResourceVersion, func(view *live.View) bool { return showsPod(view, pod) })
	case apierrors.IsNotFound(err):
		p.cache.crossCheck(subject, "", func(view *live.View) bool { return view.Pods.Get(key) == nil })
	}
	return pod, err
}

func (p checkedPods) OnNode(ctx context.Context, node string) ([]corev1.Pod, error) {
	subject := "the pods on " + node
	p.cache.check.backOff(ctx, subject)
	pods, err := p.Pods.OnNode(ctx, node)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for i := range pods {
		fmt.Fprintln(&text, pods[i].UID, pods[i].DeletionTimestamp != nil)
	}
	p.cache.crossCheck(subject, text.String(), func(view *live.View) bool {
		for i := range pods {
			if !showsPod(view, &pods[i]) {
				return false
			}
		}
		return len(view.PodsOn(node)) <= len(pods)
	})
	return pods, nil
}

func (p checkedPods) Evict(ctx context.Context, pod *corev1.Pod) error {
	return p.sendAway(ctx, pod, p.Pods.Evict)
}

func (p checkedPods) Delete(ctx context.Context, pod *corev1.Pod) error {
	return p.sendAway(ctx, pod, p.Pods.Delete)
}

func (p checkedPods) sendAway(ctx context.Context, pod *corev1.Pod, send func(context.Context, *corev1.Pod) error) error {
	subject := "the leaving pod " + podKey(pod).String()
	p.cache.check.backOff(ctx, subject)
	err := send(ctx, pod)
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		p.cache.crossCheck(subject, string(pod.UID), func(view *live.View) bool {
			cached := view.Pods.Get(podKey(pod))
			return cached == nil || cached.UID != pod.UID || cached.Terminating()
		})
	}
	return err
}
