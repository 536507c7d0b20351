package capacity

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/cked/cked/internal/model/live"
)

// layout is the nodes and domains that count for a spread constraint.
type layout struct {
	*partition
	id int
	// needs are the partitions of all of the pod's constraints: a node must be in each.
	needs []*partition
	// selector and tolerance are nil where the constraint's policy is Ignore.
	selector  *nodeTest
	tolerance *tolerance

	// members counts each domain's nodes, and schedulable those of them that are not cordoned.
	members, schedulable []int32
	domains              int
	// shut holds the domains that have only cordoned nodes.
	shut map[domain]bool
}

func (l *layout) includes(n *node) bool {
	for _, p := range l.needs {
		if p.domainOf[n.index] == nowhere {
			return false
		}
	}
	return !n.gone && l.selector.passes(n) && (l.tolerance == nil || l.tolerance.refusal(n.taints) == nil)
}

// add counts a node in (1) or out (-1), if it belongs.
func (l *layout) add(n *node, delta int32) {
	if !l.includes(n) {
		return
	}
	d := l.domainOf[n.index]
	if l.members[d] > 0 {
		l.domains--
	}
	l.members[d] += delta
	if l.members[d] > 0 {
		l.domains++
	}
	if !n.cordoned {
		l.schedulable[d] += delta
	}
	if l.members[d] > 0 && l.schedulable[d] == 0 {
		l.shut[d] = true
	} else {
		delete(l.shut, d)
	}
}

func (t *topology) layout(want layout) *layout {
	var k key
	k.words(want.label)
	for _, p := range want.needs {
		k.words(p.label)
	}
	k.words()
	k.numbers(want.selector.number())
	if want.tolerance != nil {
		k.numbers(int64(want.tolerance.id))
	}
	return intern(t.layouts, &k, func() *layout {
		l := &want
		l.id, l.members, l.schedulable, l.shut = len(t.layouts), make([]int32, l.size), make([]int32, l.size), map[domain]bool{}
		for _, n := range t.nodes {
			l.add(n, 1)
		}
		return l
	})
}

// spread is a DoNotSchedule topology spread constraint.
type spread struct {
	*counter
	// slack is how many pods more than the emptiest a domain may have before this one comes.
	slack      int
	minDomains int
	// honorsTaints is nodeTaintsPolicy: Honor, and heedsCordon that a drained node then ceases to count.
	honorsTaints, heedsCordon bool
}

func (t *topology) spreadsOf(pod *live.Pod, d *demand) []spread {
	var needs []*partition
	for i := range pod.Spread {
		needs = append(needs, t.partition(pod.Spread[i].TopologyKey))
	}
	spreads := make([]spread, len(pod.Spread))
	for i := range pod.Spread {
		c, s := &pod.Spread[i], &spreads[i]
		want := layout{partition: needs[i], needs: needs}
		if c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor {
			want.selector = d.selector
		}
		if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
			want.tolerance, s.honorsTaints = d.tolerance, true
			s.heedsCordon = !d.tolerance.tolerates(&cordonTaint) || !d.tolerance.tolerates(&retiringTaint)
		}
		selector := spreadSelector(c, pod.Labels)
		s.slack = int(c.MaxSkew)
		if selector.Matches(labels.Set(pod.Labels)) {
			s.slack--
		}
		if selector.Empty() {
			// The scheduler counts no pods for an empty selector.
			selector = labels.Nothing()
		}
		if c.MinDomains != nil {
			s.minDomains = int(*c.MinDomains)
		}
		test := newPodTest([]string{pod.Namespace}, nil, selector)
		s.counter = t.census.counter(counter{counts: counts{partition: needs[i]}, tests: []*podTest{test}, layout: t.layout(want)})
	}
	return spreads
}

func spreadSelector(c *corev1.TopologySpreadConstraint, podLabels map[string]string) labels.Selector {
	selector := selectorOf(c.LabelSelector)
	for _, name := range c.MatchLabelKeys {
		if value, ok := podLabels[name]; ok {
			// The label is a stored pod's, so it is valid.
			if r, err := labels.NewRequirement(name, selection.Equals, []string{value}); err == nil {
				selector = selector.Add(*r)
			}
		}
	}
	return selector
}

// limit returns the most pods that a domain may have before this one comes.
func (s *spread) limit() int {
	if s.layout.domains < s.minDomains {
		return s.slack
	}
	return s.fewest(s.layout.domains) + s.slack
}

// breach says why the constraint rules nodes out.
func (s *spread) breach() *reason {
	what := "break its spread by " + s.label
	switch {
	case s.layout.domains < s.minDomains:
		return would(stageSpread, what, "add a node with another value of "+s.label+", or lower minDomains")
	case !s.heldByCordon():
		return would(stageSpread, what, "add a node where there are the fewest of these pods, or raise maxSkew")
	}
	remedy := "set nodeTaintsPolicy: Honor on the constraint"
	switch {
	case s.honorsTaints:
		remedy = "stop the pod tolerating its taints"
	case s.layout.domains-len(s.layout.shut) < s.minDomains:
		remedy = "lower minDomains and " + remedy
	}
	return would(stageSpread, what, "a cordoned node still counts as a domain, so "+remedy)
}

// heldByCordon reports whether an emptiest domain has only cordoned nodes, so that it can never fill.
func (s *spread) heldByCordon() bool {
	fewest := s.fewest(s.layout.domains)
	for d := range s.layout.shut {
		if s.in(d) == fewest {
			return true
		}
	}
	return false
}
