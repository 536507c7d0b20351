package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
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
	roomSamples = 260
	// roomPause keeps the samples apart, so that each finds the server as a lone change would.
	roomPause = 25 * time.Millisecond
)

var (
	roomMedian = &measure{name: "PDB room to eviction, median", format: "%.1f ms"}
	roomP99    = &measure{name: "PDB room to eviction, p99", format: "%.1f ms"}
)

// smallCluster is the one that a large cluster's delay is compared with.
var smallCluster = large.Cluster{Nodes: 100, SomePaced: true}

func roomTrial(name string, s setup) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		if err := b.start(ctx, testcluster.Options{Audit: true, Objects: smallCluster.Objects()}); err != nil {
			return err
		}
		if err := b.serve(ctx, s); err != nil {
			return err
		}
		if err := b.beginDrains(ctx, leaving(smallCluster)); err != nil {
			return err
		}
		return b.measureRoom(ctx, smallCluster)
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
	if err := b.collectGarbage(ctx); err != nil {
		return err
	}
	began := time.Now()
	for _, budget := range budgets {
		if err := b.giveRoom(ctx, budget); err != nil {
			return err
		}
		if err := delay.For(ctx, roomPause); err != nil {
			return err
		}
	}
	// Requests that a closed budget refuses, and evictions of pods that have none, are not answers.
	var opened, evicted []time.Time
	requests, err := b.requests(func(e testcluster.AuditEvent) bool { return e.Time.After(began) })
	if err != nil {
		return err
	}
	for _, e := range requests {
		if e.Resource == "poddisruptionbudgets" && e.Verb == "patch" {
			opened = append(opened, e.Time)
		} else if i := len(evicted); isEviction(e) && e.Code == http.StatusCreated && i < len(budgets) &&
			e.Namespace == budgets[i].Namespace && strings.HasPrefix(e.Name, budgets[i].Name+"-") {
			evicted = append(evicted, e.Time)
		}
	}
	if len(opened) != len(budgets) || len(evicted) != len(budgets) {
		return fmt.Errorf("room was given %d times, but the audit log shows %d patches and %d evictions", len(budgets), len(opened), len(evicted))
	}
	delays := make([]float64, len(budgets))
	for i := range delays {
		delays[i] = 1000 * max(evicted[i].Sub(opened[i]), 0).Seconds()
	}
	b.record(roomMedian, median(delays))
	b.record(roomP99, percentile(delays, 99))
	return nil
}

// collectGarbage has the API server collect its own now. With gigabytes of pods that takes seconds of
// the cores that it shares with cked, and would be charged to the samples that it fell on.
func (b *bed) collectGarbage(ctx context.Context) error {
	return b.Client.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(ctx).Error()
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
