package clusterfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

// Changes is how a cluster differs from another. It shows no value that can hold a secret.
type Changes struct {
	Settings []string `json:"settings"`
	// Listed, Dropped and Redeclared are changes to the node list.
	Listed     []string `json:"listed"`
	Dropped    []string `json:"dropped"`
	Redeclared []string `json:"redeclared"`
}

// Compare returns how after differs from before.
func Compare(before, after *cked.Cluster) (d Changes, err error) {
	d = Changes{Listed: []string{}, Dropped: []string{}, Redeclared: []string{}}
	d.compareLists(before.Nodes, after)
	d.Settings, err = compareSettings(before, after)
	return d, err
}

// CompareStored returns how c differs from the stored cluster. If that is unreadable, the list that
// the server last acted on stands in for its nodes.
func CompareStored(st *state.State, c *cked.Cluster) (Changes, error) {
	before := *st.Cluster
	if st.ClusterUnreadable() {
		for _, l := range st.Listed {
			before.Nodes = append(before.Nodes, cked.Node{Hostname: l.Hostname, Address: l.Address})
		}
	}
	return Compare(&before, c)
}

// Doubt says why c, of which d are the changes, may have been cut short. It is empty if c can be
// stored with nobody confirming it.
func (d *Changes) Doubt(st *state.State, c *cked.Cluster) string {
	switch {
	case len(d.Dropped) == 0:
	case st.ClusterUnreadable():
		return fmt.Sprintf("this file drops %s, and cannot be checked against the stored one, which is unreadable", phrase.List(d.Dropped))
	case !reflect.DeepEqual(c.Decommission, st.Cluster.Decommission):
		return fmt.Sprintf("this file drops %s and also changes decommission, as one that was cut short would", phrase.List(d.Dropped))
	}
	return ""
}

// Lines words the changes, those of the node list first.
func (d *Changes) Lines() (lines []string) {
	for _, part := range []struct {
		sign  string
		names []string
	}{{"+", d.Listed}, {"~", d.Redeclared}, {"-", d.Dropped}} {
		if len(part.names) > 0 {
			lines = append(lines, part.sign+" nodes "+phrase.List(part.names))
		}
	}
	return append(lines, d.Settings...)
}

func (d *Changes) compareLists(before []cked.Node, after *cked.Cluster) {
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
		shown[i] = masked(whole[i], Masks(&c))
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
