// Package ckequeue converts reboot and repair entries to and from the form that CKE's client reads
// and writes. That form has no room for most of an entry, and the client drops what it does not
// know, so the whole entry is stored beside it.
package ckequeue

import (
	"errors"
	"fmt"
	"time"

	"github.com/cked/cked"
)

// Item is an entry of either queue in CKE's form.
type Item struct {
	Index int64 `json:"index,string"`
	// Node is the address of a node to reboot.
	Node string `json:"node,omitempty"`
	*Repair
	Status             Status    `json:"status"`
	LastTransitionTime time.Time `json:"last_transition_time"`
	DrainBackOffCount  int       `json:"drain_backoff_count,omitempty"`
	DrainBackOffExpire time.Time `json:"drain_backoff_expire"`
}

// Repair holds the fields that only the repair queue has.
type Repair struct {
	Address     string     `json:"address"`
	Nodename    string     `json:"nodename"`
	Serial      string     `json:"serial"`
	MachineType string     `json:"machine_type"`
	Operation   string     `json:"operation"`
	Step        int        `json:"step"`
	StepStatus  StepStatus `json:"step_status"`
	Deleted     bool       `json:"deleted"`
}

// Status is CKE's word for where an item stands.
type Status string

const (
	queued     Status = "queued"
	draining   Status = "draining"
	cancelled  Status = "cancelled"
	processing Status = "processing"
	succeeded  Status = "succeeded"
	failed     Status = "failed"
)

// StepStatus is CKE's word for where a repair's current step stands.
type StepStatus string

const (
	stepWaiting  StepStatus = "waiting"
	stepDraining StepStatus = "draining"
	stepWatching StepStatus = "watching"
)

// Of returns the item of a reboot or repair, or nil once it has left CKE's queue.
func Of(e *cked.Entry) *Item {
	if e.Status == cked.Cancelled || e.Status == cked.Done && e.Queue == cked.Reboots {
		return nil
	}
	item := &Item{Index: e.Index, Status: Status(e.Status), DrainBackOffCount: e.Requeues, DrainBackOffExpire: e.RetryAt}
	if n := len(e.Timeline); n > 0 {
		item.LastTransitionTime = e.Timeline[n-1].At.Truncate(time.Second)
	}
	if e.Queue == cked.Reboots {
		if item.Node = e.Address; e.Status == cked.Cancelling {
			item.Status = cancelled
		}
		return item
	}
	item.Repair = &Repair{
		Address: e.Address, Serial: e.Repair.Serial, MachineType: e.Repair.MachineType, Operation: e.Repair.Operation,
		Step: e.Repair.Step, StepStatus: stepWaiting, Deleted: e.Status == cked.Cancelling,
	}
	if e.Machine.UID != "" {
		item.Nodename = e.Node
	}
	item.Status = repairStatus(e)
	if e.Status == cked.Draining {
		item.StepStatus = stepDraining
	} else if e.Attempt != nil && e.Attempt.Run != nil {
		item.StepStatus = stepWatching
	}
	return item
}

func repairStatus(e *cked.Entry) Status {
	switch {
	case e.Status == cked.Held:
		return Status(cked.Held)
	case e.Result == cked.Succeeded:
		return succeeded
	case e.Result != "":
		// CKE's client takes any other word, such as "replaced", for a repair that is unfinished.
		return failed
	case e.AdmittedAt.IsZero():
		return queued
	}
	return processing
}

// Merge returns the entry that an item and what cked stored beside it make together. Either may be
// nil. The item has the last word on what CKE's client can change: a cancel, and the back-off.
func Merge(id cked.EntryID, item *Item, stored *cked.Entry) (*cked.Entry, error) {
	if item == nil {
		if stored != nil && Of(stored) != nil {
			return cancel(stored)
		}
		return stored, nil
	}
	e, dropped := stored, item.Status == cancelled || item.Repair != nil && item.Deleted
	// An entry that has left CKE's queue cannot be cancelled, so such an item stands for itself.
	if e == nil || dropped && Of(e) == nil {
		var err error
		if e, err = adopt(id, item); err != nil {
			return nil, err
		}
	}
	e.Requeues, e.RetryAt = max(item.DrainBackOffCount, 0), item.DrainBackOffExpire
	if dropped {
		return cancel(e)
	}
	return e, nil
}

// cancel adds no event to the timeline, since every read of the keys must give the same entry.
func cancel(e *cked.Entry) (*cked.Entry, error) {
	// As with ckecli, a cancel gives up on a machine that is overdue by then.
	if e.Status != cked.Cancelling && e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Overdue {
		e.Attempt.Run.Abandoned = true
	}
	if err := e.SetStatus(cked.Cancelling); err != nil {
		return nil, err
	}
	return e, nil
}

// adopt makes an entry of an item that someone else has written.
func adopt(id cked.EntryID, item *Item) (*cked.Entry, error) {
	e := &cked.Entry{Queue: id.Queue, Index: id.Index, Status: cked.Queued, Source: cked.FromRequest, Named: true, Address: item.Node}
	if id.Queue == cked.Repairs && item.Repair != nil {
		e.Address = item.Address
		e.Repair = &cked.RepairOrder{Operation: item.Operation, MachineType: item.MachineType, Serial: item.Serial}
	}
	if e.Node = e.Address; e.Address == "" || id.Queue == cked.Repairs && e.Repair == nil {
		return nil, errors.New("it names no machine")
	}
	switch status := item.Status; {
	case status == queued, status == draining, status == cancelled, e.Repair != nil && item.Deleted:
	case e.Repair != nil && (status == succeeded || status == failed):
		if err := e.SetStatus(cked.Done); err != nil {
			return nil, err
		}
		e.Result = cked.Result(status)
	default:
		// Its command may or may not have run, and running it twice is not cked's call.
		return nil, fmt.Errorf("its status is %q, and cked did not start it", status)
	}
	return e, nil
}
