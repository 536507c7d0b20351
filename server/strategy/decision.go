package strategy

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/declare"
	drain "github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/op"
)

const (
	// maxTasks bounds the tasks under way, so that each gets done well within its deadline.
	maxTasks = 64
	// slow is when a task stops counting towards maxTasks, or holding up others in any way.
	slow = 2 * time.Second
)

// decision is a Decision being worked out.
type decision struct {
	Snapshot
	Decision
	now         time.Time
	settings    *cked.Decommission
	roster      *roster.Roster
	declaration *declare.Declaration
	// assets is nil while there is no reply of sabakan to go by.
	assets *assets

	// open are the unfinished entries, oldest first, and byNode the one that has each node.
	open   []*entry
	byNode map[string]*entry
	// finished holds, for the Nodes that exist, the entries that are over, oldest first.
	finished map[string][]*cked.Entry
	// entered are the Nodes that have an entry, open or not.
	entered map[*corev1.Node]bool
	// unprepared are the requests with a node that has yet to be marked or cordoned.
	unprepared map[request]bool
	// candidates are the queued entries that only wait for the gates.
	candidates []*entry
	// memberNodes names the Nodes that have the address of a member of the cluster's etcd.
	memberNodes map[string]bool
	// created says that this decision has made a batch of decommissions.
	created bool

	// taken are the lanes that this decision has given a task, and capacity how many more it may.
	taken    map[work.Lane]bool
	capacity int
	// spent counts the evictions that each budget's status has not paid for yet.
	spent        map[live.Key]int
	budgets      map[live.Kin][]*live.Budget
	surges       map[types.UID]*surge
	explanations map[explanation]*cked.Blocker
	notices      []state.Notice
	// updating says that some Node is not as declared yet.
	updating bool
	// returned holds the progress of finished entries whose machine is back.
	returned []*entry
}

type request struct {
	queue cked.Queue
	first int64
}

// entry is an entry with what this decision has found out about it.
type entry struct {
	*cked.Entry
	// node is the Node of that name, whichever machine it is, or nil.
	node     *corev1.Node
	progress state.Progress
	// condensed says that its blockers are as condense leaves them.
	condensed bool
	// decided says that the entry is being changed or made, so that nothing more is done about it.
	decided bool
	// planned says that it is one of those that a plan is about.
	planned bool
	// staying are the pods that its drain will leave on the node.
	staying []*live.Pod
}

func newDecision(s Snapshot, now time.Time) *decision {
	d := &decision{
		Snapshot: s, now: now, settings: &s.State.Cluster.Decommission,
		declaration: declare.New(s.State.Cluster), entered: map[*corev1.Node]bool{},
		byNode: map[string]*entry{}, finished: map[string][]*cked.Entry{}, unprepared: map[request]bool{},
		taken: map[work.Lane]bool{}, capacity: maxTasks, spent: s.Memory.Spent(s.View),
		budgets: map[live.Kin][]*live.Budget{}, explanations: map[explanation]*cked.Blocker{},
	}
	d.Memo = cmp.Or(s.Memo, &Memo{})
	d.Memo.renew(s)
	d.roster = d.Memo.roster
	d.assets, d.memberNodes = d.matchAssets(), d.matchMembers()
	d.Progress = map[cked.EntryID]*state.Progress{}
	d.Focus = live.Focus{Nodes: map[string]bool{}, Owners: map[types.UID]bool{}, Budgets: map[live.Key]bool{}}
	for run := range s.Memory.Runs() {
		d.Focus.Nodes[run.Node] = true
		if !run.Background && d.before(run.Started.Add(slow)) {
			d.capacity--
		}
	}
	for _, stored := range s.State.Entries {
		node := s.View.Node(stored.Node)
		if !stored.Status.Finished() {
			d.add(&entry{Entry: stored, node: node})
		} else if node != nil {
			d.finished[node.Name], d.entered[node] = append(d.finished[node.Name], stored), true
		}
	}
	for _, e := range d.open {
		if d.preparing(e) {
			d.unprepared[request{e.Queue, e.Request}] = true
		}
	}
	d.discountStranded()
	return d
}

func (d *decision) add(e *entry) {
	d.open, d.entered[e.node] = append(d.open, e), true
	if rival := d.byNode[e.Node]; rival == nil || d.claim(e) > d.claim(rival) {
		d.byNode[e.Node] = e
	}
	if e.Status != cked.Held {
		d.Focus.Nodes[e.Node], d.Focus.Draining = true, true
	}
}

// claim ranks the entries of one node. The oldest of the highest rank has it.
func (d *decision) claim(e *entry) int {
	switch {
	case e.Attempt != nil || e.Status == cked.Removing:
		return 4
	case e.Status == cked.Held || d.State.Paused[e.Queue] || d.unfit(e.Entry) != nil:
		return 0
	}
	return map[cked.Queue]int{cked.Decommissions: 3, cked.Repairs: 2, cked.Reboots: 1}[e.Queue]
}

// before reports whether t is still to come, and if so asks for a decision then.
func (d *decision) before(t time.Time) bool {
	if !d.now.Before(t) {
		return false
	}
	if d.Wake.IsZero() || t.Before(d.Wake) {
		d.Wake = t
	}
	return true
}

func (d *decision) busy(lane work.Lane) bool { return d.taken[lane] || d.Memory.Running(lane) != nil }

func (d *decision) rules(e *entry) *drain.Rules {
	rules := &drain.Rules{Settings: &d.settings.Drain, Entry: e.Entry, View: d.View, Now: d.now}
	if e.Queue != cked.Decommissions {
		rules.WaitsForJob = func(pod *live.Pod) bool { return protects(d.eviction(e).ProtectedJobPods, pod.Labels) }
	}
	return rules
}

// start asks for a task, unless its lane is taken or it has failed too recently. It returns the
// blocker that its last failure amounts to, if any.
func (d *decision) start(task work.Task) *cked.Blocker {
	setback := d.Memory.Setback(task.Subject(""))
	task.Retry = task.Retry || setback != nil
	due := setback == nil || !d.before(setback.RetryAt)
	// Evictions are what a drain waits for, so they never queue behind other work.
	unbounded := task.Background || len(task.Moves) > 0
	if due && !d.busy(task.Lane) && (unbounded || d.capacity > 0) {
		d.Tasks = append(d.Tasks, task)
		d.taken[task.Lane], d.Focus.Nodes[task.Node] = true, true
		if !unbounded {
			d.capacity--
		}
	}
	if setback == nil || setback.Quiet {
		return nil
	}
	return &setback.Blocker
}

// run asks for an operator on behalf of an entry. It returns true, as a rung that stops there.
func (d *decision) run(e *entry, operator cked.Operator) bool {
	e.blockIf(d.start(work.Task{Lane: work.Lane{Node: e.Node}, Operator: operator, Entry: e.Entry}))
	return true
}

// update changes an entry, unless a task may be about to. It returns true, as a rung that stops there.
func (d *decision) update(e *entry, change func(*cked.Entry)) bool {
	if e.decided || d.busy(work.Lane{Node: e.Node}) {
		return true
	}
	next := e.Clone()
	change(next)
	if next.Status == e.Status {
		// Its blockers have not been looked at, and must keep their age.
		e.progress, e.condensed = d.State.Progress[e.ID()], true
		e.progress.Blockers = slices.Clip(e.progress.Blockers)
	} else {
		e.progress.Blockers = nil
	}
	e.Entry, e.decided = next, true
	d.Entries = append(d.Entries, next)
	return true
}

// confirm is update for a change that would be wrong if the cache were behind on the Node.
func (d *decision) confirm(e *entry, change func(*cked.Entry)) {
	next := e.Clone()
	change(next)
	e.blockIf(d.start(work.Task{
		Lane: work.Lane{Node: e.Node}, Operator: op.UpdateEntry(next, e.node), Entry: e.Entry,
		Info: cmp.Or(string(next.Result), string(next.Status)),
	}))
}

func (d *decision) event(kind cked.EventKind, message string) cked.Event {
	return cked.Event{At: d.now, Kind: kind, Message: message}
}

// block adds a blocker that may clear by itself. It returns true, as a rung that stops there.
func (e *entry) block(reason cked.Reason, object, message string) bool {
	return e.blockIf(&cked.Blocker{Reason: reason, Object: object, Message: message})
}

func (e *entry) blockIf(b *cked.Blocker) bool {
	if b != nil {
		e.progress.Blockers, e.condensed = append(e.progress.Blockers, *b), false
	}
	return b != nil
}

// stuck returns a blocker that waiting will not clear.
func stuck(reason cked.Reason, object, message string) *cked.Blocker {
	return &cked.Blocker{Reason: reason, Object: object, Message: message, NeedsAction: true}
}

// waiver returns a last clause with the command that waives a reason.
func waiver(e *entry, reason cked.Reason) string {
	return "; `" + approveCommand(e) + " --allow " + string(reason) + "` waives this"
}

// approveCommand returns the command line that approves an entry of any queue.
func approveCommand(e *entry) string {
	group := string(e.Queue)
	if e.Queue != cked.Decommissions {
		group += "-queue"
	}
	return "ckecli " + group + " approve " + e.Node
}
