package capacity

// partition divides the nodes into domains by the value of one label.
type partition struct {
	label string
	// domainOf has a row for each node.
	domainOf []domain
	size     int

	unlabelled, crowded, repelled, lonely *reason
}

type domain int32

// nowhere is the domain of a node that lacks the label.
const nowhere domain = -1

func newPartition(label string, nodes []*node) *partition {
	const relax = ", or make the rule a preference"
	p := &partition{
		label: label, domainOf: make([]domain, len(nodes)),
		unlabelled: lack(stageTopology, "the label "+label, "label a node, or add one"),
		crowded:    would(stageTopology, "break its anti-affinity by "+label, "add a node with another value of "+label+relax),
		repelled:   would(stageTopology, "break another pod's anti-affinity by "+label, "add a node with another value of "+label+relax),
		lonely:     lack(stageTopology, "the pods that its affinity by "+label+" asks for", "make room beside those pods"+relax),
	}
	domains := map[string]domain{}
	for _, n := range nodes {
		value, labelled := n.object.Labels[label]
		d, known := domains[value]
		switch {
		case !labelled:
			d = nowhere
		case !known:
			d = domain(len(domains))
			domains[value] = d
		}
		p.domainOf[n.index] = d
	}
	p.size = len(domains)
	return p
}

// counts is a number of pods in each domain of a partition.
type counts struct {
	*partition
	// A table by hostname for each of thousands of small workloads would be too large, and a map is
	// too slow for the large ones, so sparse turns into dense as it fills. Until then, taken has a bit for each
	// domain with a pod, and sparse holds only how many more some have.
	taken  []uint64
	sparse map[domain]int32
	dense  []int32

	// occupied is how many domains have a pod, and levels[i] how many have exactly i+1.
	occupied int
	levels   []int32
	// floor is at most the first i at which levels is not 0.
	floor int
}

// denseShare is the inverse of the share of domains that a sparse count may fill.
const denseShare = 32

// in returns the number of pods in a domain.
func (c *counts) in(d domain) int {
	switch {
	case d == nowhere:
		return 0
	case c.dense != nil:
		return int(c.dense[d])
	case c.taken == nil || c.taken[d/64]&(1<<(d%64)) == 0:
		return 0
	}
	return 1 + int(c.sparse[d])
}

// add counts one pod more, or one fewer, on a node.
func (c *counts) add(n *node, delta int) {
	d := c.domainOf[n.index]
	if d == nowhere {
		return
	}
	before := c.in(d)
	after := before + delta
	c.set(d, int32(after))
	if before > 0 {
		c.levels[before-1]--
		c.occupied--
	}
	if after > len(c.levels) {
		c.levels = append(c.levels, 0)
	}
	if after > 0 {
		c.levels[after-1]++
		c.occupied++
		c.floor = min(c.floor, after-1)
	}
}

func (c *counts) set(d domain, pods int32) {
	if c.dense == nil && len(c.sparse) >= c.size/denseShare {
		dense := make([]int32, c.size)
		for d := range dense {
			dense[d] = int32(c.in(domain(d)))
		}
		c.taken, c.sparse, c.dense = nil, nil, dense
	}
	if c.dense != nil {
		c.dense[d] = pods
		return
	}
	if c.taken == nil {
		c.taken, c.sparse = make([]uint64, c.size/64+1), map[domain]int32{}
	}
	c.taken[d/64] &^= 1 << (d % 64)
	if pods > 0 {
		c.taken[d/64] |= 1 << (d % 64)
	}
	if pods > 1 {
		c.sparse[d] = pods - 1
	} else {
		delete(c.sparse, d)
	}
}

// fewest returns the lowest count among a number of domains that include every occupied one.
func (c *counts) fewest(domains int) int {
	if c.occupied < domains || c.occupied == 0 {
		return 0
	}
	for c.levels[c.floor] == 0 {
		c.floor++
	}
	return c.floor + 1
}
