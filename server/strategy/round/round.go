package round

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
)

// Round is one decision being worked out.
type Round struct {
	Snapshot
	Now         time.Time
	Settings    *cked.Decommission
	Roster      *roster.Roster
	Declaration *declare.Declaration
	// Assets is nil while there is no reply of sabakan to go by.
	Assets *Assets
	Ledger Ledger
	// Open are the unfinished entries, oldest first.
	Open []*Entry
	// Candidates are those that have asked for admission.
	Candidates []*Entry

	policyOf func(cked.Queue) *Policy
	// owners holds the open entry that has each node.
	owners map[string]*Entry
	// finished holds, for the Nodes that exist, the entries that are over, oldest first.
	finished map[string][]*cked.Entry
	// entered are the Nodes that have an entry, open or not.
	entered map[*corev1.Node]bool
	// memberNodes names the Nodes that have the address of a member of the cluster's etcd.
	memberNodes map[string]bool
	// unprepared are the requests with a node that has yet to be marked or cordoned.
	unprepared map[request]bool

	decision Decision
	notices  []state.Notice
	// blockedAfterEnd are the finished entries that have a blocker.
	blockedAfterEnd []*Entry
}

// BriefSettle is the longest settle with which an empty node goes without conditions, and with one Event.
const BriefSettle = time.Second

// budgetsPerEntry is a guess, which saves growing a map.
const budgetsPerEntry = 8

type request struct {
	queue cked.Queue
	first int64
}

// New starts a round.
func New(s Snapshot, nodes *roster.Roster, policyOf func(cked.Queue) *Policy, now time.Time) *Round {
	// Nearly every open entry has some progress.
	open := len(s.State.Progress)
	r := &Round{
		Snapshot: s, Now: now, Settings: &s.State.Cluster.Decommission, Roster: nodes, Declaration: declare.New(s.State.Cluster),
		Ledger:   Ledger{state: s.State, view: s.View, memory: s.Memory, now: now, lanes: map[work.Lane]string{}, tasksLeft: maxTasks, spent: s.Memory.Spent(s.View)},
		policyOf: policyOf, owners: make(map[string]*Entry, open), finished: map[string][]*cked.Entry{},
		entered: make(map[*corev1.Node]bool, open), unprepared: map[request]bool{},
	}
	r.Assets, r.memberNodes = matchAssets(r), matchMembers(r)
	r.decision.Focus = live.Focus{Nodes: make(map[string]bool, open), Owners: map[types.UID]bool{}, Budgets: make(map[live.BudgetID]bool, min(s.View.Budgets.Len(), budgetsPerEntry*open))}
	for run := range s.Memory.Runs() {
		r.decision.Focus.Nodes[run.Node] = true
		if slow := run.Started.Add(slowAfter); !run.Background && now.Before(slow) {
			r.Ledger.tasksLeft--
			r.decision.Wake = earliest(r.decision.Wake, slow)
		}
	}
	for _, stored := range s.State.Entries {
		if !stored.Status.Finished() {
			add(r, r.EntryOf(stored))
		} else if node := s.View.Node(stored.Node); node != nil {
			r.finished[node.Name], r.entered[node] = append(r.finished[node.Name], stored), true
		}
	}
	for _, e := range r.Open {
		if r.Preparing(e) {
			r.unprepared[request{e.Queue, e.Request}] = true
		}
	}
	return r
}

// EntryOf joins a stored entry with its policy and its Node.
func (r *Round) EntryOf(stored *cked.Entry) *Entry {
	return &Entry{Entry: stored, Policy: r.policyOf(stored.Queue), Live: r.View.Node(stored.Node)}
}

func add(r *Round, e *Entry) {
	if !r.Scope.Advances(e.Entry) {
		exclude(r, e)
	}
	r.Open, r.entered[e.Live] = append(r.Open, e), true
	if rival := r.owners[e.Node]; rival == nil || claim(r, e) > claim(r, rival) {
		r.owners[e.Node] = e
	}
	if e.Status != cked.Held {
		r.decision.Focus.Nodes[e.Node], r.decision.Focus.Draining = true, true
	}
}

// claim ranks the entries of one node. The oldest of the highest rank has it.
func claim(r *Round, e *Entry) int {
	const started = 1 << 16
	switch {
	case e.Started():
		return started
	case e.OutOfScope:
		return -1
	case e.Status == cked.Held || r.State.Stopped(e.Queue) || r.Unable(e).Stop:
		return 0
	}
	return e.Policy.Rank
}

// Owner returns the open entry that has a node, or nil.
func (r *Round) Owner(node string) *Entry { return r.owners[node] }

// Finished returns the entries of an existing Node that are over, oldest first.
func (r *Round) Finished(node string) []*cked.Entry { return r.finished[node] }

// AnyFinished reports whether some existing Node has such an entry.
func (r *Round) AnyFinished() bool { return len(r.finished) > 0 }

// HasEntry reports whether a Node has an entry, open or not.
func (r *Round) HasEntry(node *corev1.Node) bool { return r.entered[node] }

// Marking reports whether an open entry has, or is about to have, its own marks on its Node.
func (r *Round) Marking(e *Entry) bool {
	return e.Status != cked.Held && (e.Attempt != nil || r.Drains(e) && !r.Unable(e).Stop)
}

// Preparing reports whether pods that were evicted now could land on an entry's node, only to be
// moved again. A node that is slow, failing or stuck is not waited for.
func (r *Round) Preparing(e *Entry) bool {
	if e.Status != cked.Queued && e.Status != cked.Draining || !e.Bound() || r.owners[e.Node] != e {
		return false
	}
	if other := r.OtherOwner(e.Live); other != nil && other.State != e.Adopts {
		return false
	}
	if e.OutOfScope || !r.Marking(e) || marks.Tied(e.Live, e.ID()) && (e.Status == cked.Queued || e.Live.Spec.Unschedulable) {
		return false
	}
	if run := r.Memory.Running(e.Lane()); run != nil {
		return !r.Memory.Failing(e.Node) && r.Now.Before(run.Started.Add(slowAfter))
	}
	return !r.Memory.Failing(e.Node) && !slices.ContainsFunc(r.State.Progress[e.ID()].Blockers, func(b cked.Blocker) bool {
		return b.NeedsAction || b.Reason == cked.ReasonHook
	})
}

// RequestPrepared reports whether no node that was asked for together with an entry's is Preparing.
func (r *Round) RequestPrepared(e *Entry) bool { return !r.unprepared[request{e.Queue, e.Request}] }

// WakeAt returns an outcome that asks for a decision at t, if that is still to come.
func (r *Round) WakeAt(t time.Time) Outcome {
	if r.Now.Before(t) {
		return Outcome{Wake: t}
	}
	return Outcome{}
}
