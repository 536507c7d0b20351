package live

import "slices"

// Revision counts the changes of a view's Nodes and bound pods.
type Revision int

// maxJournal bounds the changes that a view remembers. Whoever is further behind reads it all again.
const maxJournal = 1 << 14

// journal names the node of each recent change.
type journal struct {
	// first is the revision before the change nodes[0].
	first Revision
	nodes []string
}

func (j *journal) note(node string) {
	if len(j.nodes) == maxJournal {
		j.first, j.nodes = j.first+maxJournal/2, slices.Delete(j.nodes, 0, maxJournal/2)
	}
	if node != "" {
		j.nodes = append(j.nodes, node)
	}
}

// forget notes a change that may bear on every node.
func (j *journal) forget() {
	j.first, j.nodes = j.first+Revision(len(j.nodes))+1, j.nodes[:0]
}

// Revision returns the view's.
func (v *View) Revision() Revision { return v.journal.first + Revision(len(v.journal.nodes)) }

// ChangedSince names, with repeats, the nodes whose Node or pods have changed since a revision. It
// returns false if that is too long ago, or if a Namespace has changed.
func (v *View) ChangedSince(r Revision) (nodes []string, known bool) {
	if r < v.journal.first {
		return nil, false
	}
	return v.journal.nodes[r-v.journal.first:], true
}
