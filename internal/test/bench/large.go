package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/large"
)

// churnRate is how many pods change in a second.
const churnRate = 100

var (
	podSize    = &measure{name: "A pod, as protobuf", format: "%.1f KiB"}
	startUp    = &measure{name: "From start to leading, with the node list set", format: "%.1f s"}
	planTime   = &measure{name: "`ckecli plan` for a tenth of the nodes, reading included", format: "%.1f s"}
	addTime    = &measure{name: "From `add` until all of those wait for a PDB", format: "%.1f s"}
	peakMemory = &measure{name: "Server's peak memory", format: "%.0f MiB"}

	idle, waiting = newSpell("Idle"), newSpell("Drains waiting")
)

// A spell holds the measures of a time of pod churn.
type spell struct{ rate, cpu, requests *measure }

func newSpell(name string) spell {
	return spell{
		rate:     &measure{name: name + ": pod changes a second", format: "%.0f"},
		cpu:      &measure{name: name + ": server's CPU, % of a core", format: "%.1f"},
		requests: &measure{name + ": requests other than watches, worst run", "%.0f", slices.Max[[]float64]},
	}
}

func largeRow(o options) row {
	cluster := large.Cluster{Nodes: o.size}
	t := &trial{name: "cked", run: func(ctx context.Context, b *bed) error { return b.runLarge(ctx, o, cluster) }}
	title := fmt.Sprintf("%d nodes, %d pods and %d PDBs", cluster.Nodes, cluster.Nodes*large.PodsPerNode, cluster.Apps())
	return row{title, []*trial{t}, func() []target {
		return []target{
			under(peakMemory.name+", MiB", t.figure(peakMemory), 500),
			atMost(idle.requests.name, t.figure(idle.requests), 0),
			under(idle.cpu.name, t.figure(idle.cpu), 5),
			under(waiting.cpu.name, t.figure(waiting.cpu), 5),
			roomTarget(t),
		}
	}}
}

func (b *bed) runLarge(ctx context.Context, o options, cluster large.Cluster) error {
	declared := cked.DefaultCluster()
	declared.Nodes = cluster.List()
	yml, err := clusterfile.Marshal(declared)
	if err != nil {
		return err
	}
	b.record(podSize, float64(cluster.Pod(0, large.PodsPerNode-1).Size())/1024)
	nodes, churn := leaving(cluster), churn{bed: b, cluster: cluster, lasts: o.churn}
	plan := func() error {
		_, err := b.cked.Ckecli(ctx, append([]string{"plan"}, nodes...)...)
		return err
	}
	for _, step := range []func() error{
		func() error { return b.start(ctx, testcluster.Options{Audit: true, Objects: cluster.Objects()}) },
		func() error {
			return b.timed(startUp, func() error { return b.serve(ctx, setup{bin: o.bin, yml: string(yml)}) })
		},
		func() error { return b.timed(planTime, plan) },
		func() error { return churn.measure(ctx, idle) },
		func() error { return b.timed(addTime, func() error { return b.beginDrains(ctx, nodes) }) },
		func() error { return churn.measure(ctx, waiting) },
		func() error { return b.measureRoom(ctx, cluster) },
		b.measureMemory,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (b *bed) measureMemory() error {
	process, err := procfs.NewProc(b.server.PID())
	if err != nil {
		return err
	}
	status, err := process.NewStatus()
	b.record(peakMemory, float64(status.VmHWM)/(1<<20))
	return err
}

// cpuSeconds returns the processor time that the server has used.
func (b *bed) cpuSeconds() (float64, error) {
	process, err := procfs.NewProc(b.server.PID())
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}

// churn flips the readiness of the pods on the nodes that stay, one after another.
type churn struct {
	*bed
	cluster large.Cluster
	lasts   time.Duration
	flips   int
}

func (c *churn) measure(ctx context.Context, s spell) error {
	before, err := c.cpuSeconds()
	if err != nil {
		return err
	}
	began, n := time.Now(), int(c.lasts.Seconds()*churnRate)
	err = each(ctx, n, func(ctx context.Context, i int) error {
		if err := delay.For(ctx, time.Until(began.Add(time.Duration(i)*time.Second/churnRate))); err != nil {
			return err
		}
		return c.flip(ctx, c.flips+i)
	})
	if c.flips += n; err != nil {
		return err
	}
	took := time.Since(began).Seconds()
	after, err := c.cpuSeconds()
	if err != nil {
		return err
	}
	requests, err := c.requests(func(e testcluster.AuditEvent) bool {
		return e.User == testcluster.CkedUser && e.Verb != "watch" && e.Resource != "leases" && e.Time.After(began)
	})
	c.record(s.rate, float64(n)/took)
	c.record(s.cpu, 100*(after-before)/took)
	c.record(s.requests, float64(len(requests)))
	return err
}

func (c *churn) flip(ctx context.Context, n int) error {
	staying := c.cluster.Nodes - len(leaving(c.cluster))
	round, status := n/staying, corev1.ConditionFalse
	if round/large.PodsPerNode%2 == 1 {
		status = corev1.ConditionTrue
	}
	pod := c.cluster.Pod(c.cluster.Nodes-1-n%staying, round%large.PodsPerNode)
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, status)
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
