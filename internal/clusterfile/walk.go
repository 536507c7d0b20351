package clusterfile

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// walker fills Go values from a YAML tree, guided by their types and json tags. It goes on past
// a problem, so that all are reported at once.
type walker struct {
	*report
	// stored is set for a value from etcd, which has no lines and may come from CKE's client.
	stored bool
	fields map[reflect.Type][]field
	// leftOut, if set, takes the unknown keys, which are then no problems.
	leftOut *report
	// flagNamed says that a problem has named the flag for that already.
	flagNamed bool
}

func newWalker(name string) *walker {
	return &walker{report: newReport(name), fields: map[reflect.Type][]field{}}
}

// field is a key of a mapping and the struct field that takes its value.
type field struct {
	name  string
	also  string // another spelling, from the tag "also"
	index []int
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields = append(fields, field{name: name, also: f.Tag.Get("also"), index: f.Index})
		}
	}
	return fields
}

// chooser is a string type with a fixed set of values.
type chooser interface{ Choices() []string }

// skipped takes any value and keeps none of it.
type skipped struct{}

func (w *walker) line(n *yaml.Node) int {
	if w.stored {
		return 0
	}
	return n.Line
}

func (w *walker) refuse(n *yaml.Node, path, format string, args ...any) {
	w.add(w.line(n), path, fmt.Sprintf(format, args...))
	w.unread[path] = true
}

var harmlessTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", "!!merge"}

// is reports whether n is of the kind wanted, and refuses it if not.
func (w *walker) is(kind yaml.Kind, n *yaml.Node, path string) bool {
	switch {
	case n.Style&yaml.TaggedStyle != 0 && !slices.Contains(harmlessTags, n.Tag):
		// Unquoted, the selector !gpu would be a tag on an empty value, which selects everything.
		tag := `the "!" at its start`
		// Any other value may be a password.
		if strings.HasSuffix(path, "selector") {
			tag = fmt.Sprintf("%.60q", n.Tag)
		}
		w.refuse(n, path, "YAML reads %s as a tag; put the value in quotes", tag)
	case n.Kind == kind:
		return true
	case kind == yaml.MappingNode:
		w.refuse(n, path, `expected keys with values; write each as "key: value", with a space after the colon`)
	case kind == yaml.SequenceNode:
		w.refuse(n, path, `expected a list; write [a, b], or each item on its own line after "- "`)
	default:
		w.refuse(n, path, `expected a single value; put it in quotes if it holds ": " or starts with a bracket`)
	}
	return false
}

// read fills the value that target points to from a whole document.
func (w *walker) read(doc *yaml.Node, target any) {
	w.lines[""] = w.line(doc)
	w.value(doc, "", reflect.ValueOf(target).Elem())
}

func (w *walker) value(n *yaml.Node, path string, v reflect.Value) {
	if w.flooded() {
		return
	}
	n = unalias(n)
	switch target := v.Addr().Interface().(type) {
	case *skipped:
	case *json.RawMessage:
		*target = w.opaque(n, path)
	case *[]cked.Taint:
		*target = w.taints(n, path)
	case *cked.CommandLine:
		w.commandLine(n, path, target)
	case *cked.GroupKind:
		w.groupKind(n, path, target)
	case encoding.TextUnmarshaler:
		if w.is(yaml.ScalarNode, n, path) {
			if err := target.UnmarshalText([]byte(n.Value)); err != nil {
				w.refuse(n, path, "%s", err)
			}
		}
	default:
		w.byKind(n, path, v)
	}
}

func (w *walker) byKind(n *yaml.Node, path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		w.value(n, path, v.Elem())
	case reflect.Struct:
		w.object(n, path, v)
	case reflect.Map:
		w.table(n, path, v)
	case reflect.Slice:
		w.list(n, path, v)
	default:
		if w.is(yaml.ScalarNode, n, path) {
			w.scalar(n, path, v)
		}
	}
}

// scalar goes by the type wanted, not by what YAML would guess, so that 1.10 stays "1.10".
func (w *walker) scalar(n *yaml.Node, path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		b, ok := parseBool(n.Value)
		if !ok {
			w.refuse(n, path, "%.60q is neither true nor false; use one of them", n.Value)
		}
		v.SetBool(b)
	case reflect.Int:
		i, err := strconv.ParseInt(n.Value, 10, 32)
		if err != nil {
			w.refuse(n, path, "%.60q is not a whole number of up to nine digits; write digits alone, with no unit", n.Value)
		}
		v.SetInt(i)
	default:
		if n.Value != "" && isNull(n) {
			w.refuse(n, path, `%s is ambiguous here; write "" for an empty value, or put it in quotes`, n.Value)
		}
		setString(v, n.Value)
	}
}

// setString sets v to s, or to the choice that s is in another letter case.
func setString(v reflect.Value, s string) {
	if c, ok := v.Addr().Interface().(chooser); ok {
		for _, choice := range c.Choices() {
			if strings.EqualFold(s, choice) {
				s = choice
			}
		}
	}
	v.SetString(s)
}

// list leaves v nil if the list is empty, except for job_kinds, where nil stands for the default.
func (w *walker) list(n *yaml.Node, path string, v reflect.Value) {
	if !w.is(yaml.SequenceNode, n, path) || len(n.Content) == 0 && !strings.HasSuffix(path, ".job_kinds") {
		return
	}
	if len(n.Content) > bounded.MaxItems {
		w.refuse(n, path, "%s; check that this is the right file", bounded.ErrTooManyItems)
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		at := itemPath(path, i)
		w.lines[at] = w.line(item)
		if isNull(item) && item.Value == "" {
			w.refuse(item, at, "the item is empty; fill it in or remove its dash")
			continue
		}
		w.value(item, at, v.Index(i))
	}
}

// table fills a map. It leaves v nil if there are no keys.
func (w *walker) table(n *yaml.Node, path string, v reflect.Value) {
	pairs := w.pairs(n, path)
	if len(pairs) == 0 {
		return
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(pairs)))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for _, p := range pairs {
		setString(key, p.key.Value)
		if c, ok := key.Interface().(chooser); ok && !slices.Contains(c.Choices(), key.String()) && !Quotable(p.key, p.value) {
			w.add(w.line(p.key), path, "unknown key; use one of "+strings.Join(c.Choices(), ", "))
			continue
		}
		at := path + "[" + key.String() + "]"
		if v.MapIndex(key).IsValid() {
			w.repeated(p.key, path, w.lines[at])
			continue
		}
		w.lines[at] = w.line(p.key)
		value.SetZero()
		w.value(p.value, at, value)
		v.SetMapIndex(key, value)
	}
}

// object fills a struct. A key with no value leaves its field as it is, which is its default.
func (w *walker) object(n *yaml.Node, path string, v reflect.Value) {
	fields, ok := w.fields[v.Type()]
	if !ok {
		fields = fieldsOf(v.Type())
		w.fields[v.Type()] = fields
	}
	for _, p := range w.pairs(n, path) {
		key := p.key.Value
		i := slices.IndexFunc(fields, func(f field) bool { return key == f.name || key == f.also && key != "" })
		if i < 0 {
			w.unknown(p, path, fields)
			continue
		}
		at := fieldPath(path, fields[i].name)
		if _, ok := w.lines[at]; ok {
			w.add(w.line(p.key), at, fmt.Sprintf("%s is another spelling of it; keep one", fields[i].also))
			continue
		}
		w.lines[at] = w.line(p.key)
		if !isNull(p.value) {
			w.value(p.value, at, v.FieldByIndex(fields[i].index))
		}
	}
}

func fieldPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func itemPath(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
