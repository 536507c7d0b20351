package round

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/marks"
)

// OtherOwner returns the other state that has marked a Node, or nil. The Node may be nil.
func (r *Round) OtherOwner(node *corev1.Node) *marks.Owner { return marks.OtherOwner(node, r.State.ID) }

// Stamp returns the owner that an entry's marks name.
func (r *Round) Stamp(e *cked.Entry) marks.Owner {
	return marks.NewOwner(r.State.ID, e, r.State.Leader)
}
