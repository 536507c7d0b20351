package roster

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

// OptOut says why a Node must be left alone for as long as nobody names it, or returns nothing.
func OptOut(e *cked.Entry, node *corev1.Node) string {
	if e.Named || node == nil {
		return ""
	}
	for _, key := range [...]string{live.DoNotDisruptAnnotation, live.KarpenterAnnotation} {
		if value := node.Annotations[key]; value != "" && value != "false" && !marks.AddedByUs(node, key) {
			return "its Node has the annotation " + key + ", so it has to be approved by name"
		}
	}
	return ""
}

// Guard holds those entries of a new batch that need a person's word: the ones whose Node has
// opted out, and all that are unapproved if there are too many.
func (r *Roster) Guard(st *state.State, batch []*cked.Entry, now time.Time) {
	for _, e := range batch {
		if why := OptOut(e, r.view.Node(e.Node)); why != "" && e.HeldFor == "" {
			e.Hold(cked.ReasonNodeOptOut, cked.Event{At: now, Message: why})
		}
	}
	r.GuardMass(st, batch, now)
}
