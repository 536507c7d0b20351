package main

import (
	"context"
	"fmt"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/large"
)

var perNode = &measure{name: "Time per node", format: "%.1f ms"}

func bulkRow(o options) row {
	plain := bulkTrial("cked", o.bulk, withCked(setup{bin: o.bin, yml: allAtOnce}))
	eager := bulkTrial("cked, `settle: 0s`", o.bulk, withCked(setup{bin: o.bin, yml: noSettle}))
	floor, peer := bulkTrial("Floor", o.bulk, withFloor), bulkTrial("kubectl", o.bulk, withKubectl(oneDrain))
	r := row{title: fmt.Sprintf("Bulk, %d empty nodes", o.bulk), trials: []*trial{plain, eager, floor}}
	if o.slow {
		r.trials = append(r.trials, peer)
	}
	r.targets = func() []target {
		targets := []target{atMost("cked with `settle: 0s` ÷ floor", ratio(eager, floor), 5)}
		if o.slow {
			targets = append(targets, atLeast("kubectl ÷ cked", ratio(peer, plain), 20))
		}
		return targets
	}
	return r
}

func scaleRow(o options) row {
	sized := func(name string, nodes int, m method) *trial {
		return bulkTrial(fmt.Sprintf("%s, %d nodes", name, nodes), nodes, m)
	}
	m := withCked(setup{bin: o.bin, yml: noSettle})
	few, many := sized("cked", o.bulk, m), sized("cked", 10*o.bulk, m)
	return row{"Bulk at ten times the size", []*trial{few, many, sized("Floor", 10*o.bulk, withFloor)}, func() []target {
		return []target{atMost("Time per node, larger ÷ smaller", many.figure(perNode)/few.figure(perNode), 1.5)}
	}}
}

// finishedRow runs the two workloads that turn the loop fastest.
func finishedRow(o options) row {
	const finished = 10_000
	// leeway is what "no slower" allows for the noise between runs.
	const leeway = 1.25
	none, many := setup{bin: o.bin, yml: noSettle}, setup{bin: o.bin, yml: noSettle, finished: finished}
	before, after := bulkTrial("Bulk, none", o.bulk, withCked(none)), bulkTrial("Bulk, 10,000", o.bulk, withCked(many))
	room := roomTrial("Room, 10,000", many)
	return row{"Finished entries", []*trial{before, after, room}, func() []target {
		return []target{atMost("Bulk with 10,000 ÷ with none", ratio(after, before), leeway), roomTarget(room)}
	}}
}

// bulkTrial retires n empty nodes, and leaves a tenth as many.
func bulkTrial(name string, n int, m method) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		if err := b.start(ctx, testcluster.Options{}); err != nil {
			return err
		}
		nodes := nodeNames(n + max(n/10, 1))
		if err := b.AddNodes(ctx, testcluster.Machines(nodes...)...); err != nil {
			return err
		}
		if err := b.retire(ctx, m, nodes[:n]); err != nil {
			return err
		}
		times := b.values[elapsed]
		b.record(perNode, 1000*times[len(times)-1]/float64(n))
		return nil
	}}
}

func nodeNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = large.NodeName(i)
	}
	return names
}
