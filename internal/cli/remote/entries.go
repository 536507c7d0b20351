package remote

import (
	"cmp"
	"maps"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
)

// group is the requests that share an entry, oldest first.
type group []*apiv1.NodeRequest

func (g group) where(keep func(*apiv1.NodeRequest) bool) group {
	return slices.DeleteFunc(slices.Clone(g), func(r *apiv1.NodeRequest) bool { return !keep(r) })
}

func finished(r *apiv1.NodeRequest) bool {
	phase := r.Status.Phase
	return phase == apiv1.PhaseRefused || phase == apiv1.PhaseEnded || cked.Status(phase).Finished()
}

// wanted reports whether a request still asks for its work.
func wanted(r *apiv1.NodeRequest) bool {
	return !finished(r) && !r.Spec.Ended && r.DeletionTimestamp == nil
}

func (s *Store) owns(r *apiv1.NodeRequest) bool { return r.Spec.RequestedBy == s.User }

func answered(r *apiv1.NodeRequest) bool {
	return finished(r) || r.Status.ObservedGeneration >= r.Generation
}

// lead returns the request whose status stands for the entry: one that has not left it early.
func (g group) lead() *apiv1.NodeRequest {
	if still := g.where(wanted); len(still) > 0 {
		return still[0]
	}
	if stayed := g.where(func(r *apiv1.NodeRequest) bool { return r.Status.Phase != apiv1.PhaseEnded }); len(stayed) > 0 {
		g = stayed
	}
	return g[len(g)-1]
}

// sharingKey is the same for the requests that share an entry.
type sharingKey struct {
	entry cked.EntryID
	uid   types.UID
}

func keyOf(r *apiv1.NodeRequest) sharingKey {
	if r.Status.EntryIndex == nil {
		return sharingKey{uid: r.UID}
	}
	return sharingKey{cked.EntryID{Queue: requests.QueueOf(r), Index: *r.Status.EntryIndex}, r.Status.NodeUID}
}

// take replaces what is known of the requests.
func (s *Store) take(items []apiv1.NodeRequest) {
	// The server lets a request go once its work is undone, and may not write a last status first.
	for _, r := range s.seen {
		if !finished(r) {
			r.Status.Phase, r.Status.Blockers = apiv1.PhaseEnded, nil
		}
	}
	for i := range items {
		s.seen[items[i].UID] = &items[i]
	}
	all := slices.SortedFunc(maps.Values(s.seen), func(a, b *apiv1.NodeRequest) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(ptr.Deref(a.Status.EntryIndex, math.MaxInt64), ptr.Deref(b.Status.EntryIndex, math.MaxInt64)), cmp.Compare(a.Name, b.Name))
	})
	sharing := map[sharingKey]group{}
	for _, r := range all {
		sharing[keyOf(r)] = append(sharing[keyOf(r)], r)
	}
	s.groups = map[cked.EntryID]group{}
	for _, r := range all {
		g := sharing[keyOf(r)]
		if _, known := s.ids[r.UID]; !known {
			// A request that never had an entry must not pass for its node's newest one.
			if r.Status.EntryIndex == nil && finished(r) {
				continue
			}
			s.ids[r.UID] = s.idFor(g)
		}
		s.groups[s.ids[r.UID]] = g
	}
}

func (s *Store) idFor(g group) cked.EntryID {
	for _, r := range g {
		if id, known := s.ids[r.UID]; known {
			return id
		}
	}
	s.next++
	return cked.EntryID{Queue: requests.QueueOf(g[0]), Index: s.next - 1}
}

func (s *Store) state() *state.State {
	st := state.New()
	st.ID, st.ClusterUID, st.Leader, st.Status = s.holder.State, s.client.UID, s.holder.String(), &state.Status{}
	for _, queue := range cked.Queues() {
		st.NextIndex[queue] = s.next
	}
	for id, g := range s.groups {
		blockers := blockersOf(g.lead())
		st.Entries, st.Progress[id] = append(st.Entries, s.entry(id, blockers)), state.Progress{Blockers: blockers}
	}
	slices.SortFunc(st.Entries, func(a, b *cked.Entry) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Index, b.Index))
	})
	return st
}

func blockersOf(r *apiv1.NodeRequest) (blockers []cked.Blocker) {
	if r.Status.Phase == apiv1.PhaseRefused {
		return []cked.Blocker{{Reason: cked.Reason(apiv1.PhaseRefused), Object: r.Name, Message: r.Status.Message, NeedsAction: true}}
	}
	for _, b := range r.Status.Blockers {
		blockers = append(blockers, cked.Blocker{
			Reason: cked.Reason(b.Reason), Object: b.Object, Message: b.Message, Since: b.Since.UTC(), NeedsAction: b.NeedsAction,
			Workload: b.Workload, Pod: b.Pod, Command: b.Command,
		})
	}
	return blockers
}

// entry rebuilds as much of an entry as its requests show.
func (s *Store) entry(id cked.EntryID, blockers []cked.Blocker) *cked.Entry {
	g := s.groups[id]
	r := g.lead()
	e := &cked.Entry{
		Queue: id.Queue, Index: id.Index, Request: id.Index, Node: r.Spec.NodeName, Machine: cked.Machine{UID: r.Status.NodeUID},
		Source: cked.FromRequest, RequestedBy: r.Spec.RequestedBy, RequestedAt: r.CreationTimestamp.UTC(),
		NotBefore:  ptr.Deref(r.Spec.NotBefore, metav1.Time{}).UTC(),
		AdmittedAt: ptr.Deref(r.Status.AdmittedAt, metav1.Time{}).UTC(), FinishedAt: ptr.Deref(r.Status.FinishedAt, metav1.Time{}).UTC(),
		Timeline: []cked.Event{},
	}
	for _, member := range g {
		spec := member.Spec
		e.Reason, e.Batch = cmp.Or(spec.Reason, e.Reason), cmp.Or(spec.Batch, e.Batch)
		e.Approved, e.Surge, e.KeepNode = e.Approved || spec.Approved, e.Surge || spec.Surge, e.KeepNode || spec.KeepNode
		for _, waiver := range spec.Allow {
			if !e.Allows(cked.Reason(waiver)) {
				e.Allow = append(e.Allow, cked.Reason(waiver))
			}
		}
	}
	// Only a request that is approved counts as naming its node.
	e.Named = e.Approved
	// Each of those who share an entry finds it under their own batch.
	for _, own := range g.where(s.owns) {
		e.Batch = cmp.Or(own.Spec.Batch, e.Batch)
	}
	if node := s.nodes.Node(e.Node); node != nil && (node.UID == e.Machine.UID || r.Status.Phase == "") {
		e.Machine = cked.MachineOf(node)
	}
	if e.Queue == cked.Maintenances {
		e.Maintenance = &cked.MaintenanceOrder{Procedure: r.Spec.Procedure, Params: r.Spec.Params}
	}
	if e.Queue == cked.Reboots {
		e.Address = append(slices.Clone(e.Machine.Addresses), e.Node)[0]
	}
	for _, event := range r.Status.Timeline {
		e.Timeline = append(e.Timeline, cked.Event{At: event.At.UTC(), Kind: cked.EventKind(event.Kind), By: event.By, Message: event.Message})
	}
	setStanding(e, r, blockers)
	return e
}

// setStanding sets an entry's status, and what the commands read beside that status.
func setStanding(e *cked.Entry, r *apiv1.NodeRequest, blockers []cked.Blocker) {
	e.Status, e.Result = cked.Status(r.Status.Phase), cked.Result(r.Status.Result)
	switch phase := r.Status.Phase; {
	case phase == apiv1.PhaseRefused, phase == apiv1.PhaseEnded:
		e.Status = cked.Cancelled
	case phase == "" && r.Spec.Hold && !r.Spec.Approved:
		e.Status = cked.Held
	case phase == "":
		e.Status = cked.Queued
	}
	if e.Status == cked.Draining || e.Status == e.Queue.StatusAfterDrain() || e.HandedOver() {
		e.Attempt = &cked.Attempt{}
	}
	switch {
	case e.HandedOver():
		if e.Maintenance.Ended = !wanted(r); e.Maintenance.Procedure != "" {
			e.Attempt.Run = procedureRun(e.Status, blockers)
		}
	case !wanted(r) && !answered(r) && e.Status.Cancellable():
		e.Status = cked.Cancelling
	case e.Status != cked.Held:
	case len(blockers) > 0:
		e.HeldFor = blockers[0].Reason
	default:
		e.HeldFor = cked.ReasonHold
	}
}

// procedureRun tells by the blockers whether the procedure of a drained node has failed.
func procedureRun(status cked.Status, blockers []cked.Blocker) *cked.Run {
	switch {
	case slices.ContainsFunc(blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonHook && b.NeedsAction && !b.OfHook() }):
		return &cked.Run{Command: cked.OutcomeFailed}
	case status == cked.Returning:
		return &cked.Run{Command: cked.OutcomeOK}
	}
	return &cked.Run{}
}

// Shown returns an entry under the server's index, which is negative until there is one, and the names of its requests.
func (s *Store) Shown(e *cked.Entry) (shown *cked.Entry, names []string) {
	g := s.groups[e.ID()]
	if len(g) == 0 {
		return e, nil
	}
	for _, r := range g {
		names = append(names, r.Name)
	}
	shown = e.Clone()
	shown.Index = ptr.Deref(g.lead().Status.EntryIndex, -1-e.Index)
	shown.Request, shown.Attempt = shown.Index, nil
	if e.Attempt != nil {
		shown.Attempt = &cked.Attempt{}
	}
	return shown, names
}

// KeptBy returns who still asks for an entry's work: a user, or else the name of the request.
func (s *Store) KeptBy(e *cked.Entry) (who []string) {
	for _, r := range s.groups[e.ID()].where(wanted) {
		who = append(who, cmp.Or(r.Spec.RequestedBy, r.Name))
	}
	if g := s.groups[e.ID()]; len(g) > 0 && g.lead().Status.Phase == apiv1.PhaseEnded && g.lead().Status.EntryIndex != nil {
		return []string{"a request on the server's state"}
	}
	return slices.Compact(slices.Sorted(slices.Values(who)))
}
