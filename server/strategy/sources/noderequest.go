package sources

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/server/strategy/round"
)

// bindAtOnce bounds the NodeRequests that get their entries in one decision.
const bindAtOnce = 50

// requestSource is one round's work on the NodeRequests.
type requestSource struct {
	*round.Round
	wants
	byUID  map[types.UID]*cked.Entry
	byName map[string][]*cked.Entry
	// touched are the nodes whose entries this round changes. Their other requests wait for the next.
	touched map[string]bool
}

// nodeRequests gives each NodeRequest its entry, passes later changes on, and reports back. A report
// goes by the stored entry alone, so a request never shows what a crash could take back.
func nodeRequests(r *round.Round) wants {
	if len(r.Requests) == 0 {
		return wants{}
	}
	s := &requestSource{Round: r, byUID: map[types.UID]*cked.Entry{}, byName: map[string][]*cked.Entry{}, touched: map[string]bool{}}
	for _, e := range r.State.Entries {
		for _, ref := range e.Requests {
			s.byUID[ref.UID], s.byName[ref.Name] = e, append(s.byName[ref.Name], e)
		}
	}
	for _, object := range r.Requests {
		e := s.byUID[object.UID]
		switch {
		// A refusal may have been on its way when a later round made an entry after all.
		case object.Status.Complete() && (e == nil || object.Status.Phase != apiv1.PhaseRefused):
			s.setFinalizer(object, false)
		case e != nil:
			s.followRequest(object, e)
		default:
			s.bind(object)
		}
	}
	return s.wants
}

func (s *requestSource) change(next *cked.Entry) {
	if !s.touched[next.Node] {
		s.touched[next.Node], s.amend = true, append(s.amend, next)
	}
}

func (s *requestSource) actor(object live.NodeRequest) requests.Actor {
	return requests.Actor{By: requests.ActorOf(object.NodeRequest), At: s.Now}
}

func (s *requestSource) followRequest(object live.NodeRequest, e *cked.Entry) {
	i := slices.IndexFunc(e.Requests, func(ref cked.RequestRef) bool { return ref.UID == object.UID })
	if !e.Status.Finished() {
		if next := requests.Follow(s.actor(object), e, i, object, s.View.Node(e.Node)); next != nil {
			s.change(next)
			return
		}
	}
	// Replacing the object drops the finalizer, and none can be added to one that is being deleted.
	if object.Orphaned || object.DeletionTimestamp == nil && !hasFinalizer(object) && !e.Status.Finished() {
		s.setFinalizer(object, !object.Orphaned)
		return
	}
	s.setStatus(object, statusOf(s.Round, object, e, e.Requests[i]))
}

func (s *requestSource) bind(object live.NodeRequest) {
	node := object.Spec.NodeName
	switch {
	case object.DeletionTimestamp != nil:
		s.setFinalizer(object, false)
	case object.Status.EntryIndex != nil:
		s.refuse(object, errors.New("its entry is no longer in cked's state, and a request acts only once"), "make a new one if the work is still wanted")
	case object.Spec.Ended:
		s.setStatus(object, finalStatus(object, apiv1.Phase(cked.Cancelled), "", s.Now))
	// The finalizer comes first, so that no deletion of a request with an entry goes unseen.
	case !hasFinalizer(object):
		s.setFinalizer(object, true)
	case s.touched[node] || len(s.touched) >= bindAtOnce || s.View.Outage != nil:
	case len(s.create) > 0 && s.create[0].Queue != requests.QueueOf(object.NodeRequest):
	default:
		e, err := requests.Bind(s.actor(object), s.State, s.View, object.NodeRequest, s.byName[object.Name])
		settled := object.CreationTimestamp.Add(requests.NodeLag)
		switch {
		case errors.Is(err, requests.ErrNoNode) && s.Now.Before(settled):
			s.ask(s.WakeAt(settled))
		case err != nil:
			s.refuse(object, err, "make it again once that is mended")
		case s.State.Entry(e.ID()) != nil:
			s.change(e)
		default:
			s.touched[node], s.create = true, append(s.create, e)
		}
	}
}

func (s *requestSource) refuse(object live.NodeRequest, cause error, remedy string) {
	message := object.Spec.NodeName + ": " + cause.Error() + ". Delete this request, and " + remedy + "."
	s.setStatus(object, finalStatus(object, apiv1.PhaseRefused, message, s.Now))
}

func hasFinalizer(object live.NodeRequest) bool {
	return slices.Contains(object.Finalizers, apiv1.Finalizer)
}

func (s *requestSource) setFinalizer(object live.NodeRequest, wanted bool) {
	if hasFinalizer(object) != wanted {
		s.WriteRequest(live.RequestWrite{Request: object.NodeRequest, Finalizer: wanted})
	}
}
