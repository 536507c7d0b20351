package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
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
			c, err := s.readCluster(args[0], clusterfile.Parse)
			if err != nil {
				return err
			}
			if err := s.openOrAssume(); err != nil {
				return err
			}
			d, err := s.compare(c, true)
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
	Settings []string `json:"settings"`
	// Listed, Dropped and Redeclared are changes to the node list.
	Listed     []string `json:"listed"`
	Dropped    []string `json:"dropped"`
	Redeclared []string `json:"redeclared"`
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
func (s *session) compare(c *cked.Cluster, whole bool) (*difference, error) {
	view, err := s.view(whole)
	if err != nil {
		return nil, err
	}
	d := &difference{Listed: []string{}, Dropped: []string{}, Redeclared: []string{}, Retired: []retirement{}}
	if d.Settings, err = compareSettings(s.state.Cluster, c); err != nil {
		return nil, err
	}
	before := s.state.Cluster.Nodes
	if s.readable("cluster") != nil {
		for _, l := range s.state.Listed {
			before = append(before, cked.Node{Hostname: l.Hostname, Address: l.Address})
		}
	}
	d.compareLists(before, c)
	d.stored = s.state.Declared && s.readable("cluster") == nil && d.none()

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

func (d *difference) compareLists(before []cked.Node, after *cked.Cluster) {
	old := map[string]*cked.Node{}
	for i := range before {
		old[state.ListingOf(&before[i]).String()] = &before[i]
	}
	for i := range after.Nodes {
		name := state.ListingOf(&after.Nodes[i]).String()
		if old[name] == nil {
			d.Listed = append(d.Listed, name)
		} else if !state.SameJSON(old[name], &after.Nodes[i]) {
			d.Redeclared = append(d.Redeclared, name)
		}
		delete(old, name)
	}
	d.Dropped = append(d.Dropped, slices.Sorted(maps.Keys(old))...)
}

// compareSettings lists the changes to all but the node list.
func compareSettings(before, after *cked.Cluster) ([]string, error) {
	var whole, shown [2]map[string]string
	for i, c := range []cked.Cluster{*before, *after} {
		c.Nodes = nil
		data, err := json.Marshal(c)
		if err != nil {
			return nil, err
		}
		whole[i] = map[string]string{}
		flatten("", data, whole[i])
		shown[i] = masked(whole[i], clusterfile.Masks(&c))
	}
	for path, setting := range shown[1] {
		if setting == shown[0][path] && whole[1][path] != whole[0][path] {
			shown[1][path] += ", changed in what is not shown"
		}
	}
	return append([]string{}, phrase.Changes("setting", shown[0], shown[1])...), nil
}

// masked returns flattened settings with masks in place of the values that can hold a secret.
func masked(settings, masks map[string]string) map[string]string {
	shown := maps.Clone(settings)
	for path := range settings {
		for owner := path; owner != ""; owner = owner[:max(0, strings.LastIndexAny(owner, ".["))] {
			if mask, ok := masks[owner]; ok {
				shown[path] = path + ": " + mask
			}
		}
	}
	return shown
}

// flatten puts "path: value" under the path of each value that has no object in it.
func flatten(path string, value json.RawMessage, into map[string]string) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	if bytes.HasPrefix(value, []byte("[{")) && json.Unmarshal(value, &items) == nil {
		for i, item := range items {
			flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
		return
	}
	if json.Unmarshal(value, &fields) != nil || len(fields) == 0 {
		into[path] = fmt.Sprintf("%s: %s", path, value)
		return
	}
	if path != "" {
		path += "."
	}
	for name, field := range fields {
		flatten(path+name, field, into)
	}
}

func (d *difference) none() bool {
	return len(d.Settings)+len(d.Listed)+len(d.Dropped)+len(d.Redeclared)+len(d.Nodes)+len(d.Retired)+len(d.Kept) == 0
}

// print names every node that would be retired, and every other change if all is set.
func (d *difference) print(w io.Writer, all bool) {
	var file, nodes, retired, notices table
	for _, change := range d.Settings {
		file.add(change)
	}
	for _, part := range []struct {
		sign  string
		names []string
	}{{"+", d.Listed}, {"~", d.Redeclared}, {"-", d.Dropped}} {
		if len(part.names) > 0 {
			file.add(part.sign + " nodes " + phrase.List(part.names))
		}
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
