package sources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/server/strategy/round"
)

// listedInStatus bounds the blockers, and the events, of a status.
const listedInStatus = 20

// publicEvents are the kinds of event whose message never quotes a command's output. More people
// may read a NodeRequest than may read the state.
var publicEvents = []cked.EventKind{
	cked.EventRequested, cked.EventHeld, cked.EventApproved, cked.EventWaived, cked.EventMoved, cked.EventDone,
}

func (s *requestSource) setStatus(object live.NodeRequest, status *apiv1.NodeRequestStatus) {
	if !state.SameJSON(status, &object.Status) {
		s.WriteRequest(live.RequestWrite{Request: object.NodeRequest, Status: status})
	}
}

// finalStatus is that of a request which ends with no entry.
func finalStatus(object live.NodeRequest, phase apiv1.Phase, message string, now time.Time) *apiv1.NodeRequestStatus {
	status := &apiv1.NodeRequestStatus{Phase: phase, Message: message, ObservedGeneration: object.Generation}
	setConditions(status, object, false, true, now)
	return status
}

func statusOf(r *round.Round, object live.NodeRequest, e *cked.Entry, ref cked.RequestRef) *apiv1.NodeRequestStatus {
	status := &apiv1.NodeRequestStatus{
		Phase: apiv1.Phase(e.Status), Result: string(e.Result), Message: ref.Refusal, ObservedGeneration: object.Generation,
		NodeUID: cmp.Or(object.Status.NodeUID, e.Machine.UID), EntryIndex: new(e.Index),
		AdmittedAt: timeOrNil(e.AdmittedAt), FinishedAt: timeOrNil(e.FinishedAt),
	}
	left := ref.Ended && requests.KeptByOthers(e) && requests.Approvable(e)
	switch {
	case left:
		status.Phase = apiv1.PhaseEnded
	case !e.Status.Finished():
		status.Blockers, status.WaitingOn = blockersOf(e, r.State.Blockers(e))
	}
	for _, event := range e.Timeline[max(len(e.Timeline)-listedInStatus, 0):] {
		if !slices.Contains(publicEvents, event.Kind) {
			event.Message = string(event.Reason)
		}
		status.Timeline = append(status.Timeline, apiv1.Event{At: metav1.NewTime(event.At), Kind: string(event.Kind), By: event.By, Message: event.Message})
	}
	setConditions(status, object, !ref.Ended && drained(r, e), left || e.Status.Finished(), r.Now)
	return status
}

// drained reports whether an entry's node is empty and out of service.
func drained(r *round.Round, e *cked.Entry) bool {
	switch e.Status {
	case cked.InMaintenance:
		node := r.View.Node(e.Node)
		return !e.Maintenance.Ended && (node == nil || node.Spec.Unschedulable)
	case cked.Rebooting, cked.Removing:
		return true
	default:
		return e.Retired()
	}
}

func blockersOf(e *cked.Entry, all []cked.Blocker) (listed []apiv1.Blocker, waitingOn string) {
	var reasons []string
	for _, needsAction := range []bool{true, false} {
		for _, b := range all {
			if b.NeedsAction != needsAction {
				continue
			}
			if !slices.Contains(reasons, string(b.Reason)) {
				reasons = append(reasons, string(b.Reason))
			}
			if mayQuoteOutput(b) {
				b.Message = fmt.Sprintf("it waits on a hook or command, or for the node to come back after one; `ckecli %s show %s` on the server has the details", e.Queue.CommandName(), e.Node)
			}
			if len(listed) < listedInStatus {
				listed = append(listed, apiv1.Blocker{
					Reason: string(b.Reason), Object: b.Object, Message: b.Message, Since: metav1.NewTime(b.Since), NeedsAction: b.NeedsAction,
					Workload: b.Workload, Pod: b.Pod, Command: b.Command,
				})
			}
		}
	}
	return listed, strings.Join(reasons, ",")
}

func mayQuoteOutput(b cked.Blocker) bool {
	return b.Reason == cked.ReasonHook || b.Reason == cked.ReasonRebooting && b.NeedsAction
}

func setConditions(status *apiv1.NodeRequestStatus, object live.NodeRequest, drained, complete bool, now time.Time) {
	var reason string
	for word := range strings.SplitSeq(string(status.Phase), "-") {
		reason += strings.ToUpper(word[:1]) + word[1:]
	}
	status.Conditions = slices.Clone(object.Status.Conditions)
	set := func(kind string, holds bool) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: status.Message,
			LastTransitionTime: metav1.NewTime(now),
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	set(apiv1.ConditionDrained, drained)
	set(apiv1.ConditionComplete, complete)
}

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}
