package capacity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/cked/cked/internal/model/live"
)

// demand is what a pod asks of one node, whatever runs on the others.
//
// Room only shrinks from call to call, so a settled node that has refused a demand always will.
// Each is therefore asked once, however many pods and candidates share the demand.
type demand struct {
	requests  live.Resources
	selector  *nodeTest
	volumes   []*nodeTest
	tolerance *tolerance
	ports     []portNeed
	others    []resourceNeed

	// asked is how many of the model's nodes have been looked at. Each is either open or refused.
	asked   int
	open    []opening
	refused tally
}

type portNeed struct {
	port  corev1.ContainerPort
	taken *reason
}

type resourceNeed struct {
	name    corev1.ResourceName
	lacking *reason
}

// refusal returns why a node could not take the pod even if it stayed, or nil.
func (d *demand) refusal(n *node) *reason {
	if !d.selector.passes(n) {
		return unselected
	}
	for _, volume := range d.volumes {
		if !volume.passes(n) {
			return outOfReach
		}
	}
	if len(n.taints) > 0 {
		if why := d.tolerance.refusal(n.taints); why != nil {
			return why
		}
	}
	for _, need := range d.ports {
		if n.uses(need.port) {
			return need.taken
		}
	}
	for _, need := range d.others {
		if lacks(n.free.Other[need.name], d.requests.Other[need.name]) {
			return need.lacking
		}
	}
	switch {
	case lacks(n.free.MilliCPU, d.requests.MilliCPU):
		return lackCPU
	case lacks(n.free.Memory, d.requests.Memory):
		return lackMemory
	case lacks(n.free.EphemeralStorage, d.requests.EphemeralStorage):
		return lackStorage
	case n.free.Pods < 1:
		return podsFull
	}
	return nil
}

// lacks allows a pod onto a node that is overcommitted in what the pod does not ask for.
func lacks(free, request int64) bool { return request > 0 && request > free }

// opening is a node that has not refused a demand for good.
type opening struct {
	index int32
	// met says that it stayed and met the demand when last asked.
	met bool
}

// first returns the first node that stays, meets the demand and is within bounds. If there is none,
// it counts the nodes by what rules them out.
func (m *Model) first(d *demand, within bounds) (*node, tally) {
	var forNow tally
	for i := 0; ; i++ {
		i += within.skip(d.open[i:])
		if i == len(d.open) {
			if d.asked == len(m.order) {
				break
			}
			d.open = append(d.open, opening{index: m.order[d.asked]})
			d.asked++
		}
		n := m.nodes[d.open[i].index]
		why := n.closed
		if why == nil {
			why = d.refusal(n)
		}
		d.open[i].met = why == nil
		switch {
		case why == nil:
			if within.allow(n.index) {
				return n, nil
			}
		case n.unsettled:
			forNow.add(why, 1)
		default:
			d.refused.add(why, 1)
			d.open = slices.Delete(d.open, i, i+1)
			i--
		}
	}
	for _, s := range d.refused {
		forNow.add(s.reason, s.nodes)
	}
	within.blame(&forNow)
	return nil, forNow
}

// nodeTest remembers which nodes match a node selector. Nil matches all.
type nodeTest struct {
	id       int
	selector nodeaffinity.RequiredNodeAffinity
	verdicts []verdict
}

type verdict uint8

const (
	untested verdict = iota
	passed
	failed
)

func (t *nodeTest) passes(n *node) bool {
	return t == nil || t.verdicts[n.index] == passed || t.verdicts[n.index] == untested && t.run(n)
}

func (t *nodeTest) run(n *node) bool {
	// As in the scheduler, a term that cannot be parsed matches nothing.
	ok, _ := t.selector.Match(n.object)
	t.verdicts[n.index] = failed
	if ok {
		t.verdicts[n.index] = passed
	}
	return ok
}

// tolerance is a list of tolerations.
type tolerance struct {
	id          int
	tolerations []corev1.Toleration
	reasons     map[taintName]*reason
}

type taintName struct{ key, value string }

func (t *tolerance) tolerates(taint *corev1.Taint) bool {
	// The API server admits the operators Gt and Lt only where the scheduler knows them.
	return schedulinghelpers.TolerationsTolerateTaint(klog.Logger{}, t.tolerations, taint, true)
}

// refusal names the first of the taints that is not tolerated, or returns nil.
func (t *tolerance) refusal(taints []corev1.Taint) *reason {
	for i := range taints {
		taint := &taints[i]
		if t.tolerates(taint) {
			continue
		}
		name := taintName{taint.Key, taint.Value}
		if t.reasons[name] == nil {
			text := strings.TrimSuffix(taint.Key+"="+taint.Value, "=")
			t.reasons[name] = have(stageTaint, "the taint "+text, "add a node without that taint, or tolerate it")
		}
		return t.reasons[name]
	}
	return nil
}

// demands shares demands and their parts by content: there are far fewer of them than workloads.
type demands struct {
	nodes      int
	all        map[string]*demand
	tests      map[string]*nodeTest
	tolerances map[string]*tolerance
	key        key
}

func newDemands(nodes int) demands {
	return demands{nodes: nodes, all: map[string]*demand{}, tests: map[string]*nodeTest{}, tolerances: map[string]*tolerance{}}
}

// of returns the demand of a pod that has volumes which only some nodes reach.
func (ds *demands) of(spec *live.Spec, volumes []*nodeTest) *demand {
	var required *corev1.NodeSelector
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		required = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	selector, tolerance, r := ds.test(spec.NodeSelector, required), ds.tolerance(spec.Tolerations), spec.Requests
	var others []corev1.ResourceName
	if len(r.Other) > 0 {
		others = slices.Sorted(maps.Keys(r.Other))
	}

	k := ds.key.reset()
	k.numbers(r.MilliCPU, r.Memory, r.EphemeralStorage, int64(tolerance.id), selector.number(), int64(len(volumes)), int64(len(others)))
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
		d := &demand{requests: r, selector: selector, volumes: volumes, tolerance: tolerance}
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
