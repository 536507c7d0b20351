package capacity

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

// shape is what the scheduler would make of the replicas of one workload, volumes aside.
type shape struct {
	demand *demand
	// repelledBy are other pods' anti-affinity terms.
	repelledBy []*repeller
	// avoids and seeks count the pods that its own anti-affinity and affinity terms select.
	avoids, seeks []*counter
	spreads       []spread
}

// topological reports whether other pods bear on where it may go.
func (s *shape) topological() bool {
	return len(s.repelledBy)+len(s.avoids)+len(s.seeks)+len(s.spreads) > 0
}

type shapeKey struct {
	live.LabelSetID
	spec *live.Spec
	os   corev1.OSName
}

func (m *Model) shapeOf(pod *live.Pod) *shape {
	k := shapeKey{pod.LabelSetID(), pod.Spec, m.osOf(pod)}
	if s := m.shapes[k]; s != nil {
		return s
	}
	t := &m.topology
	s := &shape{demand: m.demands.of(pod.Spec, k.os, nil, nil), repelledBy: t.against(pod)}
	s.spreads = t.spreadsOf(pod, s.demand)
	for _, r := range t.repellersOf(pod) {
		s.avoids = append(s.avoids, t.counter(counter{counts: counts{partition: r.partition}, tests: []*podTest{r.test}, terminating: true}))
	}
	if pod.Affinity != nil && pod.Affinity.PodAffinity != nil {
		terms := pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		// The scheduler looks for pods that meet all of the terms at once.
		tests := make([]*podTest, len(terms))
		for i := range terms {
			tests[i] = testOfTerm(pod.Namespace, &terms[i])
		}
		for i := range terms {
			s.seeks = append(s.seeks, t.counter(counter{counts: counts{partition: t.partition(terms[i].TopologyKey)}, tests: tests}))
		}
	}
	m.shapes[k] = s
	return s
}

// demandOf adds to a shape's demand the volumes that a pod's replacement would inherit.
func (m *Model) demandOf(pod *live.Pod, s *shape) *demand {
	if len(pod.Claims) == 0 {
		return s.demand
	}
	return m.demands.withVolumes(m.view, pod, s.demand.os)
}

// osOf returns the operating system that a pod needs. One that names none has images for its node's.
// The scheduler looks at neither, but the pod would never start on another.
func (m *Model) osOf(pod *live.Pod) corev1.OSName {
	if home := m.byName[pod.Node]; home != nil && pod.OS == "" {
		return home.os
	}
	return pod.OS
}
