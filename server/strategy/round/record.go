package round

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// What an entry's progress remembers for later. It is kept there, and not on the entry, so that
// writing it never gets in the way of a cancel.

// maxWaits bounds an entry's waits, besides maxPerReason. The shortest go first.
const maxWaits = 50

// waitsAfter adds to the stored waits the stored blockers that are not among the current ones.
// Ages are in whole seconds, so a blocker that comes and goes within one adds nothing.
func waitsAfter(stored state.Progress, current []cked.Blocker, now time.Time) []cked.Event {
	waits := slices.Clone(stored.Waits)
	for n, b := range stored.Blockers {
		seconds := now.Unix() - b.Since.Unix()
		// A PodDisruptionBudget has a blocker for each of its workloads, and is one wait.
		if seconds <= 0 || slices.ContainsFunc(current, b.SameCause) || slices.ContainsFunc(stored.Blockers[:n], b.SameCause) {
			continue
		}
		if i := slices.IndexFunc(waits, func(w cked.Event) bool { return w.Reason == b.Reason && w.Object == b.Object }); i >= 0 {
			seconds += waits[i].Seconds
			waits = slices.Delete(waits, i, i+1)
		}
		message := fmt.Sprintf("%s on %s: %s", time.Duration(seconds)*time.Second, b.Reason, b.Object)
		if b.Reason == cked.ReasonHook {
			message += ": " + b.Message
		}
		waits = append(waits, cked.Event{At: now.UTC(), Kind: cked.EventWaited, Message: message, Reason: b.Reason, Object: b.Object, Seconds: seconds})
	}
	return longest(waits)
}

func longest(waits []cked.Event) (kept []cked.Event) {
	slices.SortStableFunc(waits, func(a, b cked.Event) int { return cmp.Compare(b.Seconds, a.Seconds) })
	counts := map[cked.Reason]int{}
	for _, w := range waits {
		if counts[w.Reason]++; counts[w.Reason] <= maxPerReason && len(kept) < maxWaits {
			kept = append(kept, w)
		}
	}
	return kept
}

// MetadataOf returns the labels and annotations of an entry's Node as last seen, or nil if they never were.
func MetadataOf(r *Round, e *Entry) *cked.NodeMetadata {
	if e.Live == nil || !e.Machine.Runs(e.Live) {
		return r.State.Progress[e.ID()].LastSeen
	}
	return cked.MetadataOf(e.Live)
}

// keptMetadata is MetadataOf, if a step may need it after the Node has gone.
func keptMetadata(r *Round, e *Entry) *cked.NodeMetadata {
	if e.Policy.Returns && e.Attempt == nil || e.Status.Finished() || len(r.Settings.Hooks)+len(r.Steps) == 0 {
		return nil
	}
	return MetadataOf(r, e)
}
