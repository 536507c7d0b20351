package requests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// ErrNoNode says that a NodeRequest names no Node. It does not wait for one, which might be any machine.
var ErrNoNode = errors.New("there is no such Node; check the name with `kubectl get nodes`")

// NodeLag is how long the view may take to show a Node that was made just before its request.
const NodeLag = 3 * time.Second

// QueueOf returns the queue that a NodeRequest is for.
func QueueOf(object *apiv1.NodeRequest) cked.Queue {
	return cked.Queue(strings.ToLower(string(object.Spec.Action)))
}

// requestOf leaves out the targets. Only someone who may delete the Node can set approved, so only
// that counts as naming it.
func requestOf(object *apiv1.NodeRequest) *Request {
	spec := &object.Spec
	r := &Request{
		Queue: QueueOf(object), Maintenance: cked.MaintenanceOrder{Procedure: spec.Procedure, Params: spec.Params},
		Reason: spec.Reason, Batch: spec.Batch, Hold: spec.Hold && !spec.Approved, KeepNode: spec.KeepNode,
		Approved: spec.Approved, Named: spec.Approved, Waivers: Waivers{Surge: spec.Surge, PoweredOff: spec.PoweredOff},
	}
	if spec.NotBefore != nil {
		r.NotBefore = spec.NotBefore.UTC()
	}
	for _, waiver := range spec.Allow {
		r.Allow = append(r.Allow, cked.Reason(waiver))
	}
	return r
}

// ActorOf returns the name under which a NodeRequest's changes stand in a timeline.
func ActorOf(object *apiv1.NodeRequest) string { return "noderequest/" + object.Name }

func refOf(object *apiv1.NodeRequest) cked.RequestRef {
	return cked.RequestRef{
		Name: object.Name, UID: object.UID, Generation: object.Generation,
		Approved: object.Spec.Approved, PoweredOff: object.Spec.PoweredOff,
	}
}

// Bind works out the entry of a NodeRequest that has none: a new one, whose Revision is zero, or a
// stored one that it joins. earlier are the entries that have served a request of the same name.
func Bind(by Actor, st *state.State, view *live.View, object *apiv1.NodeRequest, earlier []*cked.Entry) (*cked.Entry, error) {
	r, node := requestOf(object), view.Node(object.Spec.NodeName)
	if e := r.resume(object, earlier); e != nil {
		return e, nil
	}
	if err := r.Validate(st.Cluster); err != nil {
		return nil, err
	}
	if node == nil {
		return nil, ErrNoNode
	}
	repeat := r.repeatOf(object, earlier)
	newer := node.CreationTimestamp.After(object.CreationTimestamp.Add(NodeLag))
	if repeat != nil || newer {
		r.Approved, r.Named, r.Hold = false, false, false
	}
	r.Targets = []Target{{Node: node, Address: AddressOf(node, nil)}}
	out := r.Apply(Actor{By: cmp.Or(object.Spec.RequestedBy, by.By), At: by.At}, st, view)
	if len(out.Refusals) > 0 {
		return nil, out.Refusals[0].Cause
	}
	e := slices.Concat(out.Entries, out.Repeated)[0].Clone()
	switch {
	case len(out.Made) > 0:
		e.Source = cked.FromNodeRequest
		switch name := r.Maintenance.Procedure; {
		case repeat != nil:
			holdFor(e, by, fmt.Sprintf("a NodeRequest named %s has already been through the %s queue as entry %d, and this may be its manifest put back; "+
				"to go on, change spec.approved from false to true, or delete it and use another name", object.Name, repeat.Queue, repeat.Index))
		case newer:
			holdFor(e, by, "the Node is newer than the NodeRequest, so it may not be the machine that was meant; "+
				"to go on, change spec.approved from false to true")
		case st.Cluster.Procedures[name].DestroysData && !r.Approved:
			holdFor(e, by, "the procedure "+name+" destroys data, so the NodeRequest waits for spec.approved")
		}
	case len(out.Merged) == 0:
	// Joining would give the open entry this request's waivers.
	case newer || repeat != nil && repeat.ID() != e.ID():
		return nil, errors.New("the node has an open entry, and this request may have been meant for an earlier machine of its name; use another name")
	case !r.Approved && !e.NotBefore.Equal(st.Entry(e.ID()).NotBefore):
		return nil, errors.New("the node has an open entry with another notBefore, which only an approved request may change; leave notBefore out")
	default:
		e.Source, e.KeepNode = sharedSource(st.Entry(e.ID()), r.Approved), e.KeepNode || r.KeepNode
	}
	e.Requests = append(e.Requests, refOf(object))
	return e, nil
}

// resume hands an open entry to the object that stands for a request which vanished without ending,
// as they all do with the CRD.
func (r *Request) resume(object *apiv1.NodeRequest, earlier []*cked.Entry) *cked.Entry {
	for _, e := range earlier {
		i := slices.IndexFunc(e.Requests, func(ref cked.RequestRef) bool { return ref.Name == object.Name && !ref.Ended })
		if i < 0 || e.Status.Finished() || e.Queue != r.Queue || e.Node != object.Spec.NodeName || e.KeepNode != r.KeepNode || e.Maintenance != nil && !r.sameWork(e) {
			continue
		}
		next := e.Clone()
		next.Requests[i].UID, next.Requests[i].Generation = object.UID, 0
		return next
	}
	return nil
}

// repeatOf returns the entry whose work a request would do again if it is only a manifest put back.
// Lending a node out once more does no harm.
func (r *Request) repeatOf(object *apiv1.NodeRequest, earlier []*cked.Entry) *cked.Entry {
	for _, e := range slices.Backward(earlier) {
		switch {
		case e.Queue != r.Queue:
		case e.Queue == cked.Decommissions:
			return e
		case e.Node != object.Spec.NodeName:
		case e.Maintenance != nil && (e.Maintenance.Procedure == "" || !r.sameWork(e)):
		// One that was cancelled after its admission may have run its command.
		case e.Status == cked.Done || !e.AdmittedAt.IsZero():
			return e
		}
	}
	return nil
}

// sharedSource says whose an open entry is once a NodeRequest has joined it. Ending the request must
// not undo what a person or a rollout has asked for, nor a retirement that it had no approval to take over.
func sharedSource(before *cked.Entry, approved bool) cked.Source {
	if before.Source == cked.FromRequest || before.Source == cked.FromRollout || before.Queue == cked.Decommissions && !approved {
		return before.Source
	}
	return cked.FromNodeRequest
}

func holdFor(e *cked.Entry, by Actor, why string) {
	e.Hold(cked.ReasonHold, cked.Event{At: by.At, Message: why})
}

// Follow returns an open entry as its i-th NodeRequest now wants it, or nil if it is so already.
// node may be nil.
func Follow(by Actor, e *cked.Entry, i int, object live.NodeRequest, node *corev1.Node) *cked.Entry {
	ref := e.Requests[i]
	switch {
	case object.Ended() && !ref.Ended, ref.Ended && !KeptByOthers(e) && endable(e):
		next := e.Clone()
		next.Requests[i].Ended, next.Requests[i].Generation = true, object.Generation
		switch {
		// The requests that remain must not run on an approval that has been taken back.
		case next.Source == cked.FromNodeRequest && KeptByOthers(next) && ref.Approved:
			if !slices.ContainsFunc(next.Requests, func(other cked.RequestRef) bool { return other.Approved && !other.Ended }) {
				next.Approved, next.Named, next.NamedDown = false, false, nil
			}
		case KeptByOthers(next) || !endable(next):
		case next.Maintenance != nil:
			End(by, next)
		default:
			Cancel(by, next)
		}
		return next
	case !ref.Ended && ref.Generation < object.Generation:
		return amend(by, e.Clone(), i, object.NodeRequest, node)
	}
	return nil
}

func endable(e *cked.Entry) bool {
	return e.Status.Cancellable() && (e.Maintenance == nil || !e.Maintenance.Ended)
}

// KeptByOthers reports whether an entry goes on although one of its NodeRequests has ended.
func KeptByOthers(e *cked.Entry) bool {
	return e.Source != cked.FromNodeRequest || slices.ContainsFunc(e.Requests, func(ref cked.RequestRef) bool { return !ref.Ended })
}

// amend takes in the fields of a spec that may change.
func amend(by Actor, e *cked.Entry, i int, object *apiv1.NodeRequest, node *corev1.Node) *cked.Entry {
	before, ref := e.Requests[i], refOf(object)
	approval := Approval{Named: true, Waivers: Waivers{Allow: requestOf(object).Allow, PoweredOff: ref.PoweredOff && !before.PoweredOff}}
	if err := approval.check(e, node); err != nil {
		ref.Refusal = "poweredOff has no effect: " + err.Error() + "; clear it, and set it again once the Node is not Ready"
		approval.PoweredOff = false
	}
	if ref.Approved && !before.Approved {
		approval.Apply(by, e, node)
	} else {
		approval.waive(by, e, node)
	}
	e.Requests[i] = ref
	return e
}
