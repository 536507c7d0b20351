package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/cked/cked/internal/model/live"
)

// podTest selects pods by namespace and labels.
type podTest struct {
	// name is the same for equal tests.
	name       string
	namespaces []string
	// namespaceSelector, if set, selects further namespaces.
	namespaceSelector labels.Selector
	selector          labels.Selector
}

// testOfTerm reads an affinity term of a pod in a namespace. The API server has already merged the
// term's matchLabelKeys into its selector.
func testOfTerm(namespace string, term *corev1.PodAffinityTerm) *podTest {
	namespaces := term.Namespaces
	if len(namespaces) == 0 && term.NamespaceSelector == nil {
		namespaces = []string{namespace}
	}
	var more labels.Selector
	if term.NamespaceSelector != nil {
		more = selectorOf(term.NamespaceSelector)
	}
	return newPodTest(namespaces, more, selectorOf(term.LabelSelector))
}

func newPodTest(namespaces []string, more, selector labels.Selector) *podTest {
	var k key
	k.words(namespaces...)
	for _, s := range []labels.Selector{more, selector} {
		switch {
		case s == nil:
			k.words()
		case s.Empty():
			k.words("", "")
		default:
			k.words(s.String())
		}
	}
	return &podTest{string(k), namespaces, more, selector}
}

// selectorOf reads a selector that the API server has validated.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	if selector, err := metav1.LabelSelectorAsSelector(s); err == nil {
		return selector
	}
	return labels.Nothing()
}

func (t *podTest) matches(view *live.View, namespace string, podLabels labels.Set) bool {
	if !slices.Contains(t.namespaces, namespace) {
		if t.namespaceSelector == nil {
			return false
		}
		var namespaceLabels labels.Set
		if ns := view.Namespaces.Get(live.Key{Name: namespace}); ns != nil {
			namespaceLabels = ns.Labels
		}
		if !t.namespaceSelector.Matches(namespaceLabels) {
			return false
		}
	}
	return t.selector.Matches(podLabels)
}

// anchors returns the requirements that a pod meets only by having one of a few labels.
func (t *podTest) anchors() []labels.Requirement {
	all, _ := t.selector.Requirements()
	return slices.DeleteFunc(slices.Clone(all), func(r labels.Requirement) bool {
		return r.Operator() != selection.In && r.Operator() != selection.Equals
	})
}

// group is the pods that no selector tells apart.
type group struct {
	id        live.LabelSetID
	namespace string
	labels    labels.Set
	// lastStep is the number of its latest step, counted from 1, for counters that are yet to be made.
	lastStep int32
	counters []*counter
}

// step is a pod's arrival on a node, or its departure, in the model.
type step struct {
	*kind
	node *node
	// earlier is the number of its group's step before it.
	earlier     int32
	delta       int8
	terminating bool
}

// counter counts the pods that pass all of its tests.
type counter struct {
	counts
	tests []*podTest
	// terminating says that pods count until they are gone.
	terminating bool
	// layout, if set, limits the count to its nodes.
	layout *layout
}

func (c *counter) selects(view *live.View, namespace string, podLabels labels.Set) bool {
	return !slices.ContainsFunc(c.tests, func(t *podTest) bool { return !t.matches(view, namespace, podLabels) })
}

func (c *counter) count(s step) {
	if (c.terminating || !s.terminating) && (c.layout == nil || c.layout.includes(s.node)) {
		c.add(s.node, int(s.delta))
	}
}

// census knows where the pods are, by their labels, and keeps counters up to date.
type census struct {
	view       *live.View
	nodes      map[string]*node
	byLabelSet map[live.LabelSetID]*group
	groups     []*group
	// byLabel indexes the groups by each label that a selector has asked for, and its value.
	byLabel  map[string]map[string][]*group
	counters map[string]*counter
	// steps are all that the model has taken.
	steps []step
}

func newCensus(view *live.View, nodes map[string]*node) *census {
	return &census{view: view, nodes: nodes, byLabelSet: map[live.LabelSetID]*group{}, byLabel: map[string]map[string][]*group{}, counters: map[string]*counter{}}
}

// house counts a pod that the view has put on a node (1) or taken off it (-1).
func (c *census) house(pod *live.Pod, n *node, delta int) {
	if len(c.counters) == 0 {
		return
	}
	for _, counter := range c.groupOf(pod).counters {
		counter.count(step{node: n, delta: int8(delta), terminating: pod.Terminating()})
	}
}

func (c *census) note(s step) {
	s.earlier = s.group.lastStep
	// A plan takes tens of thousands, and append alone would copy them five times over.
	if len(c.steps) == cap(c.steps) {
		c.steps = slices.Grow(c.steps, len(c.steps))
	}
	c.steps = append(c.steps, s)
	s.group.lastStep = int32(len(c.steps))
}

// rewind takes back all but some first steps.
func (c *census) rewind(keep int) {
	for _, s := range slices.Backward(c.steps[keep:]) {
		s.group.lastStep, s.delta = s.earlier, -s.delta
		s.take()
	}
	c.steps = c.steps[:keep]
}

func (c *census) groupOf(pod *live.Pod) *group {
	k := pod.LabelSetID()
	if g := c.byLabelSet[k]; g != nil {
		return g
	}
	g := &group{id: k, namespace: pod.Namespace, labels: pod.Labels}
	c.byLabelSet[k], c.groups = g, append(c.groups, g)
	for label, index := range c.byLabel {
		g.file(label, index)
	}
	for _, counter := range c.counters {
		if counter.selects(c.view, g.namespace, g.labels) {
			g.counters = append(g.counters, counter)
		}
	}
	return g
}

func (g *group) file(label string, index map[string][]*group) {
	if value, ok := g.labels[label]; ok {
		index[value] = append(index[value], g)
	}
}

// catchUp has a new counter count a group's pods, where the view has them and as the model has moved them.
func (c *census) catchUp(counter *counter, g *group) {
	for _, pod := range c.view.PodsWithLabelSet(g.id) {
		if n := c.nodes[pod.Node]; n != nil {
			counter.count(step{node: n, delta: 1, terminating: pod.Terminating()})
		}
	}
	// Arrivals go first, as no count may fall below zero.
	for _, delta := range [...]int8{1, -1} {
		for i := g.lastStep; i > 0; i = c.steps[i-1].earlier {
			if s := c.steps[i-1]; s.delta == delta {
				counter.count(s)
			}
		}
	}
}

// counter returns the running counter that is like want, which has counted nothing yet.
func (c *census) counter(want counter) *counter {
	var k key
	k.words(want.label)
	switch {
	case want.layout != nil:
		k.numbers(int64(want.layout.id))
	case want.terminating:
		k.numbers(-1)
	default:
		k.numbers(-2)
	}
	for _, test := range want.tests {
		k.words(test.name)
	}
	return intern(c.counters, &k, func() *counter {
		// From the first counter on, every pod in the view has a group.
		if len(c.counters) == 0 {
			for pods := range c.view.PodsByLabelSet() {
				c.groupOf(pods[0])
			}
		}
		for _, g := range c.candidates(want.tests[0]) {
			if want.selects(c.view, g.namespace, g.labels) {
				g.counters = append(g.counters, &want)
				c.catchUp(&want, g)
			}
		}
		return &want
	})
}

// candidates returns groups among which are all that pass a test.
func (c *census) candidates(test *podTest) []*group {
	if _, selects := test.selector.Requirements(); !selects {
		return nil
	}
	fewest := c.groups
	for _, r := range test.anchors() {
		index := c.byLabel[r.Key()]
		if index == nil {
			index = map[string][]*group{}
			for _, g := range c.groups {
				g.file(r.Key(), index)
			}
			c.byLabel[r.Key()] = index
		}
		var found []*group
		for value := range r.Values() {
			found = append(found, index[value]...)
		}
		if len(found) < len(fewest) {
			fewest = found
		}
	}
	return fewest
}
