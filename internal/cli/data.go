package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
)

// loss is a row of a plan's list of data: one volume of a workload, in all the pods that would go.
type loss struct {
	workload, volume string
	pods             int
	statefulSet      bool
	nodes            []string
	// pending is the data that nobody has consented to lose yet, by node.
	pending map[string][]pods.Data
}

// lossesOf groups data by workload. What still needs consent comes first, and of that the
// StatefulSets, where databases mostly are, so that a list that is cut short shows them.
func lossesOf(view *live.View, nodes []strategy.Forecast) (losses []*loss) {
	rows := map[[2]string]*loss{}
	for _, node := range nodes {
		inStatefulSet := map[string]bool{}
		for _, pod := range view.PodsOn(node.Node) {
			inStatefulSet[pod.String()] = pod.Owner.Kind == "StatefulSet"
		}
		for _, data := range node.Data {
			key := [2]string{cmp.Or(data.Workload, "no workload"), data.String()}
			row := rows[key]
			if row == nil {
				row = &loss{workload: key[0], volume: key[1], statefulSet: inStatefulSet[data.Pod], pending: map[string][]pods.Data{}}
				rows[key], losses = row, append(losses, row)
			}
			row.add(node.Node, data)
		}
	}
	place := func(l *loss) int {
		switch {
		case len(l.pending) == 0:
			return 2
		case l.statefulSet:
			return 0
		}
		return 1
	}
	slices.SortStableFunc(losses, func(a, b *loss) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.workload, b.workload))
	})
	return losses
}

func (l *loss) add(node string, data pods.Data) {
	if data.Pod != "" {
		l.pods++
	}
	if !slices.Contains(l.nodes, node) {
		l.nodes = append(l.nodes, node)
	}
	if !data.Consented {
		l.pending[node] = append(l.pending[node], data)
	}
}

func (p plan) printLosses(w io.Writer, detail bool) {
	var t table
	for _, l := range p.losses {
		place := "on " + phrase.List(l.nodes)
		if l.pods > 0 {
			place = phrase.Count(l.pods, "pod") + " " + place
		}
		t.add(l.workload, l.volume, place)
	}
	section(w, "Data that would be lost", t.cut(detail, "ckecli plan --detail"))
	if p.needsConsent() {
		fmt.Fprintln(w, "\nA node waits until someone consents to losing its data: with --allow, or at a prompt of\n"+
			"`"+p.Action.Command()+" "+wordings[p.Action].add+"` or `approve` that lists it. Neither --yes nor storing a cluster.yml is consent.")
	}
}

func (p plan) needsConsent() bool {
	return slices.ContainsFunc(p.Nodes, func(node strategy.Forecast) bool {
		return slices.ContainsFunc(node.Data, func(data pods.Data) bool { return !data.Consented })
	})
}

// listed returns the data in the rows that a summary shows, as far as it needs consent.
func (p plan) listed() requests.Consent {
	shown, c := p.losses, requests.Consent{}
	if isCut(len(shown)) {
		shown = shown[:maxShown]
	}
	for _, l := range shown {
		for node, data := range l.pending {
			c[node] = append(c[node], data...)
		}
	}
	return c
}

// confirmPlan shows the summary of a plan, and asks whether to go ahead. It returns the data that a
// yes has consented to lose.
func confirmPlan(s *session, view *live.View, entries []*cked.Entry) (requests.Consent, error) {
	return confirmPlanInOrder(s, view, entries, nil, fmt.Sprintf(wordings[entries[0].Queue].question, phrase.Count(len(entries), "node")))
}

// confirmPlanInOrder is confirmPlan with a question of its own, and with a rollout's waves if there are any.
func confirmPlanInOrder(s *session, view *live.View, entries []*cked.Entry, waves table, question string) (requests.Consent, error) {
	p := s.plan(view, entries)
	listed := p.listed()
	if len(listed) > 0 {
		// The order and the blockers are shown as a yes would leave them.
		consenting, losses := make([]*cked.Entry, len(entries)), p.losses
		for i, e := range entries {
			consenting[i] = e.Clone()
			listed.Record(s.actor(), consenting[i])
		}
		p = s.plan(view, consenting)
		p.losses, question = losses, question+", and lose the data listed above"
	}
	p.inOrder(waves).print(s.prompter(), false)
	if p.needsConsent() {
		fmt.Fprintln(s.prompter(), "\nA yes covers only the data that is listed. `"+p.Action.Command()+" approve` then lists more.")
	}
	if err := s.confirm(question + "?"); err != nil {
		return nil, err
	}
	return listed, nil
}
