package capacity

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// sketch is a random cluster that uses every rule of the model.
type sketch struct {
	*rand.Rand
	nodes [][]nodeOption
	apps  []application
	// attachLimit, if set, is that of every node.
	attachLimit int32
}

type application struct {
	name     string
	replicas int
	options  []podOption
	// volumeZone, if set, is where the volume of the claim with the application's name is.
	volumeZone string
	// csi makes that volume one of csiDriver.
	csi bool
}

func nodeName(i int) string { return fmt.Sprint("n", i) }

func oneOf[T any](s *sketch, choices ...T) T { return choices[s.IntN(len(choices))] }

func sometimes[T any](s *sketch, percent int, list *[]T, item T) {
	if s.IntN(100) < percent {
		*list = append(*list, item)
	}
}

func newSketch(seed uint64) *sketch {
	s := &sketch{Rand: rand.New(rand.NewPCG(seed, 0))}
	zones := []string{"east", "west", "north"}[:2+s.IntN(2)]
	for range 4 + s.IntN(4) {
		options := []nodeOption{offers("cpu", oneOf(s, "4", "6", "8")), offers("memory", oneOf(s, "8Gi", "16Gi")), offers("pods", oneOf(s, "6", "110", "110"))}
		sometimes(s, 95, &options, labelled(zone, oneOf(s, zones...)))
		sometimes(s, 60, &options, labelled("disk", "ssd"))
		sometimes(s, 40, &options, offers(gpu, "2"))
		sometimes(s, 15, &options, tainted("dedicated", "db", "NoSchedule"))
		s.nodes = append(s.nodes, options)
	}
	for i := range 4 + s.IntN(4) {
		app := application{name: fmt.Sprint("app", i), replicas: 1 + s.IntN(4)}
		peer := func() string { return fmt.Sprint("app", oneOf(s, i, s.IntN(i+1))) }
		spread := func(by string) podOption {
			var options []spreadOption
			sometimes(s, 60, &options, honorTaints)
			sometimes(s, 25, &options, ignoreAffinity)
			sometimes(s, 25, &options, perRevision)
			sometimes(s, 20, &options, minDomains(oneOf[int32](s, 2, 3, 4)))
			return spreads(by, options...)
		}
		app.options = []podOption{cpu(oneOf(s, "100m", "500m", "1", "2")), asks("memory", oneOf(s, "256Mi", "1Gi", "4Gi"))}
		sometimes(s, 8, &app.options, asks(gpu, "1"))
		sometimes(s, 30, &app.options, tolerates("dedicated"))
		sometimes(s, 12, &app.options, selects("disk", "ssd"))
		sometimes(s, 12, &app.options, requires(zone, "NotIn", oneOf(s, zones...)))
		sometimes(s, 12, &app.options, listens("", oneOf[int32](s, 80, 443), "TCP"))
		sometimes(s, 20, &app.options, avoids(peer(), oneOf(s, host, host, zone)))
		sometimes(s, 10, &app.options, seeks(peer(), oneOf(s, host, zone, zone)))
		sometimes(s, 20, &app.options, spread(host))
		sometimes(s, 20, &app.options, spread(zone))
		if s.IntN(100) < 6 {
			app.volumeZone, app.options = oneOf(s, zones...), append(app.options, mounts(app.name))
		}
		s.apps = append(s.apps, app)
	}
	return s
}

// scatter puts the pods anywhere, whatever their rules say.
func (s *sketch) scatter() *world {
	w := newWorld()
	for i, options := range s.nodes {
		w.nodes(nodeName(i), options...)
	}
	for _, app := range s.apps {
		if app.volumeZone != "" {
			w.volume(app.name, zone, app.volumeZone, false)
		}
		for range app.replicas {
			w.pods(app.name, nodeName(s.IntN(len(s.nodes))), app.options...)
		}
	}
	return w
}

func TestARefusedCandidateLeavesNoTrace(t *testing.T) {
	compared := 0
	for seed := range uint64(2000) {
		view, leaving := newSketch(seed).scatter().view, []string{"n0", "n1", "n2"}
		tried := New(view, among(leaving...))
		var admitted []string
		refused := false
		for _, candidate := range slices.Concat(leaving, leaving) {
			if slices.Contains(admitted, candidate) {
				continue
			}
			fresh := New(view, among(leaving...))
			for _, node := range admitted {
				place(fresh, node)
			}
			got, want := namesOf(place(tried, candidate)), namesOf(place(fresh, candidate))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d: the misfits of %s after %v differ from a fresh model's:\n%s", seed, candidate, admitted, diff)
			}
			if refused {
				compared++
			}
			if len(got) == 0 {
				admitted = append(admitted, candidate)
			}
			refused = refused || len(got) > 0
		}
	}
	if compared < 1000 {
		t.Errorf("only %d verdicts came after a refusal", compared)
	}
}

func namesOf(misfits []Misfit) []string {
	var names []string
	for _, misfit := range misfits {
		names = append(names, misfit.Pod.Name)
	}
	return names
}
