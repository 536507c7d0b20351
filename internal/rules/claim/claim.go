// Package claim decides which state's server may work on a cluster. The claim never expires, so that
// a server which is paused or down is not bypassed.
package claim

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// Verdict is what a leader does about the Lease.
type Verdict int

// The verdicts.
const (
	// StandBy leaves the claim to its holder.
	StandBy Verdict = iota
	// Take writes the Lease anew.
	Take
	// Hold keeps a Lease that is this state's already.
	Hold
)

// Decide returns the verdict, and what the state must store before the leader acts on it. holder is
// nil if there is no Lease. takeOver is the value of --take-over.
//
// A generation is stored before it is written to the Lease, so a leader that finds a lower one there
// knows that it has yet to write its own.
func Decide(id cked.StateID, own state.Claim, holder *state.Holder, takeOver cked.StateID) (Verdict, state.Claim) {
	if holder == nil {
		if own.Imported || own.Generation == 0 {
			own.Generation, own.Imported = own.Generation+1, false
		}
		return Take, own
	}
	replaceable := holder.State == id || holder.State == own.Displaced
	switch {
	case holder.Uninstalling:
		return StandBy, own
	case replaceable && own.Imported:
		own.Generation, own.Imported = max(own.Generation, holder.Generation)+1, false
		return Take, own
	case replaceable && holder.Generation < own.Generation:
		return Take, own
	case holder.State == id && holder.Generation == own.Generation:
		if own.Displaced != takeOver {
			own.Displaced = ""
		}
		return Hold, own
	// The flag works once, or two servers that name each other would take turns for ever.
	case !replaceable && holder.State == takeOver:
		return Take, state.Claim{Generation: max(own.Generation, holder.Generation) + 1, Displaced: takeOver}
	}
	return StandBy, own
}

// Allows reports whether a state may be worked on by a program that takes no claim itself.
func Allows(holder *state.Holder, st *state.State) bool {
	return holder == nil || holder.State == st.ID && holder.Generation <= st.Claim.Generation && !st.Claim.Imported && !holder.Uninstalling
}

// Explain says why a server stands by, and what would end that.
func Explain(holder *state.Holder, id cked.StateID, own state.Claim) string {
	switch {
	case holder.Uninstalling:
		return fmt.Sprintf("%s is being uninstalled; if that was interrupted, run `ckecli uninstall` again", holder)
	case holder.State == id:
		return fmt.Sprintf("%s has the claim on this cluster, with a later copy of this state, so this one does no work; "+
			"stop it, or export that copy and import it here", holder)
	case holder.State == own.Displaced:
		return fmt.Sprintf("%s has taken the claim on this cluster back, so this server does no work; "+
			"to take it again, stop that one and run `kubectl -n kube-system delete lease cked`", holder)
	}
	return fmt.Sprintf("%s has the claim on this cluster, so this server does no work; "+
		"use that one, or restart this one with --take-over=%s if that one is gone for good", holder, holder.State)
}
