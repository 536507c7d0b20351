package round

import (
	"maps"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// Scope confines a decision to what one-command runs have named. No source is followed, nothing
// declared is applied, and every other open entry stays as it is. A server has none, which is nil.
type Scope struct {
	entries map[cked.EntryID]bool
	// nodes is true for the nodes of the runs that go on, and false for those of the runs that are stopping.
	nodes map[string]bool
}

// ScopeOf returns the scope of some runs.
func ScopeOf(runs ...state.Run) *Scope {
	s := &Scope{entries: map[cked.EntryID]bool{}, nodes: map[string]bool{}}
	for _, run := range runs {
		for _, node := range run.Nodes {
			s.nodes[node] = s.nodes[node] || !run.Stopping
		}
		for _, index := range run.Entries {
			id := cked.EntryID{Queue: run.Queue, Index: index}
			s.entries[id] = s.entries[id] || !run.Stopping
		}
	}
	return s
}

// Has reports whether a node and its pods may be changed.
func (s *Scope) Has(node string) bool {
	if s == nil {
		return true
	}
	_, named := s.nodes[node]
	return named
}

func (s *Scope) goesOn(node string) bool { return s == nil || s.nodes[node] }

// Advances reports whether an open entry goes on. Besides a run's own, so does one that it has to
// wait for: an entry that is in the middle of its work on the same node.
func (s *Scope) Advances(e *cked.Entry) bool {
	return s == nil || s.entries[e.ID()] || s.nodes[e.Node] && (e.Attempt != nil || e.Status == cked.Cancelling)
}

// exclude has the round leave an entry, and what is stored of its progress, as it is.
func exclude(r *Round, e *Entry) {
	stored := r.State.Progress[e.ID()]
	e.OutOfScope, e.Decided, e.podsLeft, e.condensed = true, true, stored.PodsLeft, slices.Clip(stored.Blockers)
	if run := r.Memory.Running(e.BackgroundLane()); run != nil && run.Entry != nil && run.Entry.ID() == e.ID() {
		r.decision.Interrupt = append(r.decision.Interrupt, e.BackgroundLane())
	}
}

// stoppedRuns returns the runs that are stopping, and have no task and no surged pod left on their
// nodes. A server goes on with their work, so they have nothing to wait for.
func stoppedRuns(r *Round) (ids []string) {
	if len(r.State.Runs) == 0 {
		return nil
	}
	unsettled := map[string]bool{}
	for run := range r.Memory.Runs() {
		unsettled[run.Node] = true
	}
	for _, task := range r.decision.Tasks {
		unsettled[task.Node] = true
	}
	for _, pod := range r.View.SurgedPods() {
		unsettled[pod.Node] = unsettled[pod.Node] || pod.Running()
	}
	for _, id := range slices.Sorted(maps.Keys(r.State.Runs)) {
		// A node that another run has named too goes on.
		run := r.State.Runs[id]
		if run.Stopping && !slices.ContainsFunc(run.Nodes, func(node string) bool { return unsettled[node] && !r.Scope.goesOn(node) }) {
			ids = append(ids, id)
		}
	}
	return ids
}
