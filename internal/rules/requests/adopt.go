package requests

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

// OwnedError is the cause of a Refusal whose Node another state has marked.
type OwnedError struct{ Owner marks.Owner }

func (e OwnedError) Error() string { return "the node was marked by " + e.Owner.String() }

// adopt lets an entry take over the marks that another state has on its Node, if the request says so.
func (r *Request) adopt(by Actor, st *state.State, e *cked.Entry, node *corev1.Node) error {
	switch other := marks.OtherOwner(node, st.ID); {
	case other == nil || other.State == e.Adopts:
	case !r.Adopt:
		return OwnedError{*other}
	default:
		e.Adopts = other.State
		e.Note(by.event(cked.EventAdopted, "from "+other.String()))
	}
	return nil
}

// CancelOthers works out the entries that undo what other states have done to some Nodes. Each of
// them adopts the marks, and is cancelling from the start. Without adopt, all are refused.
func CancelOthers(by Actor, st *state.State, nodes []*corev1.Node, adopt bool) (out Outcome) {
	r, first := Request{Adopt: adopt}, st.NextIndex[cked.Decommissions]
	for i, node := range nodes {
		e := cked.NewEntry(first+int64(i), node, cked.FromRequest, by.event(cked.EventRequested, ""))
		// The attempt is the first owner's. Undoing it settles its surged pods, and runs OnCancel.
		e.Request, e.Attempt = first, &cked.Attempt{Prepared: marks.Tainted(node)}
		out.refuse(e, r.adopt(by, st, e, node))
		Cancel(by, e)
		out.Made = append(out.Made, e)
	}
	out.Entries, out.Changed = out.Made, out.Made
	return out
}
