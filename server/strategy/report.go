package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

const (
	// maxPerReason bounds the blockers of one reason that an entry lists one by one.
	maxPerReason = 10
	// maxNotices keeps the notices within one etcd request.
	maxNotices = 5000
)

func (d *decision) notice(kind state.NoticeKind, node, message string) {
	if len(d.notices) < maxNotices {
		d.notices = append(d.notices, state.Notice{Kind: kind, Node: node, Message: message})
	}
}

func (d *decision) noticeIf(kind state.NoticeKind, node string, b *cked.Blocker) {
	if b != nil {
		d.notice(kind, node, b.Object+": "+b.Message)
	}
}

func (d *decision) noticeOutage() {
	if err := d.View.Outage; err != nil {
		d.notice(state.CutOff, "", phrase.Clip(err.Error())+"; what cked shows of the cluster may be out of date. "+
			"Check the API server, and cked's route, credentials and role")
	}
}

// summarize adds to the decision whatever the stored progress and notices do not say yet.
func (d *decision) summarize() *Decision {
	current := make(map[cked.EntryID]bool, len(d.open))
	for _, e := range slices.Concat(d.open, d.returned) {
		if e.Status.Finished() && len(e.progress.Blockers) == 0 {
			continue
		}
		current[e.ID()] = true
		stored := d.State.Progress[e.ID()]
		progress := state.Progress{PodsLeft: e.progress.PodsLeft, Blockers: d.blockersOf(e)}
		if progress.PodsLeft != stored.PodsLeft || !slices.Equal(progress.Blockers, stored.Blockers) {
			d.Progress[e.ID()] = &progress
		}
	}
	for id := range d.State.Progress {
		if !current[id] {
			d.Progress[id] = nil
		}
	}
	d.summarizeNotices()
	d.Phase = d.phase()
	return &d.Decision
}

// condense sorts blockers, drops repeats and sums up long runs of one reason.
func condense(blockers []cked.Blocker) []cked.Blocker {
	if len(blockers) < 2 {
		return blockers
	}
	blockers = slices.Clone(blockers)
	order := func(a, b cked.Blocker) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Object, b.Object))
	}
	slices.SortStableFunc(blockers, order)
	blockers = slices.CompactFunc(blockers, func(a, b cked.Blocker) bool { return order(a, b) == 0 })
	var condensed []cked.Blocker
	for len(blockers) > 0 {
		n := 1
		for n < len(blockers) && blockers[n].Reason == blockers[0].Reason {
			n++
		}
		condensed = append(condensed, blockers[:min(n, maxPerReason)]...)
		if n > maxPerReason {
			condensed = append(condensed, cked.Blocker{
				Reason: blockers[0].Reason, Object: "others", Message: fmt.Sprintf("and %d more", n-maxPerReason),
				NeedsAction: slices.ContainsFunc(blockers[maxPerReason:n], func(b cked.Blocker) bool { return b.NeedsAction }),
			})
		}
		blockers = blockers[n:]
	}
	return condensed
}

// blockersOf returns an entry's blockers as they are shown: condensed, and dated from when they were first seen.
func (d *decision) blockersOf(e *entry) []cked.Blocker {
	blockers, stored := e.progress.Blockers, d.State.Progress[e.ID()].Blockers
	if !e.condensed {
		blockers = condense(blockers)
	}
	dated := make([]cked.Blocker, len(blockers))
	for i, b := range blockers {
		b.Since = d.now.UTC().Truncate(time.Second)
		if at := slices.IndexFunc(stored, func(old cked.Blocker) bool { return old.Reason == b.Reason && old.Object == b.Object }); at >= 0 {
			b.Since = stored[at].Since
		}
		dated[i] = b
	}
	return dated
}

func (d *decision) summarizeNotices() {
	type about struct {
		kind state.NoticeKind
		node string
	}
	since := map[about]time.Time{}
	for _, n := range d.State.Notices {
		since[about{n.Kind, n.Node}] = n.Since
	}
	for i, n := range d.notices {
		d.notices[i].Since = cmp.Or(since[about{n.Kind, n.Node}], d.now.UTC().Truncate(time.Second))
	}
	if !slices.Equal(d.notices, d.State.Notices) {
		d.Notices = &d.notices
	}
}

func (d *decision) phase() state.Phase {
	working := len(d.Entries) > 0 || slices.ContainsFunc(d.open, func(e *entry) bool {
		return e.Status != cked.Held && (e.Status != cked.Queued || len(e.progress.Blockers) == 0)
	})
	switch {
	case d.State.Halt() != nil:
		return state.Halted
	case working:
		return state.Working
	case d.updating || len(d.Tasks) > 0 || d.Listed != nil:
		return state.UpdatingNodes
	case len(d.open) > 0:
		return state.Waiting
	}
	return state.Completed
}
