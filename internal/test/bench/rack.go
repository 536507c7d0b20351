package main

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
)

const (
	rackSize     = 10
	rackReplicas = 3 * rackSize
	// rackPace is how many replicas cked takes at once from an application that has no PDB.
	rackPace = rackReplicas / 4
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
	plain, surge := onlyOnce(rackTrial("cked", withPDBs, withCked(s))), rackTrial("cked `--surge`", withPDBs, withCked(s, "--surge"))
	peer := onlyOnce(rackTrial("kubectl, 10 drains at once", withPDBs, withKubectl(drainsAtOnce)))
	floor := onlyOnce(rackTrial("Floor", withPDBs, withFloor(floor.evictWithinBudget)))
	return row{"Rack", []*trial{plain, surge, peer, floor}, func() []target {
		return []target{
			atMost("cked ÷ floor", ratio(plain, floor), 1.05),
			atMost("Pods moved", plain.figure(moved), float64(rackSize*len(rackApps))),
			atLeast("Fewest Ready", plain.figure(fewest), rackReplicas-1),
			atLeast("kubectl ÷ cked with surge", ratio(peer, surge), 10),
			atLeast("Fewest Ready with surge", surge.figure(fewest), rackReplicas),
		}
	}}
}

func pacedRow(o options) row {
	paced := rackTrial("cked", withoutPDBs, withCked(setup{bin: o.bin, yml: allAtOnce}))
	floor := rackTrial("Floor, at the same pace", withoutPDBs, withFloor(floor.evictAtPace))
	peer := onlyOnce(rackTrial("kubectl, 10 drains at once", withoutPDBs, withKubectl(drainsAtOnce)))
	return row{"Rack with no PDBs", []*trial{paced, floor, peer}, func() []target {
		return []target{atMost("cked ÷ floor", ratio(paced, floor), 1.1), atLeast("Fewest Ready", paced.figure(fewest), rackReplicas-rackPace)}
	}}
}

// protection says whether the applications of the Rack workload have PDBs.
type protection bool

const (
	withPDBs    protection = true
	withoutPDBs protection = false
)

// rackTrial runs the clock until the method has ended and the last replacement is Ready.
func rackTrial(name string, p protection, m method) *trial {
	return &trial{name: name, run: func(ctx context.Context, b *bed) error {
		var s span
		lastReady, err := b.onRack(ctx, p, func(nodes []string) (err error) {
			s, err = b.retire(ctx, m, nodes)
			return err
		})
		b.record(elapsed, max(s.ended.Sub(s.began), lastReady.Sub(s.began)).Seconds())
		return err
	}}
}

// onRack sets the Rack workload up, and records what retire does to its pods. It returns when the last of them became Ready.
func (b *bed) onRack(ctx context.Context, p protection, retire func(nodes []string) error) (lastReady time.Time, err error) {
	nodes, err := b.startRack(ctx, p)
	if err != nil {
		return lastReady, err
	}
	watcher, err := b.WatchReady(ctx)
	if err != nil {
		return lastReady, err
	}
	if err := retire(nodes); err != nil {
		return lastReady, err
	}
	for _, app := range rackApps {
		if err := b.WaitReady(ctx, app, rackReplicas); err != nil {
			return lastReady, err
		}
	}
	report, err := watcher.Report(ctx)
	if err != nil {
		return lastReady, err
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
	return report.LastReady, err
}

func (b *bed) startRack(ctx context.Context, p protection) (nodes []string, err error) {
	if err := b.start(ctx, testcluster.Options{Audit: true}); err != nil {
		return nil, err
	}
	nodes, err = b.AddRacks(ctx, rackSize, rackApps...)
	if err == nil && p == withoutPDBs {
		err = b.Client.PolicyV1().PodDisruptionBudgets(b.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	}
	b.SetDelays(testcluster.RackDelays)
	return nodes, err
}
