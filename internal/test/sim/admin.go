package sim

import (
	"maps"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// administrator is a person with ckecli.
type administrator struct{ *world }

// adminCommands write to etcd what those of ckecli do. One that ckecli would refuse does nothing.
var adminCommands = map[string]func(*world, *arguments){
	// add NODE... [hold=true] [keep-node=true], and the options of approve
	"add": func(w *world, a *arguments) {
		hold, keep, waive := a.flag("hold"), a.flag("keep-node"), w.admin.waivers(a)
		w.admin.request(cked.Decommissions, a.machines(), func(index int64, m *machine) *cked.Entry {
			if e := w.stored.Latest(cked.Decommissions)[m.name]; e != nil && approvable(e) && e.Result == "" && e.Machine.Runs(m.node) {
				return nil
			}
			e := cked.NewEntry(index, m.node, cked.FromRequest, w.admin.event(cked.EventRequested))
			if e.Approved, e.KeepNode = true, keep; hold {
				e.Hold(cked.ReasonHold, w.admin.event(cked.EventHeld))
			}
			waive(e)
			return e
		})
	},
	"reboot": func(w *world, a *arguments) {
		w.admin.request(cked.Reboots, a.machines(), func(index int64, m *machine) *cked.Entry {
			e := cked.NewReboot(index, m.node, addressOf(m.node), w.admin.event(cked.EventRequested))
			w.admin.name(e, m)
			return e
		})
	},
	// repair NODE... [bound=true] asks for the operation "mend" of the machine type "server". bound
	// stands for a ckecli that can read the Node.
	"repair": func(w *world, a *arguments) {
		bound := a.flag("bound")
		w.admin.request(cked.Repairs, a.machines(), func(index int64, m *machine) *cked.Entry {
			address := addressOf(m.node)
			if len(w.reporting(address)) > 1 || w.ordered[address] != nil && w.ordered[address] != m {
				address = m.name
			}
			w.ordered[address] = m
			e := cked.NewRepair(index, address, cked.RepairOrder{Operation: "mend", MachineType: "server"}, cked.FromRequest, w.admin.event(cked.EventRequested))
			if bound {
				e.Node, e.Machine = m.name, cked.MachineOf(m.node)
			}
			w.admin.name(e, m)
			return e
		})
	},
	// approve NODE... [queue=Q] [allow=REASON,...] [surge=BOOL] [powered-off=true] [selected=true], where the last stands for -l
	"approve": func(w *world, a *arguments) {
		waive := w.admin.waivers(a)
		w.admin.amend(a.queue(), a.machines(), func(e *cked.Entry) bool {
			if !approvable(e) {
				return false
			}
			e.Approved, e.HeldFor = true, ""
			if e.Status == cked.Held {
				if err := e.SetStatus(cked.Queued); err != nil {
					w.failf("approve: %v", err)
				}
			}
			e.Note(w.admin.event(cked.EventApproved))
			waive(e)
			return true
		})
	},
	// cancel NODE... [queue=Q]
	"cancel": func(w *world, a *arguments) {
		w.admin.amend(a.queue(), a.machines(), func(e *cked.Entry) bool { return e.Cancel(w.admin.event(cked.EventCancelling)) })
	},
	"forget": func(w *world, a *arguments) {
		w.admin.amend(cked.Decommissions, a.machines(), func(e *cked.Entry) bool {
			remembered := !e.Forgotten
			e.Forgotten = true
			return remembered && e.Status.Finished()
		})
	},
	"disable": func(w *world, a *arguments) { w.admin.setPaused(a.queue(), true) },
	"enable":  func(w *world, a *arguments) { w.admin.setPaused(a.queue(), false) },
	// list NODE... stores the cluster again, with these as its nodes.
	"list": func(w *world, a *arguments) {
		c := *w.stored.Cluster
		c.Nodes = nil
		for _, name := range a.words {
			c.Nodes = append(c.Nodes, cked.Node{Hostname: name})
		}
		w.db.setCluster(&c)
	},
	"corrupt": func(w *world, _ *arguments) { w.db.corrupt() },
	// constraints [control-plane-count=N] [maximum-unreachable-nodes-for-reboot=N]
	"constraints": func(w *world, a *arguments) {
		w.db.write(nil, func(next *state.State) {
			next.Constraints.ControlPlaneCount = a.number("control-plane-count", 1)
			next.Constraints.MaximumUnreachableNodesForReboot = a.number("maximum-unreachable-nodes-for-reboot", 0)
		}, settingsKey)
	},
}

func approvable(e *cked.Entry) bool { return !e.Status.Finished() && e.Status != cked.Cancelling }

func (adm *administrator) event(kind cked.EventKind) cked.Event {
	return cked.Event{At: adm.time(), Kind: kind, By: "admin"}
}

// request stores a new entry for each of some machines that has a Node, as one request.
func (adm *administrator) request(queue cked.Queue, machines []*machine, entry func(index int64, m *machine) *cked.Entry) {
	first := adm.stored.NextIndex[queue]
	adm.db.write(nil, func(next *state.State) {
		for _, m := range machines {
			if m.node == nil {
				continue
			}
			if e := entry(next.NextIndex[queue], m); e != nil {
				e.Request = first
				setEntry(next, e)
			}
		}
	}, indexKey)
}

// amend offers edit a copy of each entry of some machines, and stores those that it has changed.
func (adm *administrator) amend(queue cked.Queue, machines []*machine, edit func(*cked.Entry) bool) {
	adm.db.write(nil, func(next *state.State) {
		for _, e := range adm.stored.Entries {
			if e.Queue == queue && slices.Contains(machines, adm.machine(e.Node)) {
				if e = e.Clone(); edit(e) {
					setEntry(next, e)
				}
			}
		}
	})
}

func (adm *administrator) waivers(a *arguments) func(*cked.Entry) {
	allow, surge, poweredOff, selected := a.text("allow"), a.text("surge"), a.flag("powered-off"), a.flag("selected")
	return func(e *cked.Entry) {
		for reason := range strings.FieldsFuncSeq(allow, func(r rune) bool { return r == ',' }) {
			e.Allow = append(e.Allow, cked.Reason(reason))
		}
		if surge != "" {
			e.Surge, e.NoSurge = surge == "true", surge == "false"
		}
		m := adm.machine(e.Node)
		if !selected && e.Machine.Is(m.node) {
			adm.name(e, m)
		}
		// This administrator never vouches for a machine that runs.
		if poweredOff && m.power == off && e.Machine.Is(m.node) {
			e.PoweredOff = cked.NotReadySpellOf(m.node)
			adm.check.vouched(e, m)
		}
	}
}

// name is what comes of a person naming a node, which matters if it is not Ready.
func (adm *administrator) name(e *cked.Entry, m *machine) {
	e.NameNode(m.node)
	adm.check.vouched(e, m)
}

func (adm *administrator) setPaused(queue cked.Queue, paused bool) {
	adm.db.write(nil, func(next *state.State) {
		next.Paused = maps.Clone(next.Paused)
		next.Paused[queue] = paused
	}, settingsKey)
}
