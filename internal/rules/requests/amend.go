package requests

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
)

// Approval releases held entries, and waives what open ones wait on.
type Approval struct {
	// Named says that a person chose each entry by itself, which is what overrides a Node's opt-out.
	Named bool
	// Retry asks for a procedure that has failed to be run again.
	Retry bool
	Waivers
}

// Approvable reports whether an entry is open and nobody has cancelled it.
func Approvable(e *cked.Entry) bool { return !e.Status.Finished() && e.Status != cked.Cancelling }

// AppliesTo reports whether the approval can change an entry. A cancelling entry takes only the
// waivers of the blockers that can hold up its undoing.
func (a *Approval) AppliesTo(e *cked.Entry) bool {
	if a.Retry {
		// A machine that may only be booting is retried if it is named or overdue.
		return Retryable(e) && (a.Named || e.Maintenance.Retry || e.ProcedureFailed() || e.Attempt.Run.Overdue)
	}
	other := func(r cked.Reason) bool { return r != cked.ReasonAddress && r != cked.ReasonNodeNotWorking }
	helpsUndo := len(a.Allow) > 0 && !slices.ContainsFunc(a.Allow, other) && !a.Surge && !a.PoweredOff
	return Approvable(e) || e.Status == cked.Cancelling && helpsUndo
}

// Check returns the refusals that must stop the approval. node gives the Node of a name, or nil.
func (a *Approval) Check(entries []*cked.Entry, node func(name string) *corev1.Node) (refusals []Refusal) {
	for _, e := range entries {
		if cause := a.check(e, node(e.Node)); cause != nil {
			refusals = append(refusals, Refusal{e, cause})
		}
	}
	return refusals
}

// Apply changes an entry that has passed Check, and reports whether the approval applies to it.
// node is nil if the entry has no Node, or if that was not read.
func (a *Approval) Apply(by Actor, e *cked.Entry, node *corev1.Node) bool {
	switch {
	case !a.AppliesTo(e):
		return false
	case e.Status == cked.Cancelling:
		(&Waivers{Allow: a.Allow}).waive(by, e, node)
		return true
	case a.Named:
		e.NameNode(node)
	}
	if err := approve(by, e); err != nil {
		return false
	}
	a.waive(by, e, node)
	if a.Retry {
		retry(by, e)
	}
	return true
}

// approve releases a held entry, and takes any other out of the mass guard's count.
func approve(by Actor, e *cked.Entry) error {
	held := e.Status == cked.Held
	if e.HeldFor == cked.ReasonNodeOptOut && !e.Named || e.Approved && !held {
		return nil
	}
	if held {
		if err := e.SetStatus(cked.Queued); err != nil {
			return err
		}
	}
	e.Approved, e.HeldFor = true, ""
	e.Note(by.event(cked.EventApproved, ""))
	return nil
}

// OptedOut reports whether an entry is held for its Node's opt-out, or will be as soon as the server
// looks at it. Only naming the node releases it.
func OptedOut(e *cked.Entry, node *corev1.Node) bool {
	if e.Status == cked.Held {
		return e.HeldFor == cked.ReasonNodeOptOut
	}
	return (e.Status == cked.Queued || e.Status == cked.Draining) && roster.OptOut(e, node) != ""
}

// Cancel starts to undo an entry, and reports whether that was still possible.
func Cancel(by Actor, e *cked.Entry) bool { return e.Cancel(by.event(cked.EventCancelling, "")) }

// Forget lets the machine of a finished entry rejoin, and reports whether that changed the entry.
func Forget(by Actor, e *cked.Entry) bool {
	if e.Forgotten || !e.Status.Finished() {
		return false
	}
	e.Forgotten = true
	e.Note(by.event(cked.EventForgotten, ""))
	return true
}

// ResetBackoff lets an entry whose drain timed out try again now, and reports whether it was backing off.
func ResetBackoff(e *cked.Entry) bool {
	backingOff := e.Requeues > 0 || !e.RetryAt.IsZero()
	e.Requeues, e.RetryAt = 0, time.Time{}
	return backingOff
}
