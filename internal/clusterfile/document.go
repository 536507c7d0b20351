package clusterfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked/internal/bounded"
)

// maxDepth bounds a document with its aliases expanded, as bounded.Document does. 5,000 nodes with
// 15 labels are 200,000 values.
const maxDepth = 100

var errExpands = errors.New("too large or too deeply nested with its aliases expanded; look for anchors that repeat one another")

// documents returns the YAML or JSON documents of a file that are not empty.
func documents(name string, data []byte) ([]*yaml.Node, error) {
	if err := bounded.Document.CheckSize(int64(len(data))); err != nil {
		return nil, TooLarge(name, err)
	}
	text, err := Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var docs []*yaml.Node
	// JSON has its own reader because the YAML library refuses some of it, such as surrogate pairs.
	if json.Valid(text) {
		doc, err := jsonTree(text)
		if err != nil {
			return nil, TooLarge(name, err)
		}
		docs = append(docs, doc)
	} else if docs, err = yamlTrees(text); bounded.Exceeded(err) {
		return nil, TooLarge(name, err)
	} else if err != nil {
		return nil, SyntaxError(name, text, err)
	}
	sizes := map[*yaml.Node]extent{}
	for _, doc := range docs {
		if measure(doc, sizes).excessive() {
			return nil, fmt.Errorf("%s: %w", name, errExpands)
		}
	}
	return docs, nil
}

func yamlTrees(text []byte) ([]*yaml.Node, error) {
	if err := bounded.Document.CheckYAML(text); err != nil {
		return nil, err
	}
	var docs []*yaml.Node
	bare := bareTags(text)
	for in := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := in.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		root := doc.Content[0]
		if keepBareTags(root, bare); !isNull(root) {
			docs = append(docs, root)
		}
	}
}

// place is a line and a column, as the YAML library counts them.
type place struct{ line, column int }

var bareTagPattern = regexp.MustCompile(`(&[\w-]+\s+)?!(\s|$)`)

// bareTags returns the places at which a value would start with the tag "!".
func bareTags(text []byte) map[place]bool {
	places := map[place]bool{}
	if !bytes.ContainsRune(text, '!') {
		return places
	}
	at, counted := place{1, 1}, 0
	for _, match := range bareTagPattern.FindAllIndex(text, -1) {
		for _, r := range string(text[counted:match[0]]) {
			if at.column++; strings.ContainsRune("\n\u0085\u2028\u2029", r) {
				at = place{at.line + 1, 1}
			}
		}
		places[at], counted = true, match[0]
	}
	return places
}

// keepBareTags restores the tag "!", which the YAML library drops. Without it the selector
// "! gpu" would be read as its opposite.
func keepBareTags(n *yaml.Node, bare map[place]bool) {
	if n.Kind == yaml.ScalarNode && bare[place{n.Line, n.Column}] {
		n.Tag, n.Style = "! "+n.Value, n.Style|yaml.TaggedStyle
	}
	for _, child := range n.Content {
		keepBareTags(child, bare)
	}
}

// extent is the size of a tree with its aliases expanded.
type extent struct{ values, bytes, depth int }

func (e extent) excessive() bool {
	return e.values > bounded.Document.Values || int64(e.bytes) > bounded.Document.Bytes() || e.depth > maxDepth
}

// CountValues returns how many values a tree has with its aliases expanded, or some number beyond
// the limit of a document.
func CountValues(n *yaml.Node) int { return measure(n, map[*yaml.Node]extent{}).values }

// measure sizes a tree without expanding it. An anchor comes before its aliases, so one that has
// no size yet contains its own alias.
func measure(n *yaml.Node, anchors map[*yaml.Node]extent) extent {
	if n.Kind == yaml.AliasNode {
		if e, ok := anchors[n.Alias]; ok {
			return e
		}
		return extent{depth: maxDepth + 1}
	}
	e := extent{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		c := measure(child, anchors)
		e = extent{e.values + c.values, e.bytes + c.bytes, max(e.depth, c.depth+1)}
		if e.excessive() {
			break
		}
	}
	if n.Anchor != "" {
		anchors[n] = e
	}
	return e
}

// jsonTree reads one valid JSON value, keeping its lines, the order of its keys and their repeats.
func jsonTree(text []byte) (*yaml.Node, error) {
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	open := []*yaml.Node{{}}
	line, counted := 1, int64(0)
	for values := 0; ; values++ {
		token, err := in.Token()
		switch {
		case errors.Is(err, io.EOF):
			return open[0].Content[0], nil
		case err != nil:
			return nil, err
		case len(open) > maxDepth:
			return nil, &bounded.LimitError{Most: maxDepth, Unit: "levels"}
		case len(open[len(open)-1].Content) > 2*bounded.MaxItems: // a mapping's keys and values
			return nil, bounded.ErrTooManyItems
		case values > bounded.Document.Values:
			return nil, bounded.Document.CheckValues(values)
		}
		line += bytes.Count(text[counted:in.InputOffset()], []byte("\n"))
		counted = in.InputOffset()
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		n := jsonNode(token)
		n.Line = line
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, n)
		if n.Kind != yaml.ScalarNode {
			open = append(open, n)
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch token := token.(type) {
	case json.Delim:
		if token == '{' {
			return &yaml.Node{Kind: yaml.MappingNode}
		}
		return &yaml.Node{Kind: yaml.SequenceNode}
	case string:
		return quoted(token)
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
}

func quoted(s string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: s}
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// parseBool reads the words that YAML 1.1, and so CKE and kubectl, take for true and false.
func parseBool(word string) (value, ok bool) {
	switch strings.ToLower(word) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}
