package requests

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
)

// queueRules is all that differs between the queues when a request is made. Only create is required.
type queueRules struct {
	// checkSettings fails if cluster.yml does not say how to do the work.
	checkSettings func(*Request, *cked.Cluster) error
	create        func(r *Request, index int64, target Target, requested cked.Event) *cked.Entry
	// covers reports whether a node's newest entry gives all that a new one would. If it does, the
	// request goes into that entry by merge.
	covers func(*cked.Entry, *corev1.Node) bool
	merge  func(*Request, Actor, *cked.Entry, *corev1.Node) error
	// guard holds the new entries that need a person's word.
	guard func(st *state.State, view *live.View, made []*cked.Entry, now time.Time)
}

var queues = map[cked.Queue]queueRules{
	cked.Decommissions: {
		create: func(r *Request, index int64, target Target, requested cked.Event) *cked.Entry {
			e := cked.NewEntry(index, target.Node, cked.FromRequest, requested)
			e.KeepNode = r.KeepNode
			return e
		},
		covers: func(e *cked.Entry, node *corev1.Node) bool {
			return Approvable(e) && e.Result == "" && e.Machine.Runs(node)
		},
		merge: (*Request).takeOver,
		guard: holdUnconfirmed,
	},
	cked.Reboots: {
		checkSettings: func(_ *Request, c *cked.Cluster) error {
			if len(c.Reboot.RebootCommand) == 0 {
				return errors.New("cluster.yml has no reboot.reboot_command; add one, and store it with `ckecli cluster set`")
			}
			return nil
		},
		create: func(_ *Request, index int64, target Target, requested cked.Event) *cked.Entry {
			return cked.NewReboot(index, target.Node, target.Address, requested)
		},
		// One that has yet to run its command gives all that a second reboot would.
		covers: func(e *cked.Entry, _ *corev1.Node) bool {
			return e.Status == cked.Held || e.Status == cked.Queued || e.Status == cked.Draining
		},
		merge: (*Request).takeOver,
		guard: holdUnconfirmed,
	},
	cked.Maintenances: {
		checkSettings: (*Request).checkMaintenance,
		create: func(r *Request, index int64, target Target, requested cked.Event) *cked.Entry {
			return cked.NewMaintenance(index, target.Node, r.Maintenance, cked.FromRequest, requested)
		},
		covers: func(e *cked.Entry, node *corev1.Node) bool {
			return Approvable(e) && !e.Maintenance.Ended && e.Machine.Runs(node)
		},
		merge: (*Request).mergeMaintenance,
		guard: holdUnconfirmed,
	},
	cked.Repairs: {
		checkSettings: func(r *Request, c *cked.Cluster) error {
			_, err := c.Repair.Find(r.Repair)
			return err
		},
		create: func(r *Request, index int64, target Target, requested cked.Event) *cked.Entry {
			e := cked.NewRepair(index, target.Address, r.Repair, cked.FromRequest, requested)
			if node := target.Node; node != nil {
				e.Node, e.Machine = node.Name, cked.MachineOf(node)
			}
			return e
		},
	},
}

func holdUnconfirmed(st *state.State, view *live.View, made []*cked.Entry, now time.Time) {
	roster.New(view, st.Cluster).Guard(st, made, now)
}
