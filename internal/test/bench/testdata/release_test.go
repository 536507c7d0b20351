package strategy_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cked/cked/internal/live"
	"github.com/cked/cked/internal/testcluster/large"
	"github.com/cked/cked/server/strategy"
)

// BenchmarkDecideWhenFull is the case "capacity" of server/strategy/bench_test.go, for the code of release 425188f.
func BenchmarkDecideWhenFull(b *testing.B) {
	b.Run("capacity/5000", func(b *testing.B) {
		s := benchSnapshot(5000, benchLoad{draining: 5, queued: 5, slots: 10})
		fill(s.View, 500, 250)
		for id, progress := range strategy.DecideOps(s, benchTime).Progress {
			s.State.Progress[id] = *progress
		}
		var d *strategy.Decision
		for b.Loop() {
			s.View.Nodes.Put(new(*s.View.Node(large.NodeName(0))))
			s.View.Pods.Put(new(*s.View.PodsOn(large.NodeName(0))[0]))
			d = strategy.DecideOps(s, benchTime)
		}
		if len(d.Tasks) > 0 || len(d.Entries) > 0 {
			b.Fatalf("there are %d tasks and %d changed entries; want none", len(d.Tasks), len(d.Entries))
		}
	})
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
