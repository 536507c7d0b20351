// Package requests holds the rules for what a person asks of a queue: making entries, merging a
// request into an open entry, approving, waiving and cancelling. It does no I/O. A front end reads
// the state and the Nodes, calls these rules, stores the result, and words the refusals.
package requests

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

// MaxRemark bounds, in bytes, the reason and the batch name that a request puts on each entry.
const MaxRemark = 1000

// ErrRemarkTooLong says that a reason or a batch name is longer than MaxRemark.
var ErrRemarkTooLong = fmt.Errorf("a reason or a batch name takes up to %d bytes", MaxRemark)

// Actor is who asks, and when.
type Actor struct {
	By string
	At time.Time
}

func (a Actor) event(kind cked.EventKind, message string) cked.Event {
	return cked.Event{At: a.At, Kind: kind, By: a.By, Message: message}
}

// Target is a machine that a request is for.
type Target struct {
	// Node may be nil for a repair. The server then finds out whether that machine has one.
	Node *corev1.Node
	// Address is what the commands of a reboot or repair get.
	Address string
}

// Request asks for some machines to go through a queue.
type Request struct {
	Queue   cked.Queue
	Targets []Target
	// Repair is the work that a request to the repair queue orders.
	Repair cked.RepairOrder
	// Maintenance is the work that a request to the maintenance queue orders.
	Maintenance   cked.MaintenanceOrder
	Reason, Batch string
	// NotBefore is when the entries may start at the earliest. Zero leaves that of an open entry as it is.
	NotBefore time.Time
	// Hold makes the entries wait for an Approval.
	Hold     bool
	KeepNode bool
	// Adopt takes over the Nodes that another state has marked, which are otherwise refused.
	Adopt bool
	// Approved says that a person has named or confirmed each node.
	Approved bool
	// Named says that they gave the names, and not a selector.
	Named bool
	Waivers
}

// Outcome is what a request comes to. It must not be stored if there are refusals.
type Outcome struct {
	// Entries has one for each target that is not repeated: a new one, or its open one as the request leaves it.
	Entries []*cked.Entry
	// Made are the new ones among them, and Merged are the others.
	Made, Merged []*cked.Entry
	// Repeated are the stored entries that stand for the remaining targets, which get no other.
	Repeated []*cked.Entry
	// Changed are those that have to be stored.
	Changed  []*cked.Entry
	Refusals []Refusal
}

// Validate checks what does not depend on the targets, so it can run before they are looked up.
// c is nil if the settings are out of reach, and left for the server to check.
func (r *Request) Validate(c *cked.Cluster) error {
	if len(r.Reason) > MaxRemark || len(r.Batch) > MaxRemark {
		return ErrRemarkTooLong
	}
	if err := r.SuitQueue(r.Queue); err != nil {
		return err
	}
	if check := queues[r.Queue].checkSettings; check != nil && c != nil {
		return check(r, c)
	}
	return nil
}

// Apply works out the entries of a valid request, and changes neither st nor view. view needs only
// the Nodes, and may be nil for a repair.
func (r *Request) Apply(by Actor, st *state.State, view *live.View) (out Outcome) {
	rules, latest, first := queues[r.Queue], st.Latest(r.Queue), st.NextIndex[r.Queue]
	batched := r.Batched(st)
	for _, target := range r.Targets {
		var e, last *cked.Entry
		node := target.Node
		if node != nil {
			last = latest[node.Name]
		}
		adoptedAway := last != nil && marks.AdoptedFrom(node, st.ID, last.ID())
		covered := last != nil && rules.covers != nil && rules.covers(last, node) && !adoptedAway
		if earlier := r.repeats(batched, last, target); earlier != nil && (earlier != last || !covered && !adoptedAway) {
			out.Repeated = append(out.Repeated, earlier)
			continue
		}
		if covered {
			e = last.Clone()
			out.refuse(e, rules.merge(r, by, e, node))
			out.Merged = append(out.Merged, e)
		} else {
			e = rules.create(r, first+int64(len(out.Made)), target, by.event(cked.EventRequested, r.Reason))
			e.Request, e.Reason, e.Batch, e.NotBefore = first, r.Reason, r.Batch, r.NotBefore
			e.Approved, e.Named, e.NamedDown = r.Approved, r.Named, nil
			if r.Named && node != nil {
				e.NameNode(node)
			}
			if r.Hold {
				hold(by, e)
			}
			out.Made = append(out.Made, e)
		}
		out.refuse(e, r.adopt(by, st, e, target.Node))
		out.refuse(e, r.check(e, target.Node))
		r.waive(by, e, target.Node)
		out.Entries = append(out.Entries, e)
	}
	if rules.guard != nil {
		rules.guard(st, view, out.Made, by.At)
	}
	for _, e := range out.Entries {
		if !reflect.DeepEqual(e, st.Entry(e.ID())) {
			out.Changed = append(out.Changed, e)
		}
	}
	return out
}

func (out *Outcome) refuse(e *cked.Entry, cause error) {
	if cause != nil {
		out.Refusals = append(out.Refusals, Refusal{e, cause})
	}
}

// takeOver makes an open entry the request's own. Only an Approval lifts a hold that was asked for.
func (r *Request) takeOver(by Actor, e *cked.Entry, node *corev1.Node) error {
	if r.Named {
		e.NameNode(node)
	}
	if !r.NotBefore.IsZero() && !r.NotBefore.Equal(e.NotBefore) && e.Attempt == nil {
		e.NotBefore = r.NotBefore
		e.Note(by.event(cked.EventRequested, "not before "+r.NotBefore.UTC().Format(time.RFC3339)))
	}
	switch {
	case r.NotBefore.After(by.At) && e.Attempt != nil, r.Hold && e.Status != cked.Held, r.KeepNode && !e.KeepNode && e.Status == cked.Removing:
		return ErrTooLate
	case !r.Approved:
		return nil
	}
	if e.Source != cked.FromRequest || r.KeepNode && !e.KeepNode || r.Batch != "" && r.Batch != e.Batch || r.Reason != "" && r.Reason != e.Reason {
		e.Source, e.RequestedBy, e.KeepNode = cked.FromRequest, cmp.Or(e.RequestedBy, by.By), e.KeepNode || r.KeepNode
		e.Reason, e.Batch = cmp.Or(r.Reason, e.Reason), cmp.Or(r.Batch, e.Batch)
		e.Note(by.event(cked.EventRequested, r.Reason))
	}
	switch {
	case e.HeldFor == cked.ReasonHold:
		return nil
	case r.Hold:
		hold(by, e)
		return nil
	}
	return approve(by, e)
}

func hold(by Actor, e *cked.Entry) {
	e.Hold(cked.ReasonHold, by.event(cked.EventHeld, "it was added with --hold"))
}
