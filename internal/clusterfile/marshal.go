package clusterfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked"
)

// Marshal writes a cluster or a template as YAML that a Parser reads back as it was.
func Marshal(c *cked.Cluster) ([]byte, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	doc, err := jsonTree(data)
	if err != nil {
		return nil, err
	}
	for i, item := range valueAt(doc, "nodes").Content {
		spellTaints(item, c.Nodes[i].Taints)
	}
	for i, item := range valueAt(doc, "node_rules").Content {
		spellTaints(item, c.NodeRules[i].Taints)
	}
	tidy(doc)

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(doc); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func spellTaints(owner *yaml.Node, taints []cked.Taint) {
	for i, item := range valueAt(owner, "taints").Content {
		*item = *quoted(taints[i].String())
	}
}

var (
	// plainPattern matches words, paths, addresses, durations and percentages. The library still
	// quotes those that it would read as a number or null.
	plainPattern = regexp.MustCompile(`^([A-Za-z/][\w./=:-]*\w|[A-Za-z]|\d[\w.]*%?)$`)
	// blockPattern matches the lines of text that survive as a block.
	blockPattern = regexp.MustCompile(`^[!-~]([ -~]*[!-~])?\n([ -~]*[!-~]\n)*$`)
)

// tidy drops the quotes that no YAML reader needs, and puts short lists on one line.
func tidy(n *yaml.Node) {
	width, scalars := 0, true
	for _, child := range n.Content {
		tidy(child)
		width += len(child.Value) + len(`"", `)
		scalars = scalars && child.Kind == yaml.ScalarNode
	}
	switch _, isBool := parseBool(n.Value); {
	case n.Kind == yaml.SequenceNode && scalars && width <= 80:
		n.Style = yaml.FlowStyle
		for _, item := range n.Content {
			// Left to the library, these would get single quotes beside the others' double ones.
			if strings.Contains(item.Value, ":") {
				item.Style = yaml.DoubleQuotedStyle
			}
		}
	case n.Style != yaml.DoubleQuotedStyle || isBool || json.Valid([]byte(n.Value)):
	case plainPattern.MatchString(n.Value):
		n.Style = 0
	case blockPattern.MatchString(n.Value):
		n.Style = yaml.LiteralStyle
	}
}
