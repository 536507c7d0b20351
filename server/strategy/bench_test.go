package strategy_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/test/testcluster/large"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

var benchTime = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// benchLoad is what a decision finds. Entries are for a tenth of the nodes, or for none.
type benchLoad struct {
	name string
	// draining and queued are percentages of the nodes, as slots is.
	draining, queued, slots int
	// room is that of every PodDisruptionBudget.
	room     int
	finished int
	// full leaves the nodes that stay room for the pods of the draining nodes, and for no further node's.
	full bool
	// acts and admits say what the decision must do, so that no shortcut is timed.
	acts, admits bool
}

// BenchmarkDecide times one decision at Kubernetes' limits, and at a tenth of them.
func BenchmarkDecide(b *testing.B) {
	for _, load := range []benchLoad{
		{name: "idle", slots: 10},
		{name: "waiting", draining: 5, queued: 5, slots: 5},
		{name: "evicting", draining: 5, queued: 5, slots: 5, room: 1, acts: true},
		{name: "admitting", draining: 5, queued: 5, slots: 10, admits: true},
		{name: "capacity", draining: 5, queued: 5, slots: 10, full: true},
		{name: "finished", draining: 5, queued: 5, slots: 5, finished: 10_000},
	} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", load.name, nodes), func(b *testing.B) {
				s, cache := benchSnapshot(nodes, load)
				var d *round.Decision
				b.ReportAllocs()
				for b.Loop() {
					// No decision finds the view just as the last one left it.
					s.View.Nodes.Put(new(*s.View.Node(large.NodeName(0))))
					s.View.Pods.Put(new(*s.View.PodsOn(large.NodeName(0))[0]))
					d = strategy.DecideOps(s, cache, benchTime)
				}
				admitted := 0
				if load.admits {
					admitted = nodes * load.queued / 100
				}
				if len(d.Tasks) > 0 != load.acts || len(d.Entries) != admitted {
					b.Fatalf("%d tasks and %d changed entries are not what %+v calls for", len(d.Tasks), len(d.Entries), load)
				}
			})
		}
	}
}

// BenchmarkPlan times the plan for a tenth of the nodes, once the cluster has been read.
func BenchmarkPlan(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint("tenth/", nodes), func(b *testing.B) {
			s, _ := benchSnapshot(nodes, benchLoad{room: 1, slots: 5})
			entries := make([]*cked.Entry, nodes/10)
			for i := range entries {
				entries[i] = cked.NewEntry(int64(i), s.View.Node(large.NodeName(i)), cked.FromRequest, cked.Event{At: benchTime})
			}
			var plan []strategy.Forecast
			b.ReportAllocs()
			for b.Loop() {
				plan, _ = strategy.Plan(s, entries, benchTime)
			}
			if last := plan[len(entries)-1]; last.Wave < 2 || len(last.Pods) != large.PodsPerNode {
				b.Fatalf("the last node is in wave %d with %d pods, want a later wave and %d", last.Wave, len(last.Pods), large.PodsPerNode)
			}
		})
	}
}

// BenchmarkAudit times the audit of every node, once the cluster has been read.
func BenchmarkAudit(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s, _ := benchSnapshot(nodes, benchLoad{slots: 5})
			var harms []drain.Harm
			b.ReportAllocs()
			for b.Loop() {
				harms = strategy.Audit(s, s.View.AllNodes(), benchTime)
			}
			if len(harms) < s.View.Budgets.Len() {
				b.Fatalf("%d harms were found, and each of %d budgets is closed", len(harms), s.View.Budgets.Len())
			}
		})
	}
}

// benchSnapshot returns a declared cluster, as it is after a first decision has been stored.
func benchSnapshot(nodes int, load benchLoad) (round.Snapshot, *strategy.Cache) {
	cluster := large.Cluster{Nodes: nodes, Room: load.room}
	st := state.New()
	st.Declared, st.Cluster.Nodes, st.Entries = true, cluster.List(), large.Finished(load.finished, benchTime)
	st.Cluster.Decommission.MaxConcurrent = cked.Percent(load.slots)
	for i := range st.Cluster.Nodes {
		st.Listed = append(st.Listed, state.ListingOf(&st.Cluster.Nodes[i]))
	}
	s := round.Snapshot{State: st, View: benchView(cluster), Memory: work.NewMemory()}
	cache := &strategy.Cache{}

	for i := range nodes * (load.draining + load.queued) / 100 {
		at, node := benchTime.Add(-time.Minute), live.Editable(s.View.Node(large.NodeName(i)))
		e := cked.NewEntry(int64(len(st.Entries)), node, cked.FromRequest, cked.Event{At: at, By: "admin@bench"})
		e.Request, e.Approved = int64(load.finished), true
		marks.Mark(node, e.ID(), marks.Owner{}, at)
		if i < nodes*load.draining/100 {
			e.Status, e.AdmittedAt, e.Attempt = cked.Draining, at, &cked.Attempt{CordonedAt: at, Slot: true, Prepared: true}
			marks.Cordon(node)
			marks.Taint(node)
			marks.Exclude(node)
			marks.SetDrained(node, false, at)
		}
		s.View.Nodes.Put(node)
		st.Entries = append(st.Entries, e)
	}
	if load.full {
		fill(s.View, nodes*(load.draining+load.queued)/100, nodes*load.draining/100)
	}
	st.NextIndex[cked.Decommissions] = int64(len(st.Entries))
	for id, progress := range strategy.DecideOps(s, cache, benchTime).Progress {
		st.Progress[id] = *progress
	}
	return s, cache
}

// fill lowers maxPods on all but the first nodes, until they have room for the pods of some nodes and for half a node's more.
func fill(view *live.View, first, roomFor int) {
	const daemons, perNode = 2, 4
	room := roomFor*(large.PodsPerNode-daemons) + large.PodsPerNode/2
	for i := first; i < view.Nodes.Len(); i++ {
		node, spare := view.Node(large.NodeName(i)).DeepCopy(), min(room, perNode)
		node.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(int64(large.PodsPerNode+spare), resource.DecimalSI)
		view.Nodes.Put(node)
		room -= spare
	}
}

// benchView trims a cluster as the server's cache does.
func benchView(cluster large.Cluster) *live.View {
	view, trimmer := live.NewView(), new(live.Trimmer)
	for object := range cluster.Objects() {
		switch o := object.(type) {
		case *corev1.Namespace:
			view.Namespaces.Put(live.NamespaceOf(o))
		case *corev1.Node:
			view.Nodes.Put(live.NodeOf(o))
		case *corev1.Pod:
			view.Pods.Put(trimmer.PodOf(o))
		case *appsv1.Deployment:
			view.Deployments.Put(live.DeploymentOf(o))
		case *appsv1.ReplicaSet:
			view.ReplicaSets.Put(live.ReplicaSetOf(o))
		case *policyv1.PodDisruptionBudget:
			budget := live.BudgetOf(o)
			budget.ClosedSince = benchTime
			view.Budgets.Put(budget)
		}
	}
	return view
}
