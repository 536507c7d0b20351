package main

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/cked/cked/internal/test/testcluster"
)

const (
	rackSize     = 10
	rackReplicas = 3 * rackSize
)

var (
	rackApps = []string{"api", "cart", "feed", "search", "web"}

	moved    = &measure{"Pods moved, worst run", "%.0f", slices.Max[[]float64]}
	fewest   = &measure{"Fewest Ready of 30, worst run", "%.0f", slices.Min[[]float64]}
	accepted = &measure{name: "Accepted evictions", format: "%.0f"}
	refused  = &measure{name: "Refused evictions", format: "%.0f"}
)

func rackRow(o options) row {
	s := setup{bin: o.bin, yml: allAtOnce}
	plain, surge := rackTrial("cked", withCked(s)), rackTrial("cked `--surge`", withCked(s, "--surge"))
	peer, floor := rackTrial("kubectl, 10 drains at once", withKubectl(drainsAtOnce)), rackTrial("Floor", withFloor)
	r := row{title: "Rack", trials: []*trial{plain, surge, peer, floor}}
	if o.slow {
		r.trials = append(r.trials, rackTrial("kubectl, node by node", withKubectl(nodeByNode)))
	}
	r.targets = func() []target {
		return []target{
			atLeast("kubectl ÷ cked", ratio(peer, plain), 4),
			atMost("cked ÷ floor", ratio(plain, floor), 1.15),
			atMost("Pods moved", plain.figure(moved), float64(rackSize*len(rackApps))),
			atLeast("Fewest Ready", plain.figure(fewest), rackReplicas-1),
			under("Refused ÷ accepted evictions", plain.figure(refused)/plain.figure(accepted), 0.2),
			atLeast("kubectl ÷ cked with surge", ratio(peer, surge), 7),
			under("cked with surge ÷ floor", ratio(surge, floor), 1),
			atLeast("Fewest Ready with surge", surge.figure(fewest), rackReplicas),
		}
	}
	return r
}

func rackTrial(name string, m method) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		return b.onRack(ctx, func(nodes []string) error { return b.retire(ctx, m, nodes) })
	}}
}

// onRack sets the Rack workload up, and records what retire does to its pods.
func (b *bed) onRack(ctx context.Context, retire func(nodes []string) error) error {
	if err := b.start(ctx, testcluster.Options{Audit: true}); err != nil {
		return err
	}
	nodes, err := b.AddRacks(ctx, rackSize, rackApps...)
	if err != nil {
		return err
	}
	b.SetDelays(testcluster.RackDelays)
	watcher, err := b.WatchReady(ctx)
	if err != nil {
		return err
	}
	if err := retire(nodes); err != nil {
		return err
	}
	for _, app := range rackApps {
		if err := b.WaitReady(ctx, app, rackReplicas); err != nil {
			return err
		}
	}
	report, err := watcher.Report(ctx)
	if err != nil {
		return err
	}
	created := 0
	for _, n := range report.Created {
		created += n
	}
	b.record(moved, float64(created))
	b.record(fewest, float64(slices.Min(slices.Collect(maps.Values(report.Fewest)))))

	evictions, err := b.requests(isEviction)
	sent := len(evictions)
	refusals := len(slices.DeleteFunc(evictions, func(e testcluster.AuditEvent) bool { return e.Code < http.StatusBadRequest }))
	b.record(accepted, float64(sent-refusals))
	b.record(refused, float64(refusals))
	return err
}
