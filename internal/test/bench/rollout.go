package main

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/test/testcluster"
)

const (
	rolloutAtOnce = 10
	// procedureSeconds is the argument of sleep, which is the procedure.
	procedureSeconds = "3"
)

// A roller gets ready to take all nodes through the procedure, off the clock, and returns the function that does it.
type roller func(ctx context.Context, b *bed, nodes []string) (roll func() error, err error)

func rolloutRow(o options) row {
	ours, floor := rolloutTrial("cked", o.rollout, rollWithCked(o.bin)), rolloutTrial("The same steps with no gap", o.rollout, rollWithFloor)
	return row{fmt.Sprintf("A rollout of %d nodes, %d at once", o.rollout, rolloutAtOnce), []*trial{ours, floor}, func() []target {
		return []target{atMost("cked ÷ the same steps with no gap", ratio(ours, floor), 1.1)}
	}}
}

func rolloutTrial(name string, n int, r roller) *trial {
	return &trial{name: name, once: true, run: func(ctx context.Context, b *bed) error {
		if err := b.start(ctx, testcluster.Options{Audit: b.profile != ""}); err != nil {
			return err
		}
		nodes := nodeNames(n)
		if err := b.AddNodes(ctx, testcluster.Machines(nodes...)...); err != nil {
			return err
		}
		roll, err := r(ctx, b, nodes)
		if err != nil {
			return err
		}
		if err := b.timed(elapsed, roll); err != nil {
			return err
		}
		cordoned, err := b.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
		if err == nil && len(cordoned.Items) > 0 {
			return fmt.Errorf("%s has left Node %s cordoned", name, cordoned.Items[0].Name)
		}
		return err
	}}
}

func rollWithCked(bin string) roller {
	yml := fmt.Sprintf("decommission: {max_concurrent: %d}\nprocedures: {nap: {command: [sleep, %q]}}", rolloutAtOnce, procedureSeconds)
	return func(ctx context.Context, b *bed, _ []string) (func() error, error) {
		return func() error {
			_, err := b.cked.Ckecli(ctx, "rollout", "start", "bench", "--all", "--procedure=nap", "--waves=100%", "--soak=0s", "--yes", "--wait")
			return err
		}, b.serve(ctx, setup{bin: bin, yml: yml})
	}
}

// rollWithFloor starts each step the instant that the last has ended, and each node the instant that another is back.
func rollWithFloor(ctx context.Context, b *bed, nodes []string) (func() error, error) {
	f, err := b.newFloor()
	settle := cked.DefaultCluster().Decommission.Settle.Duration
	return func() error {
		return eachOf(ctx, len(nodes), rolloutAtOnce, func(ctx context.Context, i int) error { return f.maintain(ctx, nodes[i], settle) })
	}, err
}

func (f floor) maintain(ctx context.Context, node string, settle time.Duration) error {
	if _, err := f.cordon(ctx, node); err != nil {
		return err
	}
	if err := delay.For(ctx, settle); err != nil {
		return err
	}
	if err := exec.CommandContext(ctx, "sleep", procedureSeconds).Run(); err != nil {
		return err
	}
	return f.setUnschedulable(ctx, node, false)
}
