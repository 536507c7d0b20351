package drain

import (
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// Absence is some nodes that are about to be drained.
type Absence struct {
	// EntryOf returns the entry that drains a node, or nil if the node stays in service.
	EntryOf func(node string) *round.Entry
	// AtOnce is how many of them may be out together.
	AtOnce int
}

// outage is a workload that would have no Ready replica.
type outage struct {
	*live.Workload
	// ready are the replicas that it has now.
	ready    []*live.Pod
	why, fix string
}

// OutageEvent says which workloads an entry that is being admitted will leave with no Ready replica.
// It returns nil if there is none.
func OutageEvent(d *Drainer, e *round.Entry, absence Absence) *cked.Event {
	if e.Live == nil || !d.r.Drains(e) || d.r.Down(e) {
		return nil
	}
	var clauses []string
	event := d.r.Event(cked.EventOutage, "")
	for _, w := range d.endangeredOn(e, absence) {
		if o := outageOf(d, w, absence); o != nil {
			clauses = append(clauses, w.Describe()+" will have no Ready replica: "+o.why)
			event.Pods = append(event.Pods, podNames(o.ready)...)
		}
	}
	if len(clauses) == 0 {
		return nil
	}
	event.Message = phrase.Clip(strings.Join(clauses, "; "))
	return &event
}

func serving(pod *live.Pod) bool { return pod.Ready && pod.Running() }

func podNames(list []*live.Pod) []string {
	names := make([]string, len(list))
	for i, pod := range list {
		names[i] = pod.String()
	}
	return names
}

// workloadsOn returns the workloads that have a Ready replica on a node.
func (c *Cache) workloadsOn(node string) (found []*live.Workload) {
	for _, pod := range c.view.PodsOn(node) {
		if w := c.workloadOf(pod); w != nil && serving(pod) && !slices.Contains(found, w) {
			found = append(found, w)
		}
	}
	return found
}

// endangeredOn is workloadsOn without those that have a Ready replica on a node that stays, as most do.
func (d *Drainer) endangeredOn(e *round.Entry, absence Absence) (found []*live.Workload) {
	view := d.r.View
	for _, r := range d.Pods.replicasOn(e) {
		if d.servesElsewhere(r, absence) {
			continue
		}
		if w := view.WorkloadOf(r.pod); w != nil && !slices.Contains(found, w) {
			found = append(found, w)
		}
	}
	return found
}

// outageOf rehearses the drain of a workload in which no replacement ever gets Ready. If that takes
// every Ready replica, nothing makes the real drain wait for one. Otherwise it returns nil.
func outageOf(d *Drainer, w *live.Workload, absence Absence) *outage {
	o := &outage{Workload: w}
	// Nodes tend to leave in the order of their names, so a replica that stays is found sooner from the end.
	for _, owner := range slices.Backward(d.r.View.ControllersOf(w)) {
		for _, pod := range slices.Backward(d.r.View.PodsOf(owner)) {
			if !serving(pod) || d.PDBs.nodeless[pod.UID] {
				continue
			}
			if absence.EntryOf(pod.Node) == nil {
				return nil
			}
			o.ready = append(o.ready, pod)
		}
	}
	slices.Reverse(o.ready)
	if len(o.ready) == 0 || !absence.takesTogether(d, o.ready) {
		return nil
	}
	rehearsal := rehearsalOf(d)
	// The model is made on first use, and the room that the rehearsal takes in it counts for the round.
	defer func() { d.model = rehearsal.model }()
	// A replica that is not Ready is never paced, and may be the first of a stranded workload to go.
	for _, pod := range d.replicas.healthOf(w).unready {
		if e := absence.EntryOf(pod.Node); e != nil && pod.Node != "" {
			if next := rehearsal.nextMove(e, pod); next.Method == work.Evict && !next.Probe {
				rehearsal.book(e, next.Move)
			}
		}
	}
	for _, pod := range o.ready {
		e := absence.EntryOf(pod.Node)
		if d.Pods.Rules(e).Judge(pod).Action == pods.Leave {
			return nil
		}
		next := rehearsal.nextMove(e, pod)
		if next.surges || next.Probe || next.Method != work.Evict && next.Method != work.Delete {
			return nil
		}
		o.why, o.fix = explainOutage(d, e, w, &next)
		rehearsal.book(e, next.Move)
	}
	return o
}

// takesTogether reports whether some pods, all on absent nodes, can be missing at one time. One that
// is stranded by a node which never returns is missing from then on.
func (a Absence) takesTogether(d *Drainer, list []*live.Pod) bool {
	nodes := map[string]bool{}
	for _, pod := range list {
		if e := a.EntryOf(pod.Node); e.Policy.Returns || !slices.Contains(d.StrandedPods(e), pod) {
			nodes[pod.Node] = true
		}
	}
	return len(nodes) <= a.AtOnce
}

// rehearsalOf returns a drainer whose moves are booked in a ledger of its own.
func rehearsalOf(d *Drainer) *Drainer {
	r, rehearsal := *d.r, *d
	r.Ledger = d.r.Ledger.Fork()
	rehearsal.r, rehearsal.PDBs, rehearsal.stranding = &r, new(*d.PDBs), map[entryAndWorkload]bool{}
	rehearsal.PDBs.r, rehearsal.replicas = &r, newReplicas(&r, d.PDBs)
	return &rehearsal
}

// explainOutage words the move that takes a workload's last Ready replica.
func explainOutage(d *Drainer, e *round.Entry, w *live.Workload, last *nextMove) (why, fix string) {
	const addReplica = "run a second replica on another node"
	switch {
	case last.Baseline != nil && last.Baseline.Stranded:
		why, fix = errStranded.Error(), "make room for it on another node"
		if e.Policy.Returns {
			why += ", so it is down until the node is back"
		}
		if len(pinningVolumes(d.r.View, e, last.Pod)) > 0 {
			fix = "its volume is on this node, so " + addReplica
		}
		return why, fix
	case last.Method == work.Delete:
		return "its pods are deleted past their PodDisruptionBudget, as its namespace is not protected", "have protected_namespaces select that namespace"
	case last.Budget != nil:
		why, fix = "PodDisruptionBudget "+last.Budget.String()+" lets all its Ready replicas go", "have that budget keep one replica, and "+addReplica
		if d.Pods.Rules(e).AllowsSurge(last.Pod) && d.surgeable(last.Pod) == nil {
			fix += ", or pass --surge"
		}
		return why, fix
	case last.noSurge != nil && w.Kind == cked.KindDeployment:
		return "its last Ready replica cannot be surged, as " + last.noSurge.Error(), addReplica
	case d.r.Down(e):
		return "its node is down", addReplica
	case !last.Paced && e.Allows(cked.ReasonRecovery):
		return "it has no PodDisruptionBudget, and the wait for recovery is waived", "do without --allow recovery"
	case !last.Paced:
		return "it has no PodDisruptionBudget, and drain.without_pdb is evict", "add one, or set drain.without_pdb: protect"
	case w.Kind != cked.KindDeployment:
		return "it has one Ready replica, and only a Deployment can start the replacement first", addReplica
	}
	return "it has one Ready replica, and surge is turned off for it", "do without --surge=false and " + live.SurgeAnnotation + `: "false", or ` + addReplica
}
