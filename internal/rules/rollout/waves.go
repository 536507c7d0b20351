package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// size is how many nodes have gone once a wave is over.
type size struct {
	n       int
	percent bool
}

func (s size) String() string {
	if s.percent {
		return strconv.Itoa(s.n) + "%"
	}
	return strconv.Itoa(s.n)
}

// of rounds a percentage up, so that no wave is empty.
func (s size) of(total int) int {
	if s.percent {
		return (s.n*total + 99) / 100
	}
	return min(s.n, total)
}

// Waves are the cumulative sizes of a rollout's waves. They are the value of a flag.
type Waves []size

// DefaultWaves are one canary, a tenth of the nodes, and the rest.
func DefaultWaves() Waves { return Waves{{1, false}, {10, true}, {100, true}} }

const wavesExample = "each wave is a total of nodes so far, as a number or a percentage, such as 1,10%,100%"

// Type names the value in help.
func (*Waves) Type() string { return "sizes" }

func (w *Waves) String() string {
	words := make([]string, len(*w))
	for i, s := range *w {
		words[i] = s.String()
	}
	return strings.Join(words, ",")
}

// Set parses sizes such as "1,10%,100%". Whether a number exceeds a percentage is left to Layout.Plan.
func (w *Waves) Set(text string) error {
	var sizes Waves
	for word := range strings.SplitSeq(text, ",") {
		digits, percent := strings.CutSuffix(strings.TrimSpace(word), "%")
		n, err := strconv.Atoi(strings.TrimSpace(digits))
		if err != nil || n < 1 || percent && n > 100 {
			return fmt.Errorf("%.20q is not the size of a wave; %s", word, wavesExample)
		}
		next := size{n, percent}
		for _, earlier := range sizes {
			if earlier.percent == percent && earlier.n >= n || earlier == (size{100, true}) {
				return fmt.Errorf("the waves do not grow from %s to %s; %s", earlier, next, wavesExample)
			}
		}
		sizes = append(sizes, next)
	}
	*w = sizes
	return nil
}

// ControlPlaneOrder says when control-plane nodes go. It is the value of a flag. If it is empty they
// come after the other nodes of their zone, and get no wave of their own.
type ControlPlaneOrder string

// The orders.
const (
	ControlPlaneFirst ControlPlaneOrder = "first"
	ControlPlaneLast  ControlPlaneOrder = "last"
)

// Type names the value in help.
func (*ControlPlaneOrder) Type() string { return "first|last" }

func (o *ControlPlaneOrder) String() string { return string(*o) }

// Set parses an order.
func (o *ControlPlaneOrder) Set(text string) error {
	order := ControlPlaneOrder(strings.ToLower(strings.TrimSpace(text)))
	if order != ControlPlaneFirst && order != ControlPlaneLast {
		return errors.New("use first or last")
	}
	*o = order
	return nil
}

// Layout says how nodes are divided into waves.
type Layout struct {
	Waves        Waves
	ByZone       bool
	ControlPlane ControlPlaneOrder
}

// Plan puts nodes in the order in which they go, and returns how many have gone after each wave. Nodes
// that rank alike keep the order given. Whatever the sizes leave over is one more wave.
func (l Layout) Plan(nodes []*corev1.Node, zoneLabel string) (ordered []*corev1.Node, ends []int, err error) {
	if l.ByZone && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Labels[zoneLabel] != "" }) {
		return nil, nil, fmt.Errorf("none of the nodes has the label %s, which --by-zone reads; label them, or set decommission.zone_label in cluster.yml", zoneLabel)
	}
	for i, s := range l.Waves {
		end := s.of(len(nodes))
		if i > 0 && end < ends[i-1] {
			return nil, nil, fmt.Errorf("the waves do not grow from %s to %s, which for %d nodes is from %d to %d; %s",
				l.Waves[i-1], s, len(nodes), ends[i-1], end, wavesExample)
		}
		ends = append(ends, end)
	}
	ordered = slices.Clone(nodes)
	slices.SortStableFunc(ordered, func(a, b *corev1.Node) int {
		// A node that does not work makes a poor canary.
		return cmp.Or(l.compareGroups(a, b, zoneLabel), trueLast(cked.IsControlPlane(a), cked.IsControlPlane(b)), trueLast(!live.Working(a), !live.Working(b)))
	})
	for i := 1; i < len(ordered); i++ {
		if l.compareGroups(ordered[i-1], ordered[i], zoneLabel) != 0 {
			ends = append(ends, i)
		}
	}
	ends = append(ends, len(nodes))
	slices.Sort(ends)
	return ordered, slices.Compact(ends), nil
}

// compareGroups orders the groups of nodes that never share a wave.
func (l Layout) compareGroups(a, b *corev1.Node, zoneLabel string) (order int) {
	switch l.ControlPlane {
	case ControlPlaneFirst:
		order = trueLast(cked.IsControlPlane(b), cked.IsControlPlane(a))
	case ControlPlaneLast:
		order = trueLast(cked.IsControlPlane(a), cked.IsControlPlane(b))
	}
	if zoneA, zoneB := a.Labels[zoneLabel], b.Labels[zoneLabel]; l.ByZone {
		return cmp.Or(order, trueLast(zoneA == "", zoneB == ""), cmp.Compare(zoneA, zoneB))
	}
	return order
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
