package capacity

import (
	"strings"
	"testing"
)

func TestCanSurge(t *testing.T) {
	// zones has the nodes old and a in one zone, and b in another.
	zones := func(replicas string, options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("a", labelled(zone, "east"))
			w.nodes("b", labelled(zone, "west"))
			w.pods("web", replicas, options...)
		}
	}
	westFull := func(build func(*world)) func(*world) {
		return func(w *world) { build(w); w.pods("db", "b", cpu("4")) }
	}
	const crowded, skewed = "its required anti-affinity leaves no place for a second copy", "another zone, which would break its topology spread for good"
	for _, c := range []retirement{
		{"no rules", zones("old", cpu("9")), fits},
		{"a spare host", zones("old a", avoids("web", host)), fits},
		{"no spare host", zones("old a b", avoids("web", host)), crowded},
		{"a queued host is not spare", func(w *world) { w.nodes("queued"); zones("old a b", avoids("web", host))(w) }, crowded},
		{"no spare zone", zones("old b", avoids("web", zone)), crowded},
		{"a spare host that is full", westFull(zones("old a", cpu("1"), avoids("web", host))), fits},
		{"the old pod shuts the only node with room", westFull(zones("old", cpu("1"), avoids("web", zone))), crowded},
		{"no node at all", func(w *world) { w.pods("web", "old", avoids("web", host)) }, fits},
		{"a free port", zones("old a", listens("", 80, "TCP")), fits},
		{"no free port", zones("old a b", listens("", 80, "TCP")), "its host port leaves no place"},
		{"two replicas in two zones", zones("old b", spreads(zone)), skewed},
		{"both on the node", zones("old old", spreads(zone)), skewed},
		{"a single replica", zones("old", spreads(zone)), fits},
		{"the fuller zone gives one up", zones("old a b", spreads(zone)), fits},
		{"a skew of 2", zones("old b", spreads(zone, maxSkew(2))), fits},
		{"a tainted node's pod does not count", zones("old b", spreads(zone, honorTaints)), fits},
		{"a hostname spread", zones("old a b", spreads(host)), fits},
		{"the zone goes with the node", func(w *world) { w.nodes("b", labelled(zone, "west")); w.pods("web", "old b", spreads(zone)) }, fits},
		{"a zone that it cannot enter", zones("old", requires(zone, "In", "east"), spreads(zone, ignoreAffinity)), "its topology spread leaves no place"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			w.nodes("old", labelled(zone, "east"))
			c.build(w)
			err := New(w.view, among("old", "queued")).CanSurge(w.view.PodsOn("old")[0])
			if (err == nil) != (c.want == fits) || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
