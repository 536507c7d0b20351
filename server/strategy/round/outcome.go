package round

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
)

// Outcome is what a stage or a gate wants. The zero value lets the entry proceed and asks for
// nothing. None of it takes effect before Round.Apply.
type Outcome struct {
	// Stop keeps the entry from its next stage. For a gate, it means closed.
	Stop     bool
	Blockers []cked.Blocker
	// Condensed are blockers that have been through Condense already.
	Condensed []cked.Blocker
	PodsLeft  int
	Notices   []state.Notice

	// Tasks have been given their lanes by the ledger.
	Tasks []work.Task
	// Interrupt ends the hook or command that runs for the entry.
	Interrupt bool
	// Save replaces the entry, unless a task may be about to change it. SaveAfterRead does so only
	// once a fresh read has shown the Node as the cache does.
	Save, SaveAfterRead *cked.Entry
	// Admit hands the entry to admission, which runs when all entries have had their stages.
	Admit bool

	// Wake is when time alone will change the outcome, or zero.
	Wake time.Time
	// Watch, Budgets and Owners say what else will. Owners are controllers whose pods matter.
	Watch   Watch
	Budgets []live.BudgetID
	Owners  []types.UID
}

// Watch is a set of things whose changes call for a new decision.
type Watch uint8

// The things to watch.
const (
	// WatchCluster is any change, with less urgency than one in the focus.
	WatchCluster Watch = 1 << iota
	// WatchWorkloads is volumes, workloads and what each PodDisruptionBudget selects.
	WatchWorkloads
	WatchAlerts
	WatchMembers
)

// Proceed lets an entry go on to its next stage.
func Proceed() Outcome { return Outcome{} }

// Stop ends an entry's stages for this round.
func Stop() Outcome { return Outcome{Stop: true} }

// Block stops at a blocker. It proceeds if that is nil.
func Block(b *cked.Blocker) Outcome {
	if b == nil {
		return Outcome{}
	}
	return Outcome{Stop: true, Blockers: []cked.Blocker{*b}}
}

// Wait stops at a blocker that may clear by itself.
func Wait(reason cked.Reason, object, format string, args ...any) Outcome {
	return Block(&cked.Blocker{Reason: reason, Object: object, Message: fmt.Sprintf(format, args...), Command: firstCommand(args)})
}

// Stuck stops at a blocker that waiting will not clear.
func Stuck(reason cked.Reason, object, format string, args ...any) Outcome {
	out := Wait(reason, object, format, args...)
	out.Blockers[0].NeedsAction = true
	return out
}

// Notice reports something about a node that belongs to no entry.
func Notice(kind state.NoticeKind, node, message string) Outcome {
	return Outcome{Notices: []state.Notice{{Kind: kind, Node: node, Message: message}}}
}

// And returns what both outcomes want. It stops if either does.
func (o Outcome) And(other Outcome) Outcome {
	o.Add(&other)
	return o
}

// Add is And in place, for loops.
func (o *Outcome) Add(other *Outcome) {
	o.Stop, o.Interrupt, o.Admit = o.Stop || other.Stop, o.Interrupt || other.Interrupt, o.Admit || other.Admit
	// Most stages and gates ask for none of these.
	if len(other.Blockers)+len(other.Condensed)+len(other.Notices)+len(other.Tasks)+len(other.Budgets)+len(other.Owners) > 0 {
		o.Blockers, o.Condensed, o.Notices = join(o.Blockers, other.Blockers), join(o.Condensed, other.Condensed), join(o.Notices, other.Notices)
		o.Tasks, o.Budgets, o.Owners = join(o.Tasks, other.Tasks), join(o.Budgets, other.Budgets), join(o.Owners, other.Owners)
	}
	o.PodsLeft = cmp.Or(other.PodsLeft, o.PodsLeft)
	o.Save, o.SaveAfterRead = cmp.Or(o.Save, other.Save), cmp.Or(o.SaveAfterRead, other.SaveAfterRead)
	o.Wake, o.Watch = earliest(o.Wake, other.Wake), o.Watch|other.Watch
}

// join never writes to b's array, which a cache may hold.
func join[T any](a, b []T) []T {
	if cap(a) == 0 {
		return slices.Clip(b)
	}
	return append(a, b...)
}

// WakeAt also asks for a decision at t. A time that has passed asks for nothing.
func (o Outcome) WakeAt(t time.Time) Outcome {
	o.Wake = earliest(o.Wake, t)
	return o
}

// Watching also asks for a decision when something changes.
func (o Outcome) Watching(w Watch) Outcome {
	o.Watch |= w
	return o
}

// AfterRead is for a save that would be wrong if the cache were behind on the Node.
func (o Outcome) AfterRead() Outcome {
	o.Save, o.SaveAfterRead = nil, o.Save
	return o
}

// AsNotices turns the blockers of work that serves no entry into notices about its node.
func (o Outcome) AsNotices(node string) Outcome {
	for _, b := range o.Blockers {
		o.Notices = append(o.Notices, state.Notice{Kind: state.Failing, Node: node, Message: b.Object + ": " + b.Message})
	}
	o.Blockers = nil
	return o
}

// NeedsAction reports whether waiting will not clear one of the blockers.
func (o Outcome) NeedsAction() bool {
	return slices.ContainsFunc(o.Blockers, func(b cked.Blocker) bool { return b.NeedsAction })
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Clock words a time for a blocker.
func Clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
