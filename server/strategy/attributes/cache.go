package attributes

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/server/strategy/round"
)

// Cache spares a round the Nodes that are as the last one found them, which is most of them. The
// zero value is ready for use. It must be dropped when the settings change.
type Cache struct {
	// converged holds the Nodes that were as declared, and idle those that needed nothing at all.
	converged map[*corev1.Node]declare.Subject
	idle      map[*corev1.Node]bool
	// idleAt has those of idle that were last seen at each place among all Nodes, which is quicker to ask.
	idleAt    []*corev1.Node
	idleUnder circumstances
	provided  map[string]cked.Attributes
}

// circumstances are all that bears on a Node which has no entry, but for the provider's reply.
type circumstances struct {
	roster                    *roster.Roster
	declared, halted, sabakan bool
}

func (c *Cache) renew(r *round.Round) {
	st, nodes := r.State, r.View.Nodes.Len()
	if c.converged == nil || len(c.converged) > 2*nodes {
		c.converged = map[*corev1.Node]declare.Subject{}
	}
	now := circumstances{r.Roster, st.Declared, st.Halt() != nil, st.Sabakan.WritesCluster}
	sameReply := reflect.ValueOf(c.provided).Pointer() == reflect.ValueOf(st.Provided).Pointer()
	if c.idleUnder != now || !sameReply || len(c.idle) > 2*nodes {
		c.idle, c.idleUnder, c.provided = map[*corev1.Node]bool{}, now, st.Provided
		c.idleAt = nil
	}
	if len(c.idleAt) != nodes {
		c.idleAt = make([]*corev1.Node, nodes)
	}
}

func (c *Cache) isIdle(place int, node *corev1.Node) bool {
	if c.idleAt[place] != node && c.idle[node] {
		c.idleAt[place] = node
	}
	return c.idleAt[place] == node
}

func (c *Cache) hasConverged(node *corev1.Node, s declare.Subject, cluster *cked.Cluster) bool {
	was, ok := c.converged[node]
	return ok && was.Listed == s.Listed && was.Leaving == s.Leaving && was.Keep == s.Keep &&
		(cluster.Provider == nil || reflect.DeepEqual(was.Provided, s.Provided))
}

// noteIdle notes that a Node needs no attributes. Unless an entry has to do with it, it then needs nothing.
func (a *Reconciler) noteIdle(node *corev1.Node) {
	if _, marked := node.Annotations[marks.AddedAnnotation]; !marked && marks.EvacuationOf(node) == nil && !a.r.HasEntry(node) {
		a.cache.idle[node] = true
	}
}
