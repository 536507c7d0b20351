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
	namespace string
	labels    labels.Set
	// residents are its pods in the view, and steps its arrivals and departures since, for counters
	// that are yet to be made.
	residents []*live.Pod
	steps     []step
	counters  []*counter
}

type step struct {
	node        *node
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
}

func newCensus(view *live.View, nodes map[string]*node) *census {
	c := &census{view: view, nodes: nodes, byLabelSet: map[live.LabelSetID]*group{}, byLabel: map[string]map[string][]*group{}, counters: map[string]*counter{}}
	for pods := range view.PodsByLabelSet() {
		c.groupOf(pods[0]).residents = pods
	}
	return c
}

func (c *census) move(pod *live.Pod, n *node, delta int) {
	g, s := c.groupOf(pod), step{n, int8(delta), pod.Terminating()}
	g.steps = append(g.steps, s)
	for _, counter := range g.counters {
		counter.count(s)
	}
}

func (c *census) groupOf(pod *live.Pod) *group {
	k := pod.LabelSetID()
	if g := c.byLabelSet[k]; g != nil {
		return g
	}
	g := &group{namespace: pod.Namespace, labels: pod.Labels}
	c.byLabelSet[k], c.groups = g, append(c.groups, g)
	for label, index := range c.byLabel {
		g.file(label, index)
	}
	for _, counter := range c.counters {
		c.subscribe(counter, g)
	}
	return g
}

func (g *group) file(label string, index map[string][]*group) {
	if value, ok := g.labels[label]; ok {
		index[value] = append(index[value], g)
	}
}

func (c *census) subscribe(counter *counter, g *group) {
	if !counter.selects(c.view, g.namespace, g.labels) {
		return
	}
	g.counters = append(g.counters, counter)
	for _, pod := range g.residents {
		if n := c.nodes[pod.Node]; n != nil {
			counter.count(step{n, 1, pod.Terminating()})
		}
	}
	for _, s := range g.steps {
		counter.count(s)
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
		for _, g := range c.candidates(want.tests[0]) {
			c.subscribe(&want, g)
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
