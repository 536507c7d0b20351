package cked

import (
	"fmt"
	"slices"
)

// Status is where an entry stands.
type Status string

// The statuses of an entry.
const (
	Held          Status = "held"
	Queued        Status = "queued"
	Draining      Status = "draining"
	Removing      Status = "removing"
	Rebooting     Status = "rebooting"
	Repairing     Status = "repairing"
	InMaintenance Status = "in-maintenance"
	Returning     Status = "returning"
	Done          Status = "done"
	Cancelling    Status = "cancelling"
	Cancelled     Status = "cancelled"
)

// Finished reports whether the status is final.
func (s Status) Finished() bool { return s == Done || s == Cancelled }

// Cancellable reports whether a cancel can still take effect.
func (s Status) Cancellable() bool { return !s.Finished() && s != Removing && s != Cancelling }

// transitions holds every legal change of status. Any open entry that a backup brings back can be
// held, and any entry ends at once as Done if its machine turns out to be gone or replaced.
var transitions = map[Queue]map[Status][]Status{
	Decommissions: {
		Held:     {Queued, Cancelling, Done},
		Queued:   {Draining, Held, Removing, Cancelling, Done},
		Draining: {Removing, Queued, Held, Cancelling, Done},
		// It goes back to Draining if the delete surely failed or the proof of power-off is void, and to
		// Queued if the machine registers again.
		Removing:   {Done, Draining, Queued, Held},
		Cancelling: {Cancelled},
	},
	Reboots: {
		Held:       {Queued, Cancelling, Done},
		Queued:     {Draining, Held, Cancelling, Done},
		Draining:   {Rebooting, Queued, Held, Cancelling, Done},
		Rebooting:  {Done, Queued, Held, Cancelling},
		Cancelling: {Cancelled},
	},
	Repairs: {
		Held:       {Queued, Cancelling, Done},
		Queued:     {Draining, Repairing, Held, Cancelling, Done},
		Draining:   {Repairing, Queued, Held, Cancelling, Done},
		Repairing:  {Done, Draining, Queued, Held, Cancelling},
		Cancelling: {Cancelled},
		// A finished repair stays in its queue until it is deleted, which lifts the cordon of a failed one.
		Done: {Cancelling},
	},
	Maintenances: {
		Held:     {Queued, Cancelling, Done},
		Queued:   {Draining, Held, Cancelling, Done},
		Draining: {InMaintenance, Queued, Held, Cancelling, Done},
		// A procedure that is to be run again takes it back to InMaintenance.
		InMaintenance: {Returning, Queued, Held, Cancelling, Done},
		Returning:     {Done, InMaintenance, Queued, Held, Cancelling},
		Cancelling:    {Cancelled},
	},
}

// CanBecome reports whether the entry may go from its status to another one.
func (e *Entry) CanBecome(status Status) bool {
	return slices.Contains(transitions[e.Queue][e.Status], status)
}

// CheckStatus fails if the entry may not be given a status. Keeping the status is always legal.
func (e *Entry) CheckStatus(status Status) error {
	if status != e.Status && !e.CanBecome(status) {
		return fmt.Errorf("%s entry %d of %s is %s, and cannot become %s", e.Queue, e.Index, e.Node, e.Status, status)
	}
	return nil
}

// SetStatus is the one way in which an entry's status changes. An illegal change does nothing.
func (e *Entry) SetStatus(status Status) error {
	if err := e.CheckStatus(status); err != nil {
		return err
	}
	e.Status = status
	return nil
}
