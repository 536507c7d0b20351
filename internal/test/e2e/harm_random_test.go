package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

var harmSeeds = flag.Int("harm-seeds", 4, "how many random clusters have a node drained, to check the plan and the audit")

func TestEveryOutageInARandomClusterIsNamedBeforehand(t *testing.T) {
	t.Parallel()
	for seed := range *harmSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(uint64(seed), 0))
			fillAtRandom(w, random)
			policy := oneOf(random, "protect", "protect", "protect", "evict")
			command := rebootsBy(w, "decommission: {drain: {without_pdb: "+policy+"}}")
			flags, action := oneOf(random, "", "", " --surge"), oneOf(random, "decommission", "decommission", "reboot")
			if action == "decommission" && w.try(strings.Fields("plan n1"+flags)...).status != 0 {
				flags += " --allow capacity,local-volume"
			}
			planned, audited := w.planned(0, "n1 --action "+action+flags), w.audited()
			startSlowly(w)
			report := watchReady(w)
			before := report().Fewest
			w.serve()

			if action == "reboot" {
				w.ckecli(strings.Fields("rq add " + w.file("nodes.txt", "n1") + flags)...)
				command.awaitCalls(w.address("n1"))
			} else {
				w.add(strings.Fields("n1" + flags)...)
				w.awaitDone("n1", cked.Removed)
			}

			fewest, down := report().Fewest, 0
			for app, ready := range fewest {
				named := slices.ContainsFunc(planned, func(h listedHarm) bool { return h.app() == app && h.Kind == "outage" })
				// Of several replicas that may go together, one can happen to be replaced before the next goes.
				if ready == 0 && !named || ready > 0 && named && before[app] == 1 {
					t.Errorf("%s had %d Ready at the fewest, and the plan's harms are %v", app, ready, planned)
				}
				if ready > 0 {
					continue
				}
				down++
				// The audit waives nothing, so what fits nowhere else blocks there.
				if !slices.ContainsFunc(audited, func(h listedHarm) bool {
					return h.app() == app && slices.Contains(h.Nodes, "n1") && (h.Kind == "outage" || h.Reason == "capacity" || h.Reason == "local-volume")
				}) {
					t.Errorf("%s had no Ready replica, and the audit's harms are %v", app, audited)
				}
			}
			t.Logf("%s%s, without_pdb: %s; %d of %d workloads had no Ready replica", action, flags, policy, down, len(fewest))
		})
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// fillAtRandom starts some workloads on n1 alone, and the rest once there are other nodes. No
// PodDisruptionBudget blocks for good. What fits elsewhere does so by a wide margin, so that the
// scheduler agrees with the capacity check.
func fillAtRandom(w *world, random *rand.Rand) {
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "n1", Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000")}}))
	nodes := 1
	for i := range 8 {
		if i == 5 {
			nodes = 2 + random.IntN(2)
			w.addNodes([]string{"n2", "n3"}[:nodes-1]...)
		}
		randomWorkload(w, random, fmt.Sprint("app", i), nodes)
	}
}

func randomWorkload(w *world, random *rand.Rand, name string, nodes int) {
	count, budgets := oneOf(random, 1, 1, 2, 3), []string{"", "", "100%", "1"}
	d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: testcluster.Selector(name), Template: testcluster.PodTemplate(name)}}
	switch random.IntN(10) {
	case 0:
		budgets = budgets[:3]
		pinnedTo("n1")(d)
	case 1:
		budgets = budgets[:3]
		cpus("33")(d)
	case 2, 3:
		count = min(count, nodes)
		apartBy(corev1.LabelHostname)(d)
	}
	annotated("cked/surge", oneOf(random, "", "", "", "true", "false"))(d)
	if budget := oneOf(random, budgets...); budget != "" {
		w.must(w.PDB(w.ctx, name, testcluster.MaxUnavailable(budget)))
	}
	switch template := func(to *appsv1.Deployment) { to.Spec.Template = d.Spec.Template }; random.IntN(4) {
	case 0:
		statefulSet(w, name, replicas(int32(count)), func(s *appsv1.StatefulSet) { s.Spec.Template = d.Spec.Template })
	case 1:
		w.app(name, count, template, recreated)
	default:
		w.app(name, count, template)
	}
}
