package live

import apiv1 "github.com/cked/cked/api/v1"

// NodeRequest is a NodeRequest as cked last saw it.
type NodeRequest struct {
	*apiv1.NodeRequest
	// Orphaned says that it is being deleted along with the CRD, which ends nothing.
	Orphaned bool
}

// Ended reports whether someone has ended or deleted this very request.
func (r NodeRequest) Ended() bool { return r.Spec.Ended || r.DeletionTimestamp != nil && !r.Orphaned }

// RequestWrite is the next write to a NodeRequest: its Status, or if that is nil, whether it has cked's finalizer.
type RequestWrite struct {
	Request   *apiv1.NodeRequest
	Status    *apiv1.NodeRequestStatus
	Finalizer bool
}
