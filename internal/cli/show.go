package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

// detail is what `show` prints.
type detail struct {
	row
	Pods []drain.PodForecast `json:"pods,omitempty"`
}

func (v verbs) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show NODE",
		Short:             "Show a node's timeline, what is left on it, what it waits on and what would release it",
		Example:           v.examples("show worker-1"),
		Args:              exactly(1),
		ValidArgsFunction: v.completeEntries(),
		RunE: v.runAnywhere(func(s *session, args []string) error {
			entries, err := v.entriesOf(s, args)
			if err != nil {
				return err
			}
			d := detail{row: s.row(entries[0])}
			// An entry is most often looked at when something is wrong, perhaps with Kubernetes.
			if d.Pods, err = podsLeft(s, d.Entry); err != nil {
				fmt.Fprintf(s.err, "The node's pods are not shown: %v\n", err)
			}
			return render(s, d, func() { d.print(s.out) })
		}),
	}
}

func podsLeft(s *session, e *cked.Entry) ([]drain.PodForecast, error) {
	// What becomes of a pod also depends on the settings, which NodeRequests do not show.
	if e.Status.Finished() || s.remote != nil {
		return nil, nil
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	// What becomes of a pod depends on its siblings and on the room that other nodes have.
	view, err := wholeView(s)
	if err != nil {
		return nil, err
	}
	return strategy.PodsLeft(round.Snapshot{State: s.state, View: view}, e, time.Now()), nil
}

func (d detail) print(w io.Writer) {
	facts := table{{"Node:", d.Node}, {"Entry:", d.ID().String()}, {"Status:", standing(d.Entry)}, {"Source:", string(d.Source)}}
	var notBefore, until, took string
	if started := d.StartedAt(); d.Status.Finished() && !started.IsZero() {
		took = fmt.Sprintf("%s, ending %s ago", d.EndedAt().Sub(started).Round(time.Second), age(d.EndedAt()))
	}
	if !d.NotBefore.IsZero() {
		notBefore = clock(d.NotBefore)
	}
	if d.Maintenance != nil && !d.Maintenance.Until.IsZero() {
		until = clock(d.Maintenance.Until)
	}
	for _, fact := range [][]string{
		{"NodeRequests:", strings.Join(d.NodeRequests, ", ")}, {"Work:", workOf(d.Entry)}, {"Not before:", notBefore}, {"Until:", until}, {"Took:", took},
		{"Reason:", d.Reason}, {"Batch:", d.Batch}, {"Waived:", reasons(d.Allow).String()}, {"Claims left:", strings.Join(d.ClaimsLeft, ", ")},
	} {
		if fact[1] != "" {
			facts.add(fact...)
		}
	}
	facts.print(w, "")

	var blockers, timeline table
	for _, b := range d.Blockers {
		blockers.add(outlook(b), string(b.Reason), b.Subject(), "for "+age(b.Since), b.Message)
		if b.Command != "" && !strings.Contains(b.Message, b.Command) {
			blockers.add("", "", "", "", "see `"+b.Command+"`")
		}
	}
	for _, event := range d.Timeline {
		timeline.add(clock(event.At), string(event.Kind), event.By, event.Message+" "+strings.Join(event.Pods[:min(len(event.Pods), 1)], ""))
		for _, pod := range event.Pods[min(len(event.Pods), 1):] {
			timeline.add("", "", "", event.Message+" "+pod)
		}
		if event.MorePods > 0 {
			timeline.add("", "", "", event.Message+" "+phrase.Count(event.MorePods, "more pod"))
		}
	}
	section(w, "Waits on", blockers)
	section(w, "Pods on the node", podTable(d.Pods))
	section(w, "Timeline", timeline)
}

func section(w io.Writer, title string, t table) {
	if len(t) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
		t.print(w, "  ")
	}
}

func podTable(pods []drain.PodForecast) (t table) {
	for _, pod := range pods {
		action := string(pod.Action)
		if pod.Surge {
			action = "surge"
		}
		t.add(action, pod.Pod, pod.Why)
	}
	return t
}
