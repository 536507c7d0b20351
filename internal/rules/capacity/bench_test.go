package capacity

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cked/cked/internal/model/live"
)

// BenchmarkDecision tries 500 of 5,000 nodes, each with 30 pods, as one decision may.
func BenchmarkDecision(b *testing.B) {
	const nodes, candidates, podsPerNode = 5000, 500, 30
	none := func(string) []podOption { return nil }
	apart := func(app string) []podOption { return []podOption{avoids(app, host)} }
	spread := func(string) []podOption {
		return []podOption{spreads(host, honorTaints), spreads(zone, honorTaints, maxSkew(100))}
	}
	for _, c := range []struct {
		name      string
		workloads int
		nodeCPUs  string
		rules     func(app string) []podOption
		admitted  int
	}{
		{"ordinary", 2000, "32", none, candidates},
		{"anti-affinity", 2000, "32", apart, candidates},
		{"spread", 2000, "32", spread, candidates},
		{"refused-for-cpu", 2000, "3", none, 0},
		{"refused-for-anti-affinity", 2000, "32", func(app string) []podOption { return []podOption{avoids(app, zone)} }, 0},
		{"refused-for-spread", podsPerNode, "32", func(string) []podOption { return []podOption{spreads(host)} }, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			w, random := newWorld(), rand.New(rand.NewPCG(1, 0))
			leaving := map[string]bool{}
			pods := make([][]*live.Pod, candidates)
			for i := range nodes {
				w.nodes(nodeName(i), offers("cpu", c.nodeCPUs), offers("memory", "128Gi"), labelled(zone, fmt.Sprint(i%3)))
				for _, j := range random.Perm(c.workloads)[:podsPerNode] {
					app := fmt.Sprint("app", j)
					w.pods(app, nodeName(i), append(c.rules(app), cpu(fmt.Sprint(100*(1+j%10), "m")), asks("memory", fmt.Sprint(256*(1+j%7), "Mi")),
						tolerates("node.kubernetes.io/not-ready"), tolerates("node.kubernetes.io/unreachable"))...)
				}
				if i < candidates {
					leaving[nodeName(i)], pods[i] = true, moving(w.view, nodeName(i))
				}
			}
			b.ReportAllocs()
			for b.Loop() {
				m, admitted := New(w.view, func(node string) bool { return leaving[node] }), 0
				for i := range candidates {
					if len(m.Place(w.view.Node(nodeName(i)), pods[i])) == 0 {
						admitted++
					}
				}
				if admitted != c.admitted {
					b.Fatalf("%d nodes were admitted; want %d", admitted, c.admitted)
				}
			}
		})
	}
}
