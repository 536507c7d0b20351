package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/large"
)

const (
	// roomSamples is how many pods are evicted, if the draining nodes have as many.
	roomSamples = 280
	// roomPause keeps the samples apart, so that each finds the server as a lone change would.
	roomPause = 25 * time.Millisecond
)

var (
	roomMedian = &measure{name: "PDB room to eviction, median", format: "%.1f ms"}
	roomP99    = &measure{name: "PDB room to eviction, p99", format: "%.1f ms"}
)

func roomRow(o options) row {
	t := roomTrial("cked", setup{bin: o.bin, yml: allAtOnce})
	return row{"A PDB gains room", []*trial{t}, func() []target { return []target{roomTarget(t)} }}
}

func roomTarget(t *trial) target { return under(roomP99.name+", ms", t.figure(roomP99), 100) }

func roomTrial(name string, s setup) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		cluster := large.Cluster{Nodes: 100}
		if err := b.start(ctx, testcluster.Options{Audit: true, Objects: cluster.Objects()}); err != nil {
			return err
		}
		if err := b.serve(ctx, s); err != nil {
			return err
		}
		if err := b.beginDrains(ctx, leaving(cluster)); err != nil {
			return err
		}
		return b.measureRoom(ctx, cluster)
	}}
}

// leaving names the tenth of a cluster's nodes that is retired.
func leaving(cluster large.Cluster) []string { return nodeNames(cluster.Nodes / 10) }

// beginDrains adds nodes, and returns once each waits for a PDB.
func (b *bed) beginDrains(ctx context.Context, nodes []string) error {
	if err := b.add(ctx, nodes); err != nil {
		return err
	}
	return testcluster.Poll(ctx, "the drains to begin", func() error {
		// Listing hundreds of entries any more often would take a core from the server.
		if err := delay.For(ctx, time.Second); err != nil {
			return err
		}
		list, err := b.cked.Ckecli(ctx, "decommission", "list", "-o", "json")
		if err != nil {
			return err
		}
		var entries []struct {
			Node     string
			Status   cked.Status
			Blockers []cked.Blocker
		}
		if err := json.Unmarshal(list, &entries); err != nil {
			return err
		}
		for _, e := range entries {
			if !e.Status.Finished() && !slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool { return b.Reason == cked.ReasonPDB }) {
				return fmt.Errorf("%s is %s, with blockers %v", e.Node, e.Status, e.Blockers)
			}
		}
		return nil
	})
}

// measureRoom plays the disruption controller, and reads from the audit log how soon each of its
// writes was followed by an eviction.
func (b *bed) measureRoom(ctx context.Context, cluster large.Cluster) error {
	var budgets []types.NamespacedName
	for node := range leaving(cluster) {
		budgets = append(budgets, cluster.BudgetsOn(node)...)
	}
	budgets = budgets[:min(len(budgets), roomSamples)]
	for _, budget := range budgets {
		if err := b.giveRoom(ctx, budget); err != nil {
			return err
		}
		if err := delay.For(ctx, roomPause); err != nil {
			return err
		}
	}
	requests, err := b.requests(func(e testcluster.AuditEvent) bool {
		return isEviction(e) || e.Resource == "poddisruptionbudgets" && e.Verb == "patch"
	})
	if err != nil {
		return err
	}
	var delays []float64
	for i, e := range requests[1:] {
		if before := requests[i]; isEviction(e) && !isEviction(before) {
			delays = append(delays, 1000*e.Time.Sub(before.Time).Seconds())
		}
	}
	if len(delays) != len(budgets) {
		return fmt.Errorf("room was given %d times, but the audit log shows an eviction after %d", len(budgets), len(delays))
	}
	b.record(roomMedian, median(delays))
	b.record(roomP99, percentile(delays, 99))
	return nil
}

// giveRoom lets a budget allow one disruption, and returns once that is used up.
func (b *bed) giveRoom(ctx context.Context, budget types.NamespacedName) error {
	budgets := b.Client.PolicyV1().PodDisruptionBudgets(budget.Namespace)
	patch := []byte(`{"status":{"disruptionsAllowed":1,"disruptedPods":null}}`)
	opened, err := budgets.Patch(ctx, budget.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	changes, err := budgets.Watch(ctx, metav1.SingleObject(opened.ObjectMeta))
	if err != nil {
		return err
	}
	return until(ctx, changes, func(_ watch.EventType, pdb *policyv1.PodDisruptionBudget) (bool, error) {
		return pdb.Status.DisruptionsAllowed == 0, nil
	})
}
