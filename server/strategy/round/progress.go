package round

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// maxPerReason bounds the blockers of one reason that an entry lists one by one.
const maxPerReason = 10

// Decision ends the round. It adds whatever the stored progress and notices do not say yet.
// updating says that some Node is not as declared.
func (r *Round) Decision(updating bool) *Decision {
	d := &r.decision
	d.Progress = map[cked.EntryID]*state.Progress{}
	current := make(map[cked.EntryID]bool, len(r.Open))
	for _, e := range slices.Concat(r.Open, r.blockedAfterEnd) {
		if e.Status.Finished() && !e.Blocked() {
			continue
		}
		current[e.ID()] = true
		stored := r.State.Progress[e.ID()]
		progress := state.Progress{PodsLeft: e.podsLeft, Blockers: r.Blockers(e), LastSeen: keptMetadata(r, e)}
		if progress.PodsLeft != stored.PodsLeft || !slices.Equal(progress.Blockers, stored.Blockers) || !progress.LastSeen.Equal(stored.LastSeen) {
			if !e.Status.Finished() {
				progress.Waits = waitsAfter(stored, progress.Blockers, r.Now)
			}
			d.Progress[e.ID()] = &progress
		}
	}
	for id := range r.State.Progress {
		if !current[id] {
			d.Progress[id] = nil
		}
	}
	if pacing := r.Ledger.pacing; pacing != nil {
		d.Wake = earliest(d.Wake, pacing.wake)
	}
	d.Stopped = stoppedRuns(r)
	dateNotices(r)
	if !slices.Equal(r.notices, r.State.Notices) {
		d.Notices = &r.notices
	}
	d.Phase = phase(r, updating)
	return d
}

// Condense sorts blockers, drops repeats and sums up long runs of one reason.
func Condense(all []cked.Blocker) []cked.Blocker {
	if len(all) < 2 {
		return all
	}
	// Blockers are large, so it is pointers that are sorted.
	blockers := make([]*cked.Blocker, len(all))
	for i := range all {
		blockers[i] = &all[i]
	}
	slices.SortStableFunc(blockers, func(a, b *cked.Blocker) int {
		switch {
		case a.Reason != b.Reason:
			return cmp.Compare(a.Reason, b.Reason)
		case a.Object != b.Object:
			return strings.Compare(a.Object, b.Object)
		}
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Pod, b.Pod))
	})
	blockers = slices.CompactFunc(blockers, func(a, b *cked.Blocker) bool {
		return a.Reason == b.Reason && a.Object == b.Object && a.Workload == b.Workload
	})
	condensed := make([]cked.Blocker, 0, min(len(blockers), maxPerReason+1))
	for len(blockers) > 0 {
		n := 1
		for n < len(blockers) && blockers[n].Reason == blockers[0].Reason {
			n++
		}
		for _, b := range blockers[:min(n, maxPerReason)] {
			condensed = append(condensed, *b)
		}
		if n > maxPerReason {
			condensed = append(condensed, cked.Blocker{
				Reason: blockers[0].Reason, Object: "others", Message: fmt.Sprintf("and %d more", n-maxPerReason),
				NeedsAction: slices.ContainsFunc(blockers[maxPerReason:n], func(b *cked.Blocker) bool { return b.NeedsAction }),
			})
		}
		blockers = blockers[n:]
	}
	return condensed
}

// Blockers returns an entry's blockers as they are shown: condensed, and dated from when they were first seen.
func (r *Round) Blockers(e *Entry) []cked.Blocker {
	blockers := e.condensed
	if len(e.blockers) > 0 {
		blockers = Condense(join(e.condensed, e.blockers))
	}
	stored := r.State.Progress[e.ID()].Blockers
	if len(blockers) > 0 && slices.EqualFunc(stored, blockers, func(stored, b cked.Blocker) bool { return r.standsFor(e, &stored, &b) }) {
		return slices.Clip(stored)
	}
	dated := make([]cked.Blocker, len(blockers))
	for i, b := range blockers {
		if i < len(stored) && r.standsFor(e, &stored[i], &b) {
			dated[i] = stored[i]
			continue
		}
		b.Since = firstSeen(stored, &b, r.Now)
		r.Describe(e, &b)
		dated[i] = b
	}
	return dated
}

// standsFor reports whether a stored blocker is what Describe makes of b. One that has its command
// is not described again in every round.
func (r *Round) standsFor(e *Entry, stored, b *cked.Blocker) bool {
	want := *b
	if stored.Command == "" {
		r.Describe(e, &want)
	} else {
		want.Workload, want.Pod, want.Command = cmp.Or(b.Workload, stored.Workload), cmp.Or(b.Pod, stored.Pod), cmp.Or(b.Command, stored.Command)
	}
	want.Since = stored.Since
	return want == *stored
}

// NeedsActionAfter marks each blocker of an outcome as needing action once it has lasted for some time.
func (r *Round) NeedsActionAfter(e *Entry, out Outcome, timeout time.Duration) Outcome {
	for i := range out.Blockers {
		due := r.FirstSeen(e, &out.Blockers[i]).Add(timeout)
		if r.Now.Before(due) {
			out = out.WakeAt(due)
		} else {
			out.Blockers[i].NeedsAction = true
		}
	}
	return out
}

// FirstSeen returns since when an entry has had a blocker.
func (r *Round) FirstSeen(e *Entry, b *cked.Blocker) time.Time {
	return firstSeen(r.State.Progress[e.ID()].Blockers, b, r.Now)
}

func firstSeen(stored []cked.Blocker, b *cked.Blocker, now time.Time) time.Time {
	for i := range stored {
		if stored[i].Reason == b.Reason && stored[i].Object == b.Object {
			return stored[i].Since
		}
	}
	return now.UTC().Truncate(time.Second)
}

func dateNotices(r *Round) {
	type about struct {
		kind state.NoticeKind
		node string
	}
	since := map[about]time.Time{}
	for _, n := range r.State.Notices {
		since[about{n.Kind, n.Node}] = n.Since
	}
	for i, n := range r.notices {
		r.notices[i].Since = cmp.Or(since[about{n.Kind, n.Node}], r.Now.UTC().Truncate(time.Second))
	}
}

func phase(r *Round, updating bool) state.Phase {
	d := &r.decision
	working := slices.IndexFunc(r.Open, func(e *Entry) bool {
		return !e.OutOfScope && e.Status != cked.Held && (e.Status != cked.Queued || !e.Blocked())
	})
	switch {
	case r.State.Halt() != nil:
		return state.Halted
	case working >= 0:
		return state.PhaseOf(r.Open[working].Queue)
	case len(d.Entries) > 0:
		return state.PhaseOf(d.Entries[0].Queue)
	case updating || len(d.Tasks) > 0 || d.Listed != nil:
		return state.UpdatingNodes
	case len(r.Open) > 0:
		return state.Waiting
	}
	return state.Completed
}
