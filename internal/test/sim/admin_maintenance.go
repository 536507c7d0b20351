package sim

import (
	"cmp"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/rollout"
)

// maintenanceCommands call the rules that ckecli does. One that they refuse does nothing.
var maintenanceCommands = map[string]func(*world, *arguments){
	// maintain NODE... [procedure=P]
	"maintain": func(w *world, a *arguments) { w.admin.submit(requestFor(cked.Maintenances, a)) },
	"end":      func(w *world, a *arguments) { w.admin.tell(a.machines(), requests.End) },
	"park":     func(w *world, a *arguments) { w.admin.tell(a.machines(), requests.Park) },
	"retry": func(w *world, a *arguments) {
		w.admin.tell(a.machines(), func(by requests.Actor, e *cked.Entry) bool {
			return (&requests.Approval{Retry: true}).Apply(by, e, w.machine(e.Node).node)
		})
	},
	// rollout NAME NODE... [queue=Q] [procedure=P] [waves=SIZES] [by-zone=true] [soak=SECONDS] [max-failures=N] [hold=true]
	"rollout": func(w *world, a *arguments) {
		order := rollout.Order{Name: a.shift(), Soak: time.Duration(a.number("soak", 0)) * time.Second, MaxFailures: a.number("max-failures", 0)}
		order.ByZone = a.flag("by-zone")
		a.reject(order.Waves.Set(cmp.Or(a.text("waves"), "1,100%")))
		if request := requestFor(a.queue(), a); len(request.Targets) > 0 {
			w.admin.saveRollout(order.Start(w.admin.actor(), w.stored, request))
		}
	},
	"pause": func(w *world, a *arguments) { w.admin.steer(a.shift(), rollout.Pause) },
	"abort": func(w *world, a *arguments) { w.admin.steer(a.shift(), rollout.Abort) },
	// resume NAME [NODE...] skips the nodes.
	"resume": func(w *world, a *arguments) {
		w.admin.steer(a.shift(), func(by requests.Actor, r *cked.Rollout) error { return rollout.Resume(by, r, w.stored, a.words) })
	},
}

// requestFor returns a request for those of a command's machines that have a Node, as if by a selector.
func requestFor(queue cked.Queue, a *arguments) *requests.Request {
	r := &requests.Request{Queue: queue, Approved: true, Hold: a.flag("hold"), Maintenance: cked.MaintenanceOrder{Procedure: a.text("procedure")}}
	for _, m := range a.machines() {
		if m.node != nil {
			r.Targets = append(r.Targets, requests.Target{Node: m.node})
		}
	}
	return r
}

func (adm *administrator) actor() requests.Actor { return requests.Actor{By: "admin", At: adm.time()} }

// view returns the Nodes as ckecli reads them.
func (adm *administrator) view() *live.View {
	view := live.NewView()
	for _, m := range adm.machines {
		if m.node != nil {
			put(view.Nodes, live.Key{Name: m.name}, m.node, m.node.ResourceVersion)
		}
	}
	return view
}

func (adm *administrator) submit(r *requests.Request) {
	if r.Validate(adm.stored.Cluster) != nil {
		return
	}
	if out := r.Apply(adm.actor(), adm.stored, adm.view()); len(out.Refusals) == 0 {
		adm.db.write(nil, func(next *state.State) {
			for _, e := range out.Changed {
				setEntry(next, e)
			}
		}, indexKey)
	}
}

// tell applies a verb to the open maintenance entries of some machines.
func (adm *administrator) tell(machines []*machine, verb func(requests.Actor, *cked.Entry) bool) {
	adm.amend(cked.Maintenances, machines, func(e *cked.Entry) bool { return !e.Status.Finished() && verb(adm.actor(), e) })
}

// steer applies a verb to a rollout, if there is one of that name.
func (adm *administrator) steer(name string, verb func(requests.Actor, *cked.Rollout) error) {
	if r := adm.stored.Rollout(name); r != nil {
		r = r.Clone()
		adm.saveRollout(r, verb(adm.actor(), r))
	}
}

// saveRollout is Store.SaveRollout, unless the rules have refused.
func (adm *administrator) saveRollout(r *cked.Rollout, refusal error) {
	if refusal != nil {
		adm.logf(operators, "refused: %s", refusal)
		return
	}
	adm.db.write(nil, func(next *state.State) { setRollout(next, r) }, settingsKey)
}
