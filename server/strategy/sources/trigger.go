package sources

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/round"
)

// trigger is one of cluster.yml, with its sign taken apart.
type trigger struct {
	cked.Trigger
	queue    cked.Queue
	sign     cked.Sign
	signText string
}

// triggers wants entries for the Nodes that have shown a trigger's sign for long enough, and withdraws
// those that have yet to start when it goes.
func triggers(r *round.Round) (w wants) {
	var all []*trigger
	for _, t := range r.State.Cluster.Triggers {
		sign := t.When.Signs()[0]
		all = append(all, &trigger{t, cked.Queue(t.Action), sign, sign.String()})
	}
	for _, e := range r.Open {
		if why := causeGone(r, all, e); why != "" {
			w.withdraw = append(w.withdraw, withdrawal{e, why})
		}
	}
	if len(all) == 0 && len(r.State.Causes) == 0 {
		return w
	}
	open := map[string][]*round.Entry{}
	for _, e := range r.Open {
		open[e.Node] = append(open[e.Node], e)
	}
	for _, s := range subjects(r) {
		w.watch(r, all, s, open[s.name])
	}
	return w
}

// causeGone returns why a triggered entry that has yet to start is no longer wanted, or nothing.
func causeGone(r *round.Round, all []*trigger, e *round.Entry) string {
	if e.Source != cked.FromTrigger || e.Trigger == nil || e.Decided || !e.Bound() || e.Status != cked.Queued && e.Status != cked.Held {
		return ""
	}
	switch i := slices.IndexFunc(all, func(t *trigger) bool { return t.Name == e.Trigger.Name }); {
	case i < 0:
		return "cluster.yml no longer has the trigger " + e.Trigger.Name
	case all[i].queue != e.Queue || e.Maintenance != nil && e.Maintenance.Procedure != all[i].Procedure:
		return "the trigger " + e.Trigger.Name + " asks for other work now"
	case !r.Roster.Manages(e.Live):
		return "node_selector leaves it out"
	case r.KeptCordonedBy(e.Live) != nil:
		return "another entry has taken the node out of service"
	case !marks.Shows(e.Live, all[i].sign):
		return "the Node no longer has the " + all[i].signText
	}
	return ""
}

// subjects returns the managed Nodes, and the other nodes of which something is remembered.
func subjects(r *round.Round) (all []subject) {
	entries := map[string][]*cked.Entry{}
	for _, e := range r.State.Entries {
		if e.Trigger != nil {
			entries[e.Node] = append(entries[e.Node], e)
		}
	}
	for _, node := range r.Roster.Managed {
		all = append(all, subject{node.Name, node, entries[node.Name]})
	}
	for name := range r.State.Causes {
		if node := r.View.Node(name); node == nil || !r.Roster.Manages(node) {
			all = append(all, subject{name, nil, entries[name]})
		}
	}
	return all
}

// watch lets every trigger look at one node, which gets one entry at a time.
func (w *wants) watch(r *round.Round, all []*trigger, s subject, open []*round.Entry) {
	stored := r.State.Causes[s.name]
	var next state.Causes
	for _, t := range all {
		c, wake := observe(r, t, s, stored[t.Name])
		if !wake.IsZero() {
			w.ask(r.WakeAt(wake))
		}
		if !c.Present() && c.Flaps == 0 && c.Counted == nil {
			continue
		}
		if next == nil {
			next = state.Causes{}
		}
		next[t.Name] = c
		// An entry names its cause by Since, so that has to be stored first.
		settled := c.Present() && c.Since.Equal(stored[t.Name].Since)
		busy := slices.ContainsFunc(open, func(e *round.Entry) bool { return e.Trigger != nil || e.Queue == t.queue })
		if settled && !busy && !s.takenOut(r) {
			w.fire(r, t, s, c)
		}
	}
	if !reflect.DeepEqual(next, stored) {
		if w.causes == nil {
			w.causes = map[string]state.Causes{}
		}
		w.causes[s.name] = next
	}
}

// fire wants an entry for a cause that is present, or says why it gets none.
func (w *wants) fire(r *round.Round, t *trigger, s subject, c state.Cause) {
	switch due := c.Since.Add(t.For.Duration); {
	case c.Fired:
		w.notice(state.TriggerOutlasted, s.name, fmt.Sprintf(
			"the Node still has the %s, and the %s that trigger %s made for it has ended; the trigger fires again only once that has cleared",
			t.signText, t.queue, t.Name))
	case r.Now.Before(due):
		w.ask(r.WakeAt(due))
	case len(c.Counted) >= t.DailyLimit():
		starts := slices.SortedFunc(maps.Values(c.Counted), time.Time.Compare)
		free := starts[len(starts)-t.DailyLimit()].Add(day)
		w.notice(state.TriggerLimit, s.name, fmt.Sprintf(
			"the Node has the %s again, but trigger %s has reached max_per_node_per_day: %d until %s; find out why it comes back, or raise the limit",
			t.signText, t.Name, t.DailyLimit(), free.UTC().Format(time.RFC3339)))
		w.ask(r.WakeAt(free))
	case r.Paused(t.queue).Stop:
	// A batch is of one queue. Storing it starts the round that makes the next.
	case len(w.create) > 0 && (w.create[0].Queue != t.queue || w.create[len(w.create)-1].Node == s.name):
	default:
		w.create = append(w.create, triggeredEntry(r, t, s, c))
	}
}

// triggeredEntry is neither named nor approved: nobody but the node may have asked for it.
func triggeredEntry(r *round.Round, t *trigger, s subject, c state.Cause) *cked.Entry {
	why := fmt.Sprintf("trigger %s: the Node has the %.200s", t.Name, t.signText)
	e := cked.NewEntry(0, s.node, cked.FromTrigger, cked.Event{At: r.Now, Message: why})
	e.Queue, e.Reason, e.Trigger = t.queue, why, &cked.TriggerRef{Name: t.Name, Since: c.Since}
	if e.Queue == cked.Maintenances {
		e.Maintenance = &cked.MaintenanceOrder{Procedure: t.Procedure}
	} else {
		e.Address = append(slices.Clone(e.Machine.Addresses), e.Node)[0]
	}
	return e
}
