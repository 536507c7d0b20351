package capacity

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/cked/cked/internal/model/live"
)

// demands shares demands and their parts by content: there are far fewer of them than workloads.
type demands struct {
	nodes      int
	all        map[string]*demand
	tests      map[string]*nodeTest
	tolerances map[string]*tolerance
	// attachFull explains, by driver, a node that is at its limit.
	attachFull map[string]*reason
	key        key
}

func newDemands(nodes int) demands {
	return demands{
		nodes: nodes, all: map[string]*demand{}, tests: map[string]*nodeTest{}, tolerances: map[string]*tolerance{},
		attachFull: map[string]*reason{},
	}
}

// of returns the demand of a pod, given those of its volumes that only some nodes reach or can attach.
func (ds *demands) of(spec *live.Spec, os corev1.OSName, volumes []*nodeTest, attaches []attachNeed) *demand {
	selector, tolerance, r := ds.test(spec.NodeSelector, requiredNodes(spec)), ds.tolerance(spec.Tolerations), spec.Requests
	var others []corev1.ResourceName
	if len(r.Other) > 0 {
		others = slices.Sorted(maps.Keys(r.Other))
	}

	k := ds.key.reset()
	k.numbers(r.MilliCPU, r.Memory, r.EphemeralStorage, int64(tolerance.id), selector.number(), int64(len(volumes)), int64(len(others)))
	k.words(string(os))
	k.numbers(int64(len(attaches)))
	for _, need := range attaches {
		k.words(need.driver)
		k.words(need.handles...)
	}
	for _, volume := range volumes {
		k.numbers(volume.number())
	}
	for _, name := range others {
		k.words(string(name))
		k.numbers(r.Other[name])
	}
	for _, port := range spec.HostPorts {
		k.words(port.HostIP, string(port.Protocol))
		k.numbers(int64(port.HostPort))
	}
	return intern(ds.all, k, func() *demand {
		d := &demand{requests: r, selector: selector, volumes: volumes, tolerance: tolerance, attaches: attaches, os: os}
		if os != "" {
			d.otherOS = lackOS(string(os))
		}
		for _, name := range others {
			d.others = append(d.others, resourceNeed{name, lackResource(string(name))})
		}
		for _, port := range spec.HostPorts {
			what := fmt.Sprintf("host port %d/%s in use", port.HostPort, protocolOf(port))
			d.ports = append(d.ports, portNeed{port, have(stagePort, what, "add a node, or run fewer pods on that port")})
		}
		return d
	})
}

func requiredNodes(spec *live.Spec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// withVolumes returns the demand of a pod's replacement, volumes included.
func (ds *demands) withVolumes(view *live.View, pod *live.Pod, os corev1.OSName) *demand {
	var tests []*nodeTest
	for _, v := range inheritedVolumes(view, pod) {
		if v.Affinity != nil {
			tests = append(tests, ds.test(nil, v.Affinity))
		}
	}
	return ds.of(pod.Spec, os, tests, ds.attachNeeds(view, pod))
}

// inheritedVolumes leaves out those of ephemeral claims, which are made anew.
func inheritedVolumes(view *live.View, pod *live.Pod) []*live.Volume {
	return slices.DeleteFunc(view.VolumesOf(pod), func(v *live.Volume) bool {
		claim := view.Claims.Get(v.Claim)
		return claim != nil && claim.Ephemeral
	})
}

func (t *nodeTest) number() int64 {
	if t == nil {
		return -1
	}
	return int64(t.id)
}

func (ds *demands) test(labels map[string]string, required *corev1.NodeSelector) *nodeTest {
	if len(labels) == 0 && required == nil {
		return nil
	}
	k := ds.key.reset()
	k.labels(labels)
	k.nodeSelector(required)
	return intern(ds.tests, k, func() *nodeTest {
		affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
		return &nodeTest{len(ds.tests), nodeaffinity.NewRequiredNodeAffinity(labels, affinity), make([]verdict, ds.nodes)}
	})
}

func (ds *demands) tolerance(tolerations []corev1.Toleration) *tolerance {
	k := ds.key.reset()
	for i := range tolerations {
		t := &tolerations[i]
		k.words(t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	return intern(ds.tolerances, k, func() *tolerance {
		return &tolerance{len(ds.tolerances), tolerations, map[taintName]*reason{}}
	})
}
