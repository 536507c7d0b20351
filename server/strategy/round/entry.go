package round

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
)

// Entry is an open entry with what this round has found out about it.
type Entry struct {
	*cked.Entry
	Policy *Policy
	// Live is the Node of that name, whichever machine it is, or nil.
	Live *corev1.Node
	// Decided says that the entry is being changed or made, so that nothing more is done about it.
	Decided bool
	// OutOfScope says that the round leaves it as it is. Such an entry is Decided too.
	OutOfScope bool
	// Planned says that it is one of those that a plan is about.
	Planned bool
	// Proposed says that it is Planned and not stored yet, so there is nothing to approve.
	Proposed bool
	// Unrecorded says that it only stands in for a declared taint, and is not stored.
	Unrecorded bool

	binding             binding
	podsLeft            int
	blockers, condensed []cked.Blocker
}

// Ready reports whether the entry has a Node that is Ready.
func (e *Entry) Ready() bool { return e.Live != nil && live.Ready(e.Live) }

// Bound reports whether the Node is the very one that the entry was made for.
func (e *Entry) Bound() bool {
	if b := &e.binding; b.entry != e.Entry || b.node != e.Live {
		*b = binding{e.Entry, e.Live, e.Machine.Is(e.Live)}
	}
	return e.binding.bound
}

// binding is Bound's answer for one version of an entry and of its Node, as many stages ask.
type binding struct {
	entry *cked.Entry
	node  *corev1.Node
	bound bool
}

// Started reports whether the entry has its node, and no other can take it.
func (e *Entry) Started() bool { return e.Attempt != nil || e.Status == cked.Removing }

// Blocked reports whether this round has found a blocker for the entry so far.
func (e *Entry) Blocked() bool { return len(e.blockers)+len(e.condensed) > 0 }

// PodsLeft returns how many pods this round has found left to go so far.
func (e *Entry) PodsLeft() int { return e.podsLeft }

// HasBlocker reports whether one of those matches.
func (e *Entry) HasBlocker(match func(cked.Blocker) bool) bool {
	return slices.ContainsFunc(e.blockers, match) || slices.ContainsFunc(e.condensed, match)
}

// SharesMachine reports whether two entries are for one machine. One that has found no Node has an address in place of a name.
func (e *Entry) SharesMachine(other *Entry) bool {
	names := func(a, b *Entry) bool { return a.Live == nil && slices.Contains(roster.Names(b.Entry), a.Node) }
	return e.Node == other.Node || names(e, other) || names(other, e)
}

// Lane is where the tasks that change the entry's Node or pods run.
func (e *Entry) Lane() work.Lane { return work.Lane{Node: e.Node} }

// BackgroundLane is where its hooks and commands run.
func (e *Entry) BackgroundLane() work.Lane { return work.Lane{Node: e.Node, Background: true} }

// Approve returns the command line that approves the entry.
func (e *Entry) Approve(flags ...string) Command {
	return Command(strings.Join(append([]string{e.Queue.Command(), "approve", phrase.NodeArg(e.Node)}, flags...), " "))
}

// CancelCommand returns the command line that cancels the entry.
func (e *Entry) CancelCommand() Command { return Command(e.Policy.Cancel(e)) }

// Waiver returns a last clause with the command that waives a reason.
func (e *Entry) Waiver(reason cked.Reason) string {
	switch {
	case e.Unrecorded:
		return ""
	case e.Proposed:
		return "; --allow " + string(reason) + " waives this"
	}
	return "; " + e.Approve("--allow", string(reason)).String() + " waives this"
}

// VouchedDown reports whether a person has named the node in its present spell, or it is proved to be off.
func (e *Entry) VouchedDown() bool {
	return e.Live != nil && (e.NamedDown.Holds(e.Live) || e.PoweredOff.Holds(e.Live))
}

// TakenDown reports whether a node that is down is so because of its entry's command, or of
// whoever it is lent to.
func (e *Entry) TakenDown() bool {
	return e.Attempt != nil && e.Attempt.Slot && (e.Attempt.Run != nil || e.HandedOver() || e.Repair != nil && e.Repair.Step > 0)
}

// Back reports whether the entry's machine has come back, so that its node is being given back.
func (e *Entry) Back() bool { return e.Attempt != nil && !e.Attempt.BackAt.IsZero() }
