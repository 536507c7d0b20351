package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
	"github.com/cked/cked/internal/test/testcluster/large"
)

// churnRate is how many pods change in a second.
const churnRate = 100

var (
	podSize    = &measure{name: "A pod, as protobuf", format: "%.1f KiB"}
	startUp    = &measure{name: "From start to leading, with the node list set", format: "%.1f s"}
	readTime   = &measure{name: "A bare read, before and after the next two", format: "%.1f s"}
	planTime   = &measure{name: "`ckecli plan` for a tenth of the nodes, reading included", format: "%.1f s"}
	auditTime  = &measure{name: "`ckecli audit`, reading included", format: "%.1f s"}
	addTime    = &measure{name: "From `add` until all of those wait for a PDB", format: "%.1f s"}
	peakMemory = &measure{name: "Server's peak memory", format: "%.0f MiB"}

	churnMade    = &measure{name: "Idle: pod changes a second", format: "%.0f"}
	idleCPU      = &measure{name: "Idle: server's CPU, % of a core", format: "%.1f"}
	bareCPU      = &measure{name: "Idle: a bare watch's CPU, % of a core", format: "%.1f"}
	idleRequests = &measure{name: "Idle: requests but for watches and the Lease", format: "%.0f"}
)

func largeRow(o options) row {
	cluster := large.Cluster{Nodes: o.size, SomePaced: true}
	t := onlyOnce(&trial{name: fmt.Sprint(o.size, " nodes"), run: func(ctx context.Context, b *bed) error { return b.runLarge(ctx, o, cluster) }})
	small := onlyOnce(roomTrial(fmt.Sprint(smallCluster.Nodes, " nodes"), setup{bin: o.bin, yml: allAtOnce}))
	return row{"A large cluster", []*trial{small, t}, func() []target {
		return []target{
			atMost(roomP99.name+": large ÷ small", t.figure(roomP99)/small.figure(roomP99), 2),
			atMost("Idle CPU: cked ÷ a bare watch", t.figure(idleCPU)/t.figure(bareCPU), 1.5),
			under(peakMemory.name+", MiB", t.figure(peakMemory), 450),
			atMost("`plan` ÷ a bare read", t.figure(planTime)/t.figure(readTime), 1.3),
			atMost("`audit` ÷ a bare read", t.figure(auditTime)/t.figure(readTime), 1.3),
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
	nodes := leaving(cluster)
	timed := func(m *measure, work func() error) func() error {
		return func() error { return b.timed(m, work) }
	}
	ckecli := func(args ...string) func() error {
		return func() error {
			_, err := b.cked.Ckecli(ctx, args...)
			return err
		}
	}
	read := timed(readTime, func() error { return bareRead(ctx, b.Client) })
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"cluster", func() error { return b.start(ctx, testcluster.Options{Audit: true, Objects: cluster.Objects()}) }},
		{"server", timed(startUp, func() error { return b.serve(ctx, setup{bin: o.bin, yml: string(yml)}) })},
		{"read", read},
		{"plan", timed(planTime, ckecli(append([]string{"plan"}, nodes...)...))},
		{"audit", timed(auditTime, ckecli("audit"))},
		{"read", read},
		{"churn", b.profiled("idle", func() error { return (&churn{b, cluster}).measure(ctx, o.churn) })},
		{"add", b.profiled("add", timed(addTime, func() error { return b.beginDrains(ctx, nodes) }))},
		{"room", func() error { return b.measureRoom(ctx, cluster) }},
	} {
		began := time.Now()
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		fmt.Fprintf(os.Stderr, "%s %s, ", step.name, time.Since(began).Round(time.Second))
	}
	return b.measureMemory()
}

// profiled gives some work a CPU profile of the server's to itself, if profiles are wanted.
func (b *bed) profiled(name string, work func() error) func() error {
	if b.profile == "" {
		return work
	}
	return func() error {
		if err := b.restartProfile(); err != nil {
			return err
		}
		if err := work(); err != nil {
			return err
		}
		// The server has the file open, and completes it under its new name.
		if err := os.Rename(b.profile+".pprof", b.profile+"-"+name+".pprof"); err != nil {
			return err
		}
		if err := b.restartProfile(); err != nil {
			return err
		}
		return testcluster.Poll(context.Background(), "the next profile to begin", func() error {
			_, err := os.Stat(b.profile + ".pprof")
			return err
		})
	}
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

// cpuSeconds returns the processor time that each of some processes has used.
func cpuSeconds(processes ...*child.Process) (seconds []float64, _ error) {
	for _, p := range processes {
		process, err := procfs.NewProc(p.PID())
		if err != nil {
			return nil, err
		}
		stat, err := process.Stat()
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, stat.CPUTime())
	}
	return seconds, nil
}

// churn flips the readiness of the pods on the nodes that stay, one after another.
type churn struct {
	*bed
	cluster large.Cluster
}

// measure has the server and a bare watch see the same changes at the same time.
func (c *churn) measure(ctx context.Context, lasts time.Duration) error {
	bare, err := c.startBareWatch(ctx)
	if err != nil {
		return err
	}
	defer bare.Kill()
	before, err := cpuSeconds(c.server, bare)
	if err != nil {
		return err
	}
	began, n := time.Now(), int(lasts.Seconds()*churnRate)
	err = each(ctx, n, func(ctx context.Context, i int) error {
		if err := delay.For(ctx, time.Until(began.Add(time.Duration(i)*time.Second/churnRate))); err != nil {
			return err
		}
		return c.flip(ctx, i)
	})
	if err != nil {
		return err
	}
	took := time.Since(began).Seconds()
	after, err := cpuSeconds(c.server, bare)
	if err != nil {
		return err
	}
	requests, err := c.requests(func(e testcluster.AuditEvent) bool {
		return e.User == testcluster.CkedUser && e.Verb != "watch" && e.Resource != "leases" && e.Time.After(began)
	})
	c.record(churnMade, float64(n)/took)
	c.record(idleCPU, 100*(after[0]-before[0])/took)
	c.record(bareCPU, 100*(after[1]-before[1])/took)
	c.record(idleRequests, float64(len(requests)))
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
