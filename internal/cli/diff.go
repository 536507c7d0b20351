package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

func (a *app) clusterDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "diff FILE",
		Short:   "Show what a cluster.yml would change on each node, and which it would retire; exit 2 if anything",
		Example: "  ckecli cluster diff cluster.yml",
		Args:    exactly(1),
		RunE: a.unopened(func(s *session, args []string) error {
			c, err := s.readCluster(args[0], clusterfile.Parser.Cluster)
			if err != nil {
				return err
			}
			if err := s.openOrAssume(); err != nil {
				return err
			}
			d, err := compare(s, c, true)
			if err != nil {
				return err
			}
			if err := render(s, d, func() { d.print(s.out, true) }); err != nil || d.none() {
				return err
			}
			return errShort
		}),
	}
}

// difference is what storing a file would change.
type difference struct {
	clusterfile.Changes
	// Nodes holds the changes to each live Node.
	Nodes   map[string][]string `json:"nodes"`
	Retired []retirement        `json:"retired"`
	// Kept are the nodes whose decommission would be cancelled.
	Kept    []string       `json:"kept"`
	Notices []state.Notice `json:"notices"`

	// stored says that the file is the stored one.
	stored bool
	plan   *plan
}

type retirement struct {
	Node    string      `json:"node"`
	HeldFor cked.Reason `json:"held_for,omitempty"`
	Why     string      `json:"why"`
}

// compare previews a file. whole also reads the pods, for the plan and for NoExecute taints.
func compare(s *session, c *cked.Cluster, whole bool) (*difference, error) {
	view, err := s.view(whole)
	if err != nil {
		return nil, err
	}
	d := &difference{Retired: []retirement{}}
	if d.Changes, err = clusterfile.CompareStored(s.state, c); err != nil {
		return nil, err
	}
	d.stored = s.state.Declared && !s.state.ClusterUnreadable() && d.none()

	st := *s.state
	st.Listed, st.Cluster, st.Declared, st.Problems = st.EverListed(), c, true, nil
	supposed := *s
	supposed.state = &st
	d.preview(&supposed, view, whole)
	return d, nil
}

func (d *difference) preview(s *session, view *live.View, whole bool) {
	p := strategy.PreviewCluster(round.Snapshot{State: s.state, View: view}, time.Now())
	d.Nodes, d.Kept, d.Notices = p.Changes, entryNodes(p.Withdrawn), append([]state.Notice{}, p.Notices...)
	for _, e := range p.Made {
		d.Retired = append(d.Retired, retirement{e.Node, e.HeldFor, e.Timeline[len(e.Timeline)-1].Message})
	}
	if starting := where(p.Made, func(e *cked.Entry) bool { return e.Status != cked.Held }); whole && len(starting) > 0 {
		d.plan = new(s.plan(view, starting))
	}
}

func (d *difference) none() bool {
	return len(d.Settings)+len(d.Listed)+len(d.Dropped)+len(d.Redeclared)+len(d.Nodes)+len(d.Retired)+len(d.Kept) == 0
}

// print names every node that would be retired, and every other change if all is set.
func (d *difference) print(w io.Writer, all bool) {
	var file, nodes, retired, notices table
	for _, change := range d.Lines() {
		file.add(change)
	}
	for _, node := range slices.Sorted(maps.Keys(d.Nodes)) {
		for _, change := range d.Nodes[node] {
			nodes.add(node, change)
		}
	}
	for _, r := range d.Retired {
		if r.HeldFor == "" {
			retired.add(r.Node, "retired", r.Why)
		} else {
			retired.add(r.Node, "held for approval", r.Why)
		}
	}
	for _, node := range d.Kept {
		retired.add(node, "kept", "its decommission is cancelled")
	}
	for _, n := range d.Notices {
		notices.add(n.Node, string(n.Kind), n.Message)
	}
	if d.none() {
		fmt.Fprintln(w, "No difference.")
	} else {
		fmt.Fprintf(w, "This file changes %s, and takes out %s.\n", phrase.Count(len(d.Nodes), "Node"), phrase.Count(len(d.Retired), "node"))
	}
	section(w, "In the file", file.cut(all, "ckecli cluster diff"))
	section(w, "On the Nodes", nodes.cut(all, "ckecli cluster diff"))
	section(w, "Notices", notices.cut(all, "ckecli cluster diff"))
	section(w, "Membership", retired)
	if d.plan != nil {
		fmt.Fprintln(w)
		d.plan.print(w, false)
	}
}
