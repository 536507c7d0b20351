package main

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/large"
)

var requestsPerNode = &measure{"Requests per node, worst run", "%.2f", slices.Max[[]float64]}

func bulkRow(o options) row {
	plain := countedTrial("cked", o.bulk, withCked(setup{bin: o.bin, yml: allAtOnce}))
	eager := bulkTrial("cked, `settle: 0s`", o.bulk, withCked(setup{bin: o.bin, yml: noSettle}))
	floor := bulkTrial("Floor", o.bulk, withFloor(floor.evictWithinBudget))
	peer := onlyOnce(bulkTrial("kubectl", o.bulk, withKubectl(oneDrain)))
	return row{fmt.Sprintf("Bulk, %d empty nodes", o.bulk), []*trial{plain, eager, floor, peer}, func() []target {
		return []target{
			atMost("Requests per node", plain.figure(requestsPerNode), 6),
			atMost("cked with `settle: 0s` ÷ floor", ratio(eager, floor), 2.5),
			atLeast("kubectl ÷ cked", ratio(peer, plain), 20),
		}
	}}
}

func bulkTrial(name string, n int, m method) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		_, err := b.retireEmpty(ctx, testcluster.Options{}, n, m)
		return err
	}}
}

// countedTrial is bulkTrial with an audit log, in which it counts all that the server sends until its last Event.
func countedTrial(name string, n int, m method) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		s, err := b.retireEmpty(ctx, testcluster.Options{Audit: true}, n, m)
		if err != nil {
			return err
		}
		err = testcluster.Poll(ctx, "the last Event", func() error {
			events, err := b.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "reason=DecommissionDone"})
			if err == nil && len(events.Items) < n {
				return fmt.Errorf("%d of %d nodes have theirs", len(events.Items), n)
			}
			return err
		})
		if err != nil {
			return err
		}
		sent, err := b.requests(func(e testcluster.AuditEvent) bool { return e.User == testcluster.CkedUser && e.Time.After(s.began) })
		b.record(requestsPerNode, float64(len(sent))/float64(n))
		return err
	}}
}

// retireEmpty retires n empty nodes, and leaves a tenth as many.
func (b *bed) retireEmpty(ctx context.Context, opts testcluster.Options, n int, m method) (s span, err error) {
	if err := b.start(ctx, opts); err != nil {
		return s, err
	}
	nodes := nodeNames(n + max(n/10, 1))
	if err := b.AddNodes(ctx, testcluster.Machines(nodes...)...); err != nil {
		return s, err
	}
	s, err = b.retire(ctx, m, nodes[:n])
	b.record(elapsed, s.ended.Sub(s.began).Seconds())
	return s, err
}

func nodeNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = large.NodeName(i)
	}
	return names
}
