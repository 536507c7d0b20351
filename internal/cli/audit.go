package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

func (a *app) auditCommand() *cobra.Command {
	var namespace, selector string
	cmd := &cobra.Command{
		Use:   "audit [-n NAMESPACE] [-l SELECTOR]",
		Short: "Show which workloads a drain of any one node would hurt, and change nothing",
		Long: `Show which workloads would block, go down or lose data if each node were retired alone, with the
nodes and the fix. It needs no server, and only the read-only role of deploy/rbac-audit.yaml.
The exit status is 2 if a workload would block a drain until someone acts.`,
		Example: `  ckecli audit
  ckecli audit -n shop -l rack=7 -o json`,
		Args: exactly(0),
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "show only the workloads of this `namespace`")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "judge only the nodes that this label `selector` chooses")
	a.settingsFlag(cmd)
	cmd.RunE = a.unopened(func(s *session, _ []string) error {
		nodes, err := labels.Parse(selector)
		if err != nil {
			return fmt.Errorf("-l %q: %w; write it as for kubectl, such as rack=7", selector, err)
		}
		if err := s.openOrAssume(); err != nil {
			return err
		}
		report, err := s.audit(choice{selector: nodes}, namespace)
		if err != nil {
			return err
		}
		if err := render(s, report, func() { report.print(s.out) }); err != nil || !report.NeedsAction {
			return err
		}
		return errShort
	})
	return cmd
}

// audit is what retiring each node alone would do to the workloads.
type audit struct {
	// Nodes counts those that were judged.
	Nodes     int             `json:"nodes"`
	Workloads []auditWorkload `json:"workloads"`
	// NeedsAction says that some workload would block a drain until someone acts.
	NeedsAction bool `json:"needs_action"`
}

type auditWorkload struct {
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload"`
	Nodes     []string `json:"nodes"`
	// NeedsAction says that it would block a drain until someone acts.
	NeedsAction bool         `json:"needs_action"`
	Harms       []drain.Harm `json:"harms"`
}

func (s *session) audit(c choice, namespace string) (*audit, error) {
	view, err := s.view(true)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w, or the read-only one in deploy/rbac-audit.yaml", err)
	} else if err != nil {
		return nil, err
	}
	s.leave()
	if err := checkNamespace(view, namespace); err != nil {
		return nil, err
	}
	nodes, err := c.nodes(s, view)
	if err != nil {
		return nil, err
	}
	report := &audit{Nodes: len(nodes), Workloads: []auditWorkload{}}
	done := showBusy(s, func() string { return "Judging " + phrase.Count(len(nodes), "node") })
	found := strategy.Audit(round.Snapshot{State: s.state, View: view}, nodes, time.Now())
	done()
	for _, harms := range byWorkload(found) {
		if namespace == "" || harms[0].Namespace == namespace {
			row := newAuditWorkload(harms)
			report.Workloads, report.NeedsAction = append(report.Workloads, row), report.NeedsAction || row.NeedsAction
		}
	}
	slices.SortStableFunc(report.Workloads, func(a, b auditWorkload) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return report, nil
}

func checkNamespace(view *live.View, name string) error {
	if name == "" || view.Namespaces.Get(live.Key{Name: name}) != nil {
		return nil
	}
	var names []string
	for namespace := range view.Namespaces.All() {
		names = append(names, namespace.Name)
	}
	slices.Sort(names)
	return fmt.Errorf("there is no namespace %q; %s", name, didYouMean(name, names, "`kubectl get namespaces` lists them"))
}

func newAuditWorkload(harms []drain.Harm) auditWorkload {
	row := auditWorkload{Namespace: harms[0].Namespace, Workload: harms[0].Workload, Harms: harms}
	for _, h := range harms {
		row.Nodes = append(row.Nodes, h.Nodes...)
		// Data has a reason while nobody has consented to losing it.
		row.NeedsAction = row.NeedsAction || h.Kind == drain.HarmBlocks || h.Kind == drain.HarmData && h.Reason != ""
	}
	slices.Sort(row.Nodes)
	row.Nodes = slices.Compact(row.Nodes)
	return row
}

func (a *audit) print(w io.Writer) {
	judged := "Of " + phrase.Count(a.Nodes, "node") + ", each retired alone: "
	if len(a.Workloads) == 0 {
		fmt.Fprintln(w, judged+"no workload would block, go down or lose data.")
		return
	}
	t, blocking := table{{"NAMESPACE", "WORKLOAD", "HARM", "NODES", "CAUSE AND FIX"}}, 0
	for _, row := range a.Workloads {
		var words, messages []string
		for _, h := range row.Harms {
			words, messages = append(words, harmWords[h.Kind]), append(messages, strings.Join(append([]string{h.Message()}, h.Commands...), "; "))
		}
		if row.NeedsAction {
			words, blocking = slices.Insert(words, 0, harmWords[drain.HarmBlocks]), blocking+1
		}
		t.add(row.Namespace, strings.Replace(row.Workload, " "+row.Namespace+"/", " ", 1), strings.Join(slices.Compact(words), ", "),
			phrase.List(row.Nodes), strings.Join(messages, ". Also, "))
	}
	t.print(w, "")
	fmt.Fprintf(w, "\n%s%s would be hurt or hold it up, and %d would block until someone acts.\n", judged, phrase.Count(len(a.Workloads), "workload"), blocking)
}
