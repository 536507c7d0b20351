package capacity

import corev1 "k8s.io/api/core/v1"

// shape is what the scheduler would make of the replicas of one workload, volumes aside.
type shape struct {
	demand *demand
	// repelledBy are other pods' anti-affinity terms, among the repellersKnown that there were.
	repelledBy     []*repeller
	repellersKnown int
	// avoids and seeks count the pods that its own anti-affinity and affinity terms select.
	avoids, seeks []*counter
	spreads       []spread
	// mayNameNode says that its node selector or affinity could be one that asks for a single node.
	mayNameNode bool
}

// topological reports whether other pods bear on where it may go.
func (s *shape) topological() bool {
	return len(s.repelledBy)+len(s.avoids)+len(s.seeks)+len(s.spreads) > 0
}

func (m *Model) shapeOf(of *tenant) *shape {
	if of.shape == nil {
		of.shape = m.newShape(of)
	}
	s := of.shape
	if known := len(m.topology.repellers); s.repellersKnown != known {
		s.repelledBy, s.repellersKnown = m.topology.against(of.pod), known
	}
	return s
}

func (m *Model) newShape(of *tenant) *shape {
	t, pod := &m.topology, of.pod
	_, named := pod.NodeSelector[corev1.LabelHostname]
	s := &shape{demand: m.demands.of(pod.Spec, of.os, nil, nil), mayNameNode: named || requiredNodes(pod.Spec) != nil}
	s.spreads = t.spreadsOf(pod, s.demand)
	for _, r := range of.repellers {
		s.avoids = append(s.avoids, t.census.counter(counter{counts: counts{partition: r.partition}, tests: []*podTest{r.test}, terminating: true}))
	}
	if pod.Affinity != nil && pod.Affinity.PodAffinity != nil {
		terms := pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		// The scheduler looks for pods that meet all of the terms at once.
		tests := make([]*podTest, len(terms))
		for i := range terms {
			tests[i] = testOfTerm(pod.Namespace, &terms[i])
		}
		for i := range terms {
			s.seeks = append(s.seeks, t.census.counter(counter{counts: counts{partition: t.partition(terms[i].TopologyKey)}, tests: tests}))
		}
	}
	return s
}

// demandOf adds to a shape's demand the volumes that a pod's replacement would inherit.
func (m *Model) demandOf(t *tenant, s *shape) *demand {
	if !t.hasClaims {
		return s.demand
	}
	return m.demands.withVolumes(m.view, t.pod, s.demand.os)
}
