package capacity

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

func TestTheCacheChangesNoAnswer(t *testing.T) {
	const seeds, rounds = 300, 10
	reused := 0
	for seed := range uint64(seeds) {
		s := newSketch(seed)
		w := s.scatter()
		var cache Cache
		for round := range rounds {
			leaving := []string{nodeName(s.IntN(len(s.nodes))), nodeName(s.IntN(len(s.nodes))), nodeName(s.IntN(len(s.nodes)))}
			before := cache.kept
			got, want := answers(cache.Model(w.view, among(leaving...)), leaving), answers(New(w.view, among(leaving...)), leaving)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d, round %d: the answers differ from a fresh model's:\n%s", seed, round, diff)
			}
			if cache.kept == before {
				reused++
			}
			for range 1 + s.IntN(3) {
				s.disturb(w)
			}
		}
	}
	if reused < seeds*rounds/2 {
		t.Errorf("only %d of %d models were made from the cache", reused, seeds*rounds)
	}
}

// answers asks a model every kind of question.
func answers(m *Model, leaving []string) (said []string) {
	for i, name := range leaving {
		node := m.view.Node(name)
		if node == nil {
			continue
		}
		pods, ask := moving(m.view, name), m.Place
		for _, pod := range pods {
			said = append(said, fmt.Sprint(pod.Name, m.CanSurge(pod)))
		}
		if i == 0 {
			ask = m.Reserve
		}
		for _, misfit := range ask(node, pods) {
			said = append(said, fmt.Sprint(misfit.Pod.Name, misfit.Why, m.FitsNewNode(misfit)))
		}
	}
	m.load()
	for _, node := range m.view.AllNodes() {
		for _, pod := range m.Guests(node.Name) {
			said = append(said, pod.Name+" goes to "+node.Name)
		}
	}
	return said
}

// disturb makes one change of a kind that a cluster sees between two decisions.
func (s *sketch) disturb(w *world) {
	number, app := s.IntN(len(s.nodes)), oneOf(s, s.apps...)
	name := nodeName(number)
	node := w.view.Node(name)
	if node == nil {
		w.nodes(name, s.nodes[number]...)
		return
	}
	edit := func(option nodeOption) {
		edited := node.DeepCopy()
		option(edited)
		w.view.Nodes.Put(edited)
	}
	editPod := func(change func(*live.Pod)) {
		if pods := w.view.PodsOn(name); len(pods) > 0 {
			edited := *oneOf(s, pods...)
			w.view.Pods.Delete(edited.Key)
			if change != nil {
				change(&edited)
				w.view.Pods.Put(&edited)
			}
		}
	}
	oneOf(s,
		func() { w.pods(app.name, oneOf(s, name, name, "-"), app.options...) },
		func() { w.pods(app.name, name, append(slices.Clip(app.options), revision(fmt.Sprint(w.serial)))...) },
		func() { w.pods(fmt.Sprint("new", w.serial), name, avoids(app.name, oneOf(s, host, zone))) },
		func() { editPod(nil) },
		func() { editPod(func(p *live.Pod) { p.Deadline = p.Deadline.AddDate(1, 0, 0) }) },
		func() { editPod(func(p *live.Pod) { p.Phase = corev1.PodSucceeded }) },
		func() {
			edit(oneOf(s, cordon, tainted("dedicated", "db", "NoSchedule"), func(n *corev1.Node) { n.Spec = corev1.NodeSpec{} }))
		},
		func() {
			edit(oneOf(s, labelled("disk", "ssd"), labelled("disk", "hdd"), labelled(zone, "west"), labelled(corev1.LabelOSStable, "linux")))
		},
		func() { edit(offers("cpu", oneOf(s, "2", "16"))) },
		func() { w.view.Nodes.Delete(live.Key{Name: name}) },
	)()
}

func TestTheCacheSeesANamespaceRelabelled(t *testing.T) {
	w := newWorld()
	w.nodes("a b")
	w.view.Namespaces.Put(&live.Namespace{Name: "shop"})
	inTeam := func(term *corev1.PodAffinityTerm) { term.NamespaceSelector = podsOf("team") }
	w.pods("web", "a b", avoids("web", host, inTeam))
	var cache Cache
	if misfits := place(cache.Model(w.view, among("a")), "a"); len(misfits) != 0 {
		t.Fatalf("%v do not fit, though their rule selects no namespace", namesOf(misfits))
	}
	w.view.Namespaces.Put(&live.Namespace{Name: "shop", Labels: map[string]string{"app": "team"}})
	if misfits := place(cache.Model(w.view, among("a")), "a"); len(misfits) != 1 {
		t.Errorf("the misfits are %v; want the pod whose rule selects its namespace now", namesOf(misfits))
	}
}
