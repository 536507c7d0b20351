package requests

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
)

// Waivers change how an entry is drained, for as long as it is open.
type Waivers struct {
	Allow []cked.Reason
	// Surge asks for every pod to be surged that can be, and NoSurge for none.
	Surge, NoSurge bool
	// PoweredOff is a person's word that the machine is off.
	PoweredOff bool
	Consent    Consent
}

// SuitQueue fails if the waivers are not for entries of this queue.
func (w *Waivers) SuitQueue(queue cked.Queue) error {
	if queue == cked.Decommissions && slices.Contains(w.Allow, cked.ReasonQuorum) {
		return errors.New("nothing waives quorum for a decommission, because the member would not come back; mend or retire the unhealthy members first")
	}
	return nil
}

// check refuses a word on power that the Node contradicts.
func (w *Waivers) check(e *cked.Entry, node *corev1.Node) error {
	switch {
	case !w.PoweredOff:
	case !e.Machine.Is(node):
		return ErrNodeGone
	case cked.NotReadySpellOf(node) == nil:
		return ErrNodeReady
	}
	return nil
}

// waive puts the waivers on an entry that has passed check, and on its timeline.
func (w *Waivers) waive(by Actor, e *cked.Entry, node *corev1.Node) {
	var fresh []string
	for _, reason := range w.Allow {
		if reason.Waivable() && !e.Allows(reason) {
			e.Allow, fresh = append(e.Allow, reason), append(fresh, string(reason))
		}
	}
	if len(fresh) > 0 {
		e.Note(by.event(cked.EventWaived, strings.Join(fresh, ",")))
	}
	w.Consent.Record(by, e)
	if w.Surge && !e.Surge {
		e.Surge, e.NoSurge = true, false
		e.Note(by.event(cked.EventApproved, "surge"))
	}
	if w.NoSurge && !e.NoSurge {
		e.Surge, e.NoSurge = false, true
		e.Note(by.event(cked.EventApproved, "no surge"))
	}
	if w.PoweredOff && e.Machine.Is(node) && !e.PoweredOff.Holds(node) {
		e.PoweredOff = cked.NotReadySpellOf(node)
		e.Note(by.event(cked.EventPoweredOff, "--powered-off"))
	}
}

// LeaveDataInTheWay reports whether some of these blockers need a consent that the waivers do not give.
func (w *Waivers) LeaveDataInTheWay(blockers []cked.Blocker) bool {
	return slices.ContainsFunc(blockers, func(b cked.Blocker) bool {
		return (b.Reason == cked.ReasonEmptyDir || b.Reason == cked.ReasonLocalVolume) && !slices.Contains(w.Allow, b.Reason)
	})
}

// Consent is the data that a person has seen listed and agreed to lose, by node.
type Consent map[string][]pods.Data

// Record puts the consent for an entry's node on the entry, and on its timeline.
func (c Consent) Record(by Actor, e *cked.Entry) {
	var names []string
	for _, data := range c[e.Node] {
		if !slices.Contains(e.MayLose, data.ID) {
			e.MayLose, names = append(e.MayLose, data.ID), append(names, strings.TrimSpace(data.Pod+" "+data.String()))
		}
	}
	if len(names) > 0 {
		e.Note(by.event(cked.EventWaived, phrase.Clip("agreed at the prompt to lose "+phrase.List(names))))
	}
}
