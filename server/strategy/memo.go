package strategy

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/declare"
)

// Memo remembers which Nodes an earlier decision found to be as declared, which is most of them. It
// changes no answer: Nodes and clusters are replaced, never changed, so the same pointers mean the
// same content. The zero value is ready for use.
type Memo struct {
	cluster   *cked.Cluster
	converged map[*corev1.Node]declare.Subject
}

// renew forgets all once the cluster has changed, or half of the Nodes that it holds are outdated.
func (m *Memo) renew(cluster *cked.Cluster, nodes int) {
	if m.cluster != cluster || len(m.converged) > 2*nodes {
		m.cluster, m.converged = cluster, map[*corev1.Node]declare.Subject{}
	}
}

func (m *Memo) hasConverged(node *corev1.Node, s declare.Subject) bool {
	was, ok := m.converged[node]
	return ok && was.Listed == s.Listed && was.Leaving == s.Leaving && was.Keep == s.Keep &&
		(m.cluster.Provider == nil || reflect.DeepEqual(was.Provided, s.Provided))
}
