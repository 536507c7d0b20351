package clusterfile

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked/internal/text/suggest"
)

// pair is a key of a mapping and its value, neither of them an alias.
type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's own keys and then those that it merges in and does not override.
func (w *walker) pairs(n *yaml.Node, path string) []pair {
	if !w.is(yaml.MappingNode, n, path) {
		return nil
	}
	pairs := make([]pair, 0, len(n.Content)/2)
	seen := make(map[string]int, len(n.Content)/2)
	var merged []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		p := pair{unalias(n.Content[i]), unalias(n.Content[i+1])}
		if !w.is(yaml.ScalarNode, p.key, path) {
			continue
		}
		if first, ok := seen[p.key.Value]; ok {
			w.repeated(p.key, path, first)
			continue
		}
		seen[p.key.Value] = w.line(p.key)
		switch {
		case p.key.Tag != "!!merge":
			pairs = append(pairs, p)
		case p.value.Kind == yaml.SequenceNode:
			merged = p.value.Content
		default:
			merged = []*yaml.Node{p.value}
		}
	}
	for _, source := range merged {
		for _, p := range w.pairs(unalias(source), path) {
			if _, ok := seen[p.key.Value]; !ok {
				seen[p.key.Value] = w.line(p.key)
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}

func (w *walker) repeated(key *yaml.Node, path string, firstLine int) {
	first := ""
	if firstLine > 0 {
		first = fmt.Sprintf(" from line %d", firstLine)
	}
	w.add(w.line(key), path, fmt.Sprintf("the key %.80q is repeated%s; keep one, or check for a missing dash", key.Value, first))
}

// unknown reports a key that none of fields is for.
func (w *walker) unknown(p pair, path string, fields []field) {
	// Other versions of CKE's client write the fields that they know and the user left out.
	unset := w.stored && p.value.Kind == yaml.ScalarNode && (isNull(p.value) || p.value.Value == "")
	if unset || cmp.Or(w.leftOut, w.report).flooded() {
		return
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	at, remedy := path, "check its indentation, or use one of "+strings.Join(names, ", ")
	near := suggest.Near(p.key.Value, names)
	if len(near) > 0 {
		remedy = "did you mean " + strings.Join(near, " or ") + "?"
	}
	if Quotable(p.key, p.value) || len(near) > 0 && keyPattern.MatchString(p.key.Value) {
		at = fieldPath(path, p.key.Value)
	}
	// What validation says is missing for want of the key must then be heard.
	if w.leftOut != nil {
		w.leftOut.add(w.line(p.key), at, "unknown key, left out; "+remedy)
		return
	}
	w.incomplete[path] = true
	if len(near) > 0 {
		w.incomplete[fieldPath(path, near[0])] = true
	}
	if !w.stored && !w.flagNamed {
		w.flagNamed = true
		remedy += " (--allow-unknown-keys leaves such keys out)"
	}
	w.add(w.line(p.key), at, "unknown key; "+remedy)
}
