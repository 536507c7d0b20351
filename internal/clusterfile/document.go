package clusterfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Bounds on a document with its aliases expanded. 5,000 nodes with 15 labels are 200,000 values.
const (
	maxValues = 2_000_000
	maxDepth  = 100
)

var errExpands = errors.New("too large or too deeply nested with its aliases expanded; look for anchors that repeat one another")

// documents returns the YAML or JSON documents of a file that are not empty.
func documents(name string, data []byte) ([]*yaml.Node, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: %w", name, errTooLarge)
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
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		docs = append(docs, doc)
	} else if docs, err = yamlTrees(text); err != nil {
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

var (
	yamlErrorPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	anchorPattern    = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// pasteFaults are the usual causes of a syntax error in text that was pasted, and hard to see.
var pasteFaults = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`), "the line is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)(^ *-?|:)\x{a0}`), "the line has a no-break space; use plain spaces"},
	{regexp.MustCompile("(?m)^```"), "the line is a Markdown fence; remove it"},
}

// SyntaxError puts an error of the YAML library, which has only its text, in the form of the others.
func SyntaxError(name string, text []byte, err error) error {
	parts := yamlErrorPattern.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if anchor := anchorPattern.FindStringSubmatch(parts[2]); anchor != nil {
		// The word is not repeated: it may be an unquoted password.
		line = lineAt(text, max(0, bytes.Index(text, []byte("*"+anchor[1]))))
		return fmt.Errorf(`%s:%d: a value that starts with "*" names no anchor above it; quote it, or define the anchor first`, name, line)
	}
	for _, fault := range pasteFaults {
		// The library's line can be one off, either way.
		if at := fault.pattern.FindIndex(text); at != nil {
			if found := lineAt(text, at[0]); line-1 <= found && found <= line+1 {
				return fmt.Errorf("%s:%d: %s", name, found, fault.message)
			}
		}
	}
	return fmt.Errorf("%s:%d: not valid YAML (%s); check the indentation, quotes and brackets from here on", name, max(line, 1), parts[2])
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// extent is the size of a tree with its aliases expanded.
type extent struct{ values, bytes, depth int }

func (e extent) excessive() bool {
	return e.values > maxValues || e.bytes > maxFileSize || e.depth > maxDepth
}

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
		case values > maxValues || len(open) > maxDepth:
			return nil, errors.New("too many values, or nested too deeply; check that this is the right file")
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
