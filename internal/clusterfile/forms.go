package clusterfile

import (
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// taintObject is a taint as a mapping. CKE's files and kubectl's output may give it a time.
type taintObject struct {
	cked.Taint
	TimeAdded skipped `json:"timeAdded"`
}

// maxTaints bounds the taints of one node or rule, each of which is compared with every other.
const maxTaints = 1000

// taints reads a list of taint strings and objects, or one string. A taint that cannot be read
// keeps its place, so that the paths of those after it hold.
func (w *walker) taints(n *yaml.Node, path string) []cked.Taint {
	items := []*yaml.Node{n}
	if n.Kind != yaml.ScalarNode {
		if !w.is(yaml.SequenceNode, n, path) {
			return nil
		}
		items = n.Content
	}
	count := len(items)
	for _, item := range items {
		count += strings.Count(unalias(item).Value, ";")
	}
	if count > maxTaints {
		w.refuse(n, path, "%s; check that this is the right file", &bounded.LimitError{Most: maxTaints, Unit: "taints"})
		return nil
	}
	var taints []cked.Taint
	for _, item := range items {
		for _, t := range w.taintItem(unalias(item), itemPath(path, len(taints))) {
			w.lines[itemPath(path, len(taints))] = w.line(item)
			taints = append(taints, t)
		}
	}
	return taints
}

func (w *walker) taintItem(n *yaml.Node, path string) []cked.Taint {
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[0].Value != "effect" && isEffect(n.Content[1].Value) {
		w.refuse(n, path, "YAML reads this as a key and its value; remove the space after the colon")
		return []cked.Taint{{}}
	}
	if n.Kind == yaml.MappingNode {
		var object taintObject
		w.object(n, path, reflect.ValueOf(&object).Elem())
		return []cked.Taint{object.Canonical()}
	}
	if w.is(yaml.ScalarNode, n, path) {
		taints, err := cked.ParseTaints(n.Value)
		if err == nil {
			return taints
		}
		w.refuse(n, path, "%s", err)
	}
	return []cked.Taint{{}}
}

func isEffect(word string) bool {
	_, err := cked.ParseTaints("key:" + word)
	return word != "" && err == nil
}

// groupKind reads {group, kind} or "Kind.group".
func (w *walker) groupKind(n *yaml.Node, path string, gk *cked.GroupKind) {
	if n.Kind == yaml.MappingNode {
		w.object(n, path, reflect.ValueOf(gk).Elem())
	} else if w.is(yaml.ScalarNode, n, path) {
		if gk.Kind, gk.Group, _ = strings.Cut(n.Value, "."); gk.Group == "" {
			w.refuse(n, path, "%.60q has no group; write Kind.group, as in DaemonSet.apps.kruise.io", n.Value)
		}
	}
}

// opaque returns a section that only CKE acts on as JSON, with its keys sorted.
func (w *walker) opaque(n *yaml.Node, path string) json.RawMessage {
	data, err := json.Marshal(w.untyped(n, path, false))
	if err != nil {
		w.refuse(n, path, "%s", err)
	}
	return data
}

// ckeText holds the keys of CKE's options under which its client takes nothing but strings.
var ckeText = map[string]bool{"extra_args": true, "extra_env": true, "boot_taints": true}

// untyped gives scalars the types that CKE would. With text set, they stay strings.
func (w *walker) untyped(n *yaml.Node, path string, text bool) any {
	n = unalias(n)
	switch {
	case !w.is(n.Kind, n, path) || isNull(n):
		return nil
	case n.Kind == yaml.MappingNode:
		object := map[string]any{}
		for _, p := range w.pairs(n, path) {
			object[p.key.Value] = w.untyped(p.value, fieldPath(path, p.key.Value), text || ckeText[p.key.Value])
		}
		return object
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = w.untyped(item, itemPath(path, i), text)
		}
		return list
	case text || n.Style != 0:
		return n.Value
	}
	if b, ok := parseBool(n.Value); ok {
		return b
	}
	if json.Valid([]byte(n.Value)) {
		return json.Number(n.Value)
	}
	if i := 0; n.ShortTag() == "!!int" && n.Decode(&i) == nil {
		return i // 0644 or 0x10
	}
	return n.Value
}
