package capacity

import (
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
	attaches  []attachNeed
	// os is empty if any will do, and otherOS explains a node that runs another.
	os      corev1.OSName
	otherOS *reason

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
	if why := d.mismatch(n); why != nil {
		return why
	}
	return d.shortage(n)
}

// mismatch returns why a node could not take the pod even if it were empty, or nil.
func (d *demand) mismatch(n *node) *reason {
	if !d.selector.passes(n) {
		return unselected
	}
	if d.os != n.os && d.os != "" && n.os != "" {
		return d.otherOS
	}
	for _, volume := range d.volumes {
		if !volume.passes(n) {
			return outOfReach
		}
	}
	if len(n.taints) > 0 {
		return d.tolerance.refusal(n.taints)
	}
	return nil
}

// shortage returns what a node has too little of, or nil.
func (d *demand) shortage(n *node) *reason {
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
	for i := range d.attaches {
		if need := &d.attaches[i]; !n.attached.admits(need) {
			return need.full
		}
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
			if found := m.askOn(d); !found {
				break
			}
		}
		n := m.nodes[d.open[i].index]
		why := d.answerOf(n)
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

// askOn asks further nodes, until one does not refuse a demand for good.
func (m *Model) askOn(d *demand) (found bool) {
	for _, i := range m.order[d.asked:] {
		d.asked++
		n := m.nodes[i]
		why := d.answerOf(n)
		if why == nil || n.unsettled {
			d.open = append(d.open, opening{index: i})
			return true
		}
		d.refused.add(why, 1)
	}
	return false
}

// answerOf returns why a node would not take the pod, or nil.
func (d *demand) answerOf(n *node) *reason {
	if n.closed != nil {
		return n.closed
	}
	return d.refusal(n)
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
