package capacity

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/model/live"
)

func priority(n int32) podOption { return func(p *corev1.Pod) { p.Spec.Priority = &n } }

func daemon(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }

// budget adds a PodDisruptionBudget with an application's name.
func (w *world) budget(app string) {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: app}
	w.view.Budgets.Put(live.BudgetOf(&policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: podsOf(app)}}))
}

// ask checks the answers about the misfits of "old", joined by spaces, after Place and after Reserve.
func ask(t *testing.T, question func(*Model, Misfit) string, cases []retirement) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			w.nodes("old", labelled(zone, "east"))
			c.build(w)
			for _, call := range []func(*Model, *corev1.Node, []*live.Pod) []Misfit{(*Model).Place, (*Model).Reserve} {
				m := New(w.view, among("old", "queued"))
				var answers []string
				for _, misfit := range call(m, w.view.Node("old"), moving(w.view, "old")) {
					answers = append(answers, question(m, misfit))
				}
				if got := strings.Join(answers, " "); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			}
		})
	}
}

func TestPinned(t *testing.T) {
	with := func(options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("a")
			w.volume("local", host, "old", false)
			w.volume("zonal", zone, "east", false)
			w.volume("scratch", host, "old", true)
			w.pods("osd", "old", append(options, cpu("5"))...)
		}
	}
	byName := func(p *corev1.Pod) {
		requires(metav1.ObjectNameField, "In", "old")(p)
		term := &p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
		term.MatchFields, term.MatchExpressions = term.MatchExpressions, nil
	}
	ask(t, func(_ *Model, misfit Misfit) string {
		if !misfit.Pinned {
			return "free"
		}
		tie, _, _ := strings.Cut(strings.TrimPrefix(misfit.Why, "it is pinned to this node by "), ",")
		return tie
	}, []retirement{
		{"a hostname selector", with(selects(host, "old")), "its node selector"},
		{"a hostname affinity", with(requires(host, "In", "old")), "its node affinity"},
		{"matchFields", with(byName), "its node affinity"},
		{"a local volume", with(mounts("local")), "the local volume local"},
		{"one of two hosts", with(requires(host, "In", "old", "a")), "free"},
		{"the last node of a zone", with(selects(zone, "east"), mounts("zonal")), "free"},
		{"an ephemeral volume", with(mounts("scratch")), "free"},
	})
}

func TestPreempts(t *testing.T) {
	// full has an urgent pod move to a cluster whose only other node is filled by pods under a budget.
	full := func(more func(*world), options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("a")
			w.pods("db", "a a", cpu("2"))
			w.budget("db")
			w.pods("urgent", "old", append([]podOption{cpu("2"), priority(10)}, options...)...)
			more(w)
		}
	}
	alone := func(*world) {}
	batch := func(w *world) {
		w.nodes("b")
		w.pods("batch", "b", cpu("2"))
		w.pods("vip", "b", cpu("2"), priority(99))
	}
	never := func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) }
	beside := func(resident, mover podOption) func(*world) {
		return func(w *world) {
			w.nodes("a")
			w.pods("db", "a", resident)
			w.pods("batch", "a", cpu("1"))
			w.budget("db")
			w.pods("urgent", "old", priority(10), mover)
		}
	}
	ask(t, func(m *Model, misfit Misfit) string {
		if budget := m.Preempts(misfit); budget != nil {
			return budget.Name
		}
		return "none"
	}, []retirement{
		{"a victim under a budget", full(alone), "db"},
		{"equal priority", full(alone, priority(0)), "none"},
		{"preemptionPolicy Never", full(alone, never), "none"},
		{"too large even so", full(alone, cpu("5")), "none"},
		{"a node that it cannot use", full(alone, selects(zone, "east")), "none"},
		{"another node has a victim with no budget", full(batch), "none"},
		{"a victim makes room once", full(func(w *world) { batch(w); w.pods("urgent", "old", cpu("2"), priority(10)) }), "none db"},
		{"a neighbour takes the last room", full(func(w *world) { w.nodes("b"); w.pods("vip", "old", cpu("4"), priority(99)) }), "db"},
		{"a queued node is no room", full(func(w *world) { w.nodes("queued") }), "db"},
		{"a victim with no budget is enough", beside(cpu("3"), cpu("1")), "none"},
		{"or is not", beside(cpu("3"), cpu("2")), "db"},
		{"for a host port", beside(listens("", 80, "TCP"), listens("", 80, "TCP")), "db"},
		{"for anti-affinity", beside(cpu("1"), avoids("db", host)), "db"},
	})
}

func TestFitsNewNode(t *testing.T) {
	with := func(options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("old", labelled(zone, "east"), cordon, tainted(retiringTaint.Key, "", "NoSchedule"))
			w.volume("zonal", zone, "east", false)
			w.pods("agent", "old", daemon, cpu("1"), listens("", 80, "TCP"))
			w.pods("web", "old", options...)
		}
	}
	ask(t, func(m *Model, misfit Misfit) string {
		return map[bool]string{true: "yes", false: "no"}[m.FitsNewNode(misfit)]
	}, []retirement{
		{"what the DaemonSets leave", with(cpu("3")), "yes"},
		{"more than that", with(cpu("3100m")), "no"},
		{"a DaemonSet's port", with(listens("", 80, "TCP")), "no"},
		{"its zone", with(selects(zone, "east"), mounts("zonal")), "yes"},
		{"pinned", with(selects(host, "old")), "no"},
		{"a list of hosts", with(requires(host, "In", "old", "a")), "no"},
		{"beside a DaemonSet", with(seeks("agent", host)), "yes"},
		{"volumes within its limit", func(w *world) { w.attachLimit("old", 1); w.disks("old", "d1"); w.disks("old", "d2") }, "yes yes"},
		{"volumes beyond it", func(w *world) { w.attachLimit("old", 1); w.disks("old", "d1 d2") }, "no"},
		{"a taint that came later", func(w *world) { w.nodes("old", tainted("dedicated", "db", "NoSchedule")); w.pods("web", "old") }, "no"},
		{"one replica a node", func(w *world) { w.nodes("a"); w.pods("web", "old a", avoids("web", host), spreads(host)) }, "yes"},
		{"beside a pod that moves too", func(w *world) { w.pods("db", "old"); w.pods("web", "old", seeks("db", host)) }, "yes yes"},
		{"beside a pod that stays", func(w *world) {
			w.nodes("a")
			w.pods("db", "a", cpu("4"))
			w.pods("web", "old", cpu("1"), seeks("db", host))
		}, "no"},
		{"its spread wants another zone", func(w *world) {
			w.nodes("a", labelled(zone, "east"))
			w.nodes("b", labelled(zone, "west"), offers("pods", "0"))
			w.pods("web", "old a", spreads(zone))
		}, "no"},
	})
}

func TestQuestionsLeaveNoTrace(t *testing.T) {
	preemptions := 0
	for seed := range uint64(1000) {
		s := newSketch(seed)
		for i := range s.apps {
			s.apps[i].options = append(s.apps[i].options, priority(s.Int32N(3)))
		}
		w := s.scatter()
		w.budget("app0")
		w.budget("app1")
		asked, quiet := New(w.view, among("n0", "n1", "n2")), New(w.view, among("n0", "n1", "n2"))
		for i, node := range strings.Fields("n0 n1 n2 n0 n2") {
			call := (*Model).Place
			if i == 1 {
				call = (*Model).Reserve
			}
			got, want := call(asked, w.view.Node(node), moving(w.view, node)), call(quiet, w.view.Node(node), moving(w.view, node))
			if diff := cmp.Diff(namesOf(want), namesOf(got)); diff != "" {
				t.Fatalf("seed %d: questions changed the misfits of %s:\n%s", seed, node, diff)
			}
			for _, misfit := range got {
				asked.FitsNewNode(misfit)
				if asked.Preempts(misfit) != nil {
					preemptions++
				}
			}
		}
	}
	if preemptions < 100 {
		t.Errorf("only %d misfits would preempt", preemptions)
	}
}
