// Package rollout holds the pure rules of a rollout: its waves, how its nodes have fared, and what
// people may ask of it.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// Standing is how a node of a rollout has fared.
type Standing string

// The standings.
const (
	Waiting  Standing = "waiting"
	UnderWay Standing = "under-way"
	Passed   Standing = "passed"
	// Unchanged is a node whose procedure's skip_if found nothing to do.
	Unchanged Standing = "unchanged"
	Failed    Standing = "failed"
	Skipped   Standing = "skipped"
)

// Standings returns every standing.
func Standings() []Standing { return []Standing{Waiting, UnderWay, Passed, Unchanged, Failed, Skipped} }

// Node is one node of a rollout.
type Node struct {
	Name string `json:"name"`
	// Wave counts from 1.
	Wave     int      `json:"wave"`
	Standing Standing `json:"standing"`
	// Why explains Failed and Skipped.
	Why string `json:"why,omitempty"`
	// Entry is the last that the rollout made for it, or nil.
	Entry *cked.Entry `json:"-"`
}

// Progress is how all the nodes of a rollout have fared, in its order.
type Progress struct {
	Nodes []Node
	// Wake is when time alone will make a node count as failed, or zero.
	Wake time.Time
}

// Assess reads a rollout's progress from its entries. view needs only the Nodes, and may be nil.
func Assess(r *cked.Rollout, st *state.State, view *live.View, now time.Time) (p Progress) {
	p.Nodes = make([]Node, len(r.Nodes))
	for _, e := range st.Entries {
		if r.Made(e) {
			p.Nodes[e.Rollout.Position].Entry = e
		}
	}
	for i, listed := range r.Nodes {
		n := &p.Nodes[i]
		n.Name, n.Wave = listed.Name, r.WaveOf(i)+1
		switch why, skipped := r.Skipped[n.Name]; {
		case skipped:
			n.Standing, n.Why = Skipped, why
		case r.GivenUp[n.Name] != "":
			n.Standing, n.Why = Failed, r.GivenUp[n.Name]
		case n.Entry != nil && !withdrawn(n.Entry):
			n.Standing, n.Why = p.judge(r, n.Entry, st, now)
		case view != nil && !r.Status.Finished() && (view.Node(n.Name) == nil || cked.RolloutNodeOf(view.Node(n.Name)).ID != listed.ID):
			n.Standing, n.Why = Skipped, whyGone
		default:
			n.Standing = Waiting
		}
	}
	return p
}

const whyGone = "its Node is gone, or is another machine now"

// withdrawn reports whether the rollout itself has taken an entry back, so that it may make another.
func withdrawn(e *cked.Entry) bool {
	return e.Forgotten && (e.Status == cked.Cancelling || e.Status == cked.Cancelled)
}

// gaveWay reports whether an entry was cancelled after its command, and not by a person. The server does
// that for the repair or decommission of a machine that has not come back.
func gaveWay(e *cked.Entry) bool {
	cancelled := slices.IndexFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventCancelling })
	return cancelled >= 0 && e.Timeline[cancelled].By == "" &&
		slices.ContainsFunc(e.Timeline[:cancelled], func(event cked.Event) bool { return event.Kind == cked.EventCommand })
}

func (p *Progress) judge(r *cked.Rollout, e *cked.Entry, st *state.State, now time.Time) (Standing, string) {
	switch {
	case gaveWay(e):
		return Failed, "it had not come back, and its entry gave way to another"
	case e.Status == cked.Cancelling, e.Status == cked.Cancelled:
		return Skipped, "its entry was cancelled"
	case e.Status == cked.Done:
		return judgeResult(e)
	case e.ProcedureFailed():
		return Failed, cmp.Or(e.Attempt.Run.Failure, "the server stopped while its procedure ran")
	case e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Overdue:
		return Failed, "it has not come back in time"
	// It went back to the queue because its command had no effect.
	case e.Status == cked.Queued && e.Requeues > 0 && !e.RetriedByHand() &&
		slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventCommand && event.At.After(r.ResumedAt) }):
		return Failed, "its command failed"
	// What is in a node's way is no failure before its turn has come.
	case r.WaveOf(e.Rollout.Position) > r.Wave:
		return Waiting, ""
	}
	for _, b := range st.Blockers(e) {
		if !b.NeedsAction || b.Reason == cked.ReasonPaused {
			continue
		}
		due := slices.MaxFunc([]time.Time{b.Since, r.ResumedAt}, time.Time.Compare).Add(st.Cluster.Decommission.Drain.RecoveryTimeout.Duration)
		if !now.Before(due) {
			return Failed, fmt.Sprintf("it has needed action for too long: %s %s", b.Reason, b.Object)
		}
		if p.Wake.IsZero() || due.Before(p.Wake) {
			p.Wake = due
		}
	}
	if e.Attempt == nil && e.Result == "" {
		return Waiting, ""
	}
	return UnderWay, ""
}

func judgeResult(e *cked.Entry) (Standing, string) {
	switch e.Result {
	case cked.Skipped:
		return Unchanged, ""
	case cked.GivenBack:
		return Failed, "it was given back before its procedure had been seen to work"
	case cked.AlreadyGone, cked.Replaced:
		if slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventCommand }) {
			return Failed, "its machine did not come back as itself after the command"
		}
		return Skipped, whyGone
	default:
		return Passed, ""
	}
}

// Names returns the nodes that have one of some standings.
func (p *Progress) Names(standings ...Standing) (names []string) {
	for i := range p.Nodes {
		if slices.Contains(standings, p.Nodes[i].Standing) {
			names = append(names, p.Nodes[i].Name)
		}
	}
	return names
}

// WaitsOn says what holds up the rollout as a whole, if anything does. clock words a time.
func (p *Progress) WaitsOn(r *cked.Rollout, st *state.State, clock func(time.Time) string) string {
	switch {
	case r.Status.Finished():
	case r.Status == cked.RolloutFailed:
		return "a person: " + p.Remedy(r)
	case r.Status == cked.RolloutPaused:
		return "a person: `ckecli rollout resume " + r.Name + "` goes on"
	case st.Stopped(r.Template.Queue):
		return fmt.Sprintf("the %s queue, which is paused; `ckecli status` says how", r.Template.Queue)
	case r.SoakWaitsOn != "":
		return "the soak, which begins again once this has cleared: " + r.SoakWaitsOn
	case !r.SoakingSince.IsZero():
		return fmt.Sprintf("the soak of wave %d, until %s", r.Wave+1, clock(r.SoakingSince.Add(r.Soak.Duration)))
	}
	return ""
}
