package testcluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// RackLabel holds the rack of a machine from AddRacks: a, b or c.
const RackLabel = "rack"

// RackDelays are those of the demo and the benchmarks.
var RackDelays = Delays{Start: time.Second, Stop: 300 * time.Millisecond}

// AddRacks boots three racks of machines, and returns the names of those in rack a. Each
// application gets a Ready pod on every machine, and a PDB that lets one be unavailable.
func (c *Cluster) AddRacks(ctx context.Context, size int, apps ...string) ([]string, error) {
	var machines []Machine
	var names []string
	for _, rack := range []string{"a", "b", "c"} {
		for i := range size {
			name := fmt.Sprintf("node-%s%d", rack, i+1)
			machines, names = append(machines, Machine{Name: name, Labels: map[string]string{RackLabel: rack}}), append(names, name)
		}
	}
	if err := c.AddNodes(ctx, machines...); err != nil {
		return nil, err
	}
	return names[:size], inParallel(ctx, apps, func(ctx context.Context, app string) error {
		if err := c.PDB(ctx, app, MaxUnavailable("1")); err != nil {
			return err
		}
		if err := c.Deployment(ctx, app, len(machines)); err != nil {
			return err
		}
		return Poll(ctx, "a pod of "+app+" on every node", func() error { return c.spreadOut(ctx, app, len(machines)) })
	})
}

// spreadOut deletes the pods that share a node, as they may when the scheduler is late to hear of another.
func (c *Cluster) spreadOut(ctx context.Context, app string, replicas int) error {
	if err := c.WaitReady(ctx, app, replicas); err != nil {
		return err
	}
	pods, err := c.Pods(ctx, app)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, pod := range pods {
		if taken[pod.Spec.NodeName] {
			if err := c.sweeper.delete(ctx, object{corev1.SchemeGroupVersion.WithResource("pods"), pod.ObjectMeta}); err != nil {
				return err
			}
		}
		taken[pod.Spec.NodeName] = true
	}
	if len(taken) < replicas {
		return fmt.Errorf("they were on %d of %d", len(taken), replicas)
	}
	return nil
}
