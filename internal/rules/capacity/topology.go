package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

// topology follows pods from node to node, for the rules that look at other pods.
type topology struct {
	view       *live.View
	nodes      []*node
	partitions map[string]*partition
	layouts    map[string]*layout

	census *census
	// restood holds the standings that the model has replaced, in order.
	restood []restanding

	repellers map[string]*repeller
	held      map[holder][]*repeller
	// byTarget files a repeller under labels of which a pod that it repels has one, or else under none.
	byTarget map[label][]*repeller
}

// restanding is the standing that a node had until a number of steps had been taken.
type restanding struct {
	node  *node
	was   standing
	steps int
}

type label struct{ name, value string }

// repeller is a required anti-affinity term, and counts the pods that have it.
type repeller struct {
	counts
	test *podTest
}

type holder struct {
	namespace string
	rules     *corev1.PodAntiAffinity
}

func newTopology(view *live.View, nodes []*node, byName map[string]*node) topology {
	return topology{
		view: view, nodes: nodes, census: newCensus(view, byName), partitions: map[string]*partition{}, layouts: map[string]*layout{},
		repellers: map[string]*repeller{}, held: map[holder][]*repeller{}, byTarget: map[label][]*repeller{},
	}
}

func (t *topology) partition(label string) *partition {
	if t.partitions[label] == nil {
		t.partitions[label] = newPartition(label, t.nodes)
	}
	return t.partitions[label]
}

// house counts a pod that the view has put on a node (1) or taken off it (-1).
func (t *topology) house(pod *live.Pod, n *node, delta int) {
	for _, r := range t.repellersOf(pod) {
		r.add(n, delta)
	}
	t.census.house(pod, n, delta)
}

// move notes that the model has brought a pod to a node (1) or taken it away (-1).
func (t *topology) move(pod *tenant, n *node, delta int) {
	s := step{kind: pod.kind, node: n, delta: int8(delta), terminating: pod.terminating}
	s.take()
	t.census.note(s)
}

func (s step) take() {
	for _, r := range s.repellers {
		r.add(s.node, int(s.delta))
	}
	for _, counter := range s.group.counters {
		counter.count(s)
	}
}

// change gives a node another standing and other pods. Whether a pod counts for a spread depends on
// its node's taints, so all leave under the old standing and arrive under the new.
func (t *topology) change(n *node, old []*tenant, s standing, pods []*tenant) {
	for _, pod := range old {
		t.move(pod, n, -1)
	}
	t.restood = append(t.restood, restanding{n, n.standing, len(t.census.steps)})
	t.restand(n, s)
	for _, pod := range pods {
		t.move(pod, n, 1)
	}
}

func (t *topology) restand(n *node, s standing) {
	t.include(n, -1)
	n.standing = s
	t.include(n, 1)
}

// include counts a node in (1) or out (-1) of the layouts.
func (t *topology) include(n *node, delta int) {
	for _, l := range t.layouts {
		l.add(n, int32(delta))
	}
}

// rewind undoes every move and change, the last first.
func (t *topology) rewind() {
	for _, r := range slices.Backward(t.restood) {
		t.census.rewind(r.steps)
		t.restand(r.node, r.was)
	}
	t.census.rewind(0)
	t.restood = t.restood[:0]
}

// repellersOf returns a pod's own required anti-affinity terms, and files those that are new.
func (t *topology) repellersOf(pod *live.Pod) []*repeller {
	terms := pod.AntiAffinity()
	if len(terms) == 0 {
		return nil
	}
	h := holder{pod.Namespace, pod.Affinity.PodAntiAffinity}
	own, known := t.held[h]
	if known {
		return own
	}
	for i := range terms {
		test := testOfTerm(pod.Namespace, &terms[i])
		var k key
		k.words(terms[i].TopologyKey, test.name)
		own = append(own, intern(t.repellers, &k, func() *repeller {
			r := &repeller{counts{partition: t.partition(terms[i].TopologyKey)}, test}
			t.file(r)
			return r
		}))
	}
	t.held[h] = own
	return own
}

// file puts a repeller under the labels that have the fewest so far.
func (t *topology) file(r *repeller) {
	best, fewest := []label{{}}, -1
	for _, anchor := range r.test.anchors() {
		var targets []label
		filed := 0
		for value := range anchor.Values() {
			target := label{anchor.Key(), value}
			targets = append(targets, target)
			filed += len(t.byTarget[target])
		}
		if fewest < 0 || filed < fewest {
			best, fewest = targets, filed
		}
	}
	for _, target := range best {
		t.byTarget[target] = append(t.byTarget[target], r)
	}
}

// against returns the anti-affinity terms, of any pod, that select a pod.
func (t *topology) against(pod *live.Pod) []*repeller {
	if len(t.byTarget) == 0 {
		return nil
	}
	var found []*repeller
	try := func(target label) {
		for _, r := range t.byTarget[target] {
			if r.test.matches(t.view, pod.Namespace, pod.Labels) {
				found = append(found, r)
			}
		}
	}
	try(label{})
	for name, value := range pod.Labels {
		try(label{name, value})
	}
	// The first to refuse a node is the one named, which must not depend on the order of a map.
	slices.SortFunc(found, func(a, b *repeller) int { return strings.Compare(a.label, b.label) })
	return found
}
