package capacity

import (
	"math"
	"slices"

	"github.com/cked/cked/internal/model/live"
)

// bound is a rule about other pods, as it stands at one instant: a limit on a count in a node's domain.
type bound struct {
	*counts
	least, most int
	// labelled says that the node must be in some domain.
	labelled bool
	// A breach is explained by spread if that is set, else by reason.
	spread *spread
	reason *reason

	// outside and skewed count the nodes that it has refused, for their labels and for their count.
	outside, skewed int
}

type bounds []bound

func (m *Model) appendBounds(all bounds, s *shape, pod *live.Pod, origin *node, others []*live.Pod) bounds {
	for _, c := range s.avoids {
		all = append(all, bound{counts: &c.counts, reason: c.crowded})
	}
	for _, r := range s.repelledBy {
		all = append(all, bound{counts: &r.counts, reason: r.repelled})
	}
	first, alone := m.firstOfItsKind(s, pod, others)
	for _, c := range s.seeks {
		b := bound{counts: &c.counts, least: 1, most: math.MaxInt, labelled: true, reason: c.lonely}
		switch {
		case first && (alone || origin == nil):
			b.least = 0
		case first:
			// Pods may leave one at a time, and those not yet evicted hold this one to their domain.
			b.counts = &counts{partition: c.partition}
			b.add(origin, 1)
		}
		all = append(all, b)
	}
	for i := range s.spreads {
		sp := &s.spreads[i]
		all = append(all, bound{counts: &sp.counts, most: sp.limit(), labelled: true, spread: sp})
	}
	return all
}

// firstOfItsKind reports whether a pod seeks its own kind and none has a node, in which case the
// scheduler lets it go anywhere; and if so, whether it is the only one among those that move.
func (m *Model) firstOfItsKind(s *shape, pod *live.Pod, moving []*live.Pod) (first, alone bool) {
	if len(s.seeks) == 0 || slices.ContainsFunc(s.seeks, func(c *counter) bool { return c.occupied > 0 }) {
		return false, false
	}
	sought := 0
	for _, other := range moving {
		if s.seeks[0].selects(m.view, other.Namespace, other.Labels) {
			sought++
		}
	}
	return s.seeks[0].selects(m.view, pod.Namespace, pod.Labels), sought == 1
}

// allow reports whether the node of an index is within all bounds. The first that refuses it counts it.
func (all bounds) allow(node int32) bool {
	return all.skip([]opening{{node, true}}) == 0
}

// skip returns how many openings at the head of a list met their demand but are out of bounds.
// A pod that fits nowhere costs one pass of this loop over the cluster, so it looks at no node.
func (all bounds) skip(list []opening) int {
next:
	for i, o := range list {
		if !o.met {
			return i
		}
		for j := range all {
			b := &all[j]
			d := b.domainOf[o.index]
			if d == nowhere && b.labelled {
				b.outside++
				continue next
			}
			if pods := b.in(d); pods < b.least || pods > b.most {
				b.skewed++
				continue next
			}
		}
		return i
	}
	return len(list)
}

// blame adds the nodes that the bounds have refused to a tally.
func (all bounds) blame(t *tally) {
	for _, b := range all {
		if b.outside > 0 {
			t.add(b.unlabelled, b.outside)
		}
		switch {
		case b.skewed == 0:
		case b.spread != nil:
			t.add(b.spread.breach(), b.skewed)
		default:
			t.add(b.reason, b.skewed)
		}
	}
}
