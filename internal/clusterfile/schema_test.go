package clusterfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/cked/cked"
)

var update = flag.Bool("update", false, "rewrite the JSON Schema from the types and the manual")

const (
	schemaPath = "../../deploy/cluster.schema.json"
	manualPath = "../../docs/cluster-yml.md"
)

type schema = map[string]any

// schemaMaker derives the schema's shape from the types and its descriptions from the manual's
// tables, so that a field missing from the manual fails the test too.
type schemaMaker struct {
	t    *testing.T
	rows map[string]manualRow // by the end of a field's path
}

type manualRow struct{ fallback, meaning string }

func newSchemaMaker(t *testing.T) schemaMaker {
	m := schemaMaker{t, map[string]manualRow{}}
	row := regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|([^|]*)\\| ([^|]+) \\|$")
	for _, cells := range row.FindAllStringSubmatch(readFile(t, manualPath), -1) {
		for name := range strings.SplitSeq(cells[1], ", ") {
			m.rows[strings.Trim(name, "`")] = manualRow{strings.TrimSpace(cells[2]), cells[3]}
		}
	}
	return m
}

func (m schemaMaker) row(path string) manualRow {
	for end := path; end != ""; _, end, _ = strings.Cut(end, ".") {
		if row, ok := m.rows[end]; ok {
			return row
		}
	}
	if !strings.Contains(path, ".match") { // Kubernetes documents its own label selectors.
		m.t.Errorf("%s has no row for %s", manualPath, path)
	}
	return manualRow{}
}

func (m schemaMaker) of(t reflect.Type, path string) schema {
	text := schema{"type": "string"}
	switch v := reflect.Zero(t).Interface().(type) {
	case json.RawMessage, skipped:
		return schema{}
	case cked.Share:
		return schema{"type": []string{"integer", "string"}, "minimum": 0, "pattern": `^(\d+|(100|\d?\d)%)$`}
	case cked.Duration:
		return schema{"type": []string{"string", "integer"}, "minimum": 0, "maximum": 0, "pattern": `^(0|([\d.]+(ns|us|µs|ms|s|m|h))+)$`}
	case []cked.Taint:
		item := schema{"anyOf": []schema{text, m.object(reflect.TypeFor[taintObject](), path)}}
		return schema{"type": []string{"array", "string"}, "items": item}
	case cked.GroupKind:
		return schema{"anyOf": []schema{text, m.object(t, path)}}
	case corev1.TaintEffect:
		return schema{"enum": []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}}
	case metav1.LabelSelectorOperator:
		return schema{"enum": []metav1.LabelSelectorOperator{
			metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist,
		}}
	case chooser:
		return schema{"enum": v.Choices()}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return m.of(t.Elem(), path)
	case reflect.Struct:
		return m.object(t, path)
	case reflect.Slice:
		return schema{"type": []string{"array"}, "items": m.of(t.Elem(), path)}
	case reflect.Map:
		s := schema{"type": []string{"object"}, "additionalProperties": m.of(t.Elem(), path)}
		if keys, ok := reflect.Zero(t.Key()).Interface().(chooser); ok {
			s["propertyNames"] = schema{"enum": keys.Choices()}
		}
		return s
	case reflect.Bool:
		return schema{"type": []string{"boolean"}}
	case reflect.Int:
		return schema{"type": []string{"integer"}, "minimum": 0}
	default:
		return schema{"type": []string{"string", "number", "boolean"}} // Unquoted scalars are kept as typed.
	}
}

func (m schemaMaker) object(t reflect.Type, path string) schema {
	properties := schema{}
	s := schema{"type": []string{"object"}, "properties": properties, "additionalProperties": false}
	var required []string
	for _, f := range fieldsOf(t) {
		at := fieldPath(path, f.name)
		property, row := m.of(t.FieldByIndex(f.index).Type, at), m.row(at)
		if row.fallback == "required" {
			required = append(required, f.name)
			s["required"] = required
		}
		if types, ok := property["type"].([]string); ok && row.fallback != "required" && at != "nodes" {
			property["type"] = append(types, "null")
		} else if ok && types[0] == "array" {
			property["minItems"] = 1
		}
		if row.meaning != "" {
			property["description"] = row.meaning
		}
		properties[f.name] = property
		if f.also != "" {
			properties[f.also] = property
		}
	}
	return s
}

func TestSchemaMatchesTheTypesAndTheManual(t *testing.T) {
	s := newSchemaMaker(t).object(reflect.TypeFor[cked.Cluster](), "")
	s["$schema"], s["title"] = "http://json-schema.org/draft-07/schema#", "cked cluster.yml"
	want, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	// Short lists go on one line.
	want = regexp.MustCompile(`\[(\s+"\w+",?)+\s+\]`).ReplaceAllFunc(want, func(list []byte) []byte {
		return []byte("[" + strings.Join(strings.Fields(string(list[1:len(list)-1])), " ") + "]")
	})
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(schemaPath, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readFile(t, schemaPath) != string(want) {
		t.Error("the schema is out of date; run go test ./internal/clusterfile -run Schema -update")
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		readFile(t, "testdata/full.yml"):      true,
		mustMarshal(t, cked.DefaultCluster()): true,

		"{provider: null, decommission: {max_per_zone: null, settle: 0, drain: {daemon_kinds: [A.b]}}}": true,
		"nodes: [{hostname: a, labels: {rack: 7}, taints: [{key: k, effect: NoSchedule}]}]":             true,

		"nodes: []":                          false,
		"nodes:":                             false,
		"nodes: [{hostname: a, lables: {}}]": false,
		"nodes: [{hostname: a, taints: [{value: v}]}]":   false,
		"node_rules: [{unschedulable: true}]":            false,
		"provider: {command: []}":                        false,
		"decommission: {unlisted: delete}":               false,
		"decommission: {max_concurrent: 101%}":           false,
		"decommission: {settle: 5}":                      false,
		"decommission: {hooks: {after: {command: [a]}}}": false,
		"reboot: {evict_retries: -1}":                    false,
	} {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		_, parseErr := Parse("f", []byte(text))
		if schemaErr := compiled.Validate(instance); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%.80q: want valid = %v\nschema: %v\nparser: %v", text, valid, schemaErr, parseErr)
		}
	}
}
