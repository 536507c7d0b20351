package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
)

// Cache spares a round the reading of Nodes that are as the last one found them. It changes no
// answer: a Node is replaced, never changed. The zero value is ready for use.
type Cache struct {
	state        cked.StateID
	managed, all []nodeFacts
	capacity     capacity.Cache
}

// nodeFacts is what the census reads of one version of a Node.
type nodeFacts struct {
	node                                 *corev1.Node
	virtual, ready, takesPods, otherTool bool
}

// factsOf brings some facts in step with a list of Nodes.
func (c *Cache) factsOf(facts *[]nodeFacts, nodes []*corev1.Node, state cked.StateID) []nodeFacts {
	if c.state != state {
		c.state, c.managed, c.all = state, nil, nil
	}
	if len(*facts) != len(nodes) {
		*facts = make([]nodeFacts, len(nodes))
	}
	for i, node := range nodes {
		if f := &(*facts)[i]; f.node != node {
			*f = nodeFacts{node, roster.Virtual(node), live.Ready(node), takesPods(node), marks.OtherTool(node, state) != ""}
		}
	}
	return *facts
}
