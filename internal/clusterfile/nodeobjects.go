package clusterfile

import (
	"bytes"
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked/internal/bounded"
)

// nodeObject is what is read of a Node, as kubectl prints it with -o json or -o yaml.
type nodeObject struct {
	Kind     string
	Metadata struct{ Name string }
}

func (l *nodeList) readJSON(text []byte) error {
	var whole struct {
		nodeObject
		Items []nodeObject
	}
	switch err := bounded.NodeObjects.DecodeJSON(text, &whole); {
	case bounded.Exceeded(err):
		return TooLarge(l.name, err)
	case err != nil:
		return l.foreign(0, "this is not one whole JSON object of Kubernetes")
	}
	return l.takeObjects(whole.nodeObject, whole.Items)
}

// takeObjects adds a Node, or the Nodes of a list.
func (l *nodeList) takeObjects(whole nodeObject, items []nodeObject) error {
	if whole.Kind != "List" && whole.Kind != "NodeList" {
		items = []nodeObject{whole}
	}
	for _, item := range items {
		// The API server leaves the kind out of the items of its own lists.
		if item.Kind == "" && whole.Kind == "NodeList" {
			item.Kind = "Node"
		}
		switch item.Kind {
		case "":
			return l.foreign(0, "this has no kind, so it is cut short or not from kubectl")
		case "Node":
		default:
			return l.foreign(0, "this holds an object of kind %.60q, which is no Node", item.Kind)
		}
		if item.Metadata.Name == "" {
			return l.foreign(0, "this holds a Node with no metadata.name")
		}
		if err := l.take(0, item.Metadata.Name); err != nil {
			return err
		}
	}
	return nil
}

func isKubernetesYAML(text []byte) bool {
	const key = "apiVersion:"
	return bytes.HasPrefix(text, []byte(key)) || bytes.Contains(text, []byte("\n"+key))
}

// readYAML parses one item at a time. The tree of 5,000 whole Nodes would take gigabytes.
func (l *nodeList) readYAML(text []byte) error {
	envelope, parts, err := cutItems(text)
	if err != nil {
		return TooLarge(l.name, err)
	}
	var items []nodeObject
	for _, part := range parts {
		docs, err := l.parseYAML(part)
		if err != nil {
			return err
		}
		for _, doc := range docs {
			items = appendObjects(items, doc)
		}
	}
	docs, err := l.parseYAML(yamlPart{text: envelope})
	if err != nil {
		return err
	}
	for _, doc := range docs {
		whole := objectOf(doc)
		if whole.Kind == "Node" {
			err = l.takeObjects(whole, nil)
		} else {
			// The items of all the file's lists go with the first.
			err, items = l.takeObjects(whole, appendObjects(items, valueAt(doc, "items"))), nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// yamlPart is some lines of a file.
type yamlPart struct {
	text        []byte
	linesBefore int
}

func (l *nodeList) parseYAML(part yamlPart) ([]*yaml.Node, error) {
	docs, err := yamlTrees(part.text)
	if err == nil {
		return docs, nil
	}
	// The library counts the lines, so the error is made again with the part in its place.
	inPlace := append(bytes.Repeat([]byte("\n"), part.linesBefore), part.text...)
	_, again := yamlTrees(inPlace)
	if err = cmp.Or(again, err); bounded.Exceeded(err) {
		return nil, TooLarge(l.name, err)
	}
	return nil, SyntaxError(l.name, inPlace, err)
}

// cutItems takes the items out of the lists in a YAML text, and leaves their lines empty. Each part
// is a list of one item.
func cutItems(text []byte) (envelope []byte, parts []yamlPart, err error) {
	var inItems bool
	// dash is how the first item of the list starts, with its indentation.
	var dash []byte
	end, linesBefore := 0, 0
	for line := range bytes.Lines(text) {
		start, content := end, bytes.TrimLeft(line, " ")
		end += len(line)
		if inItems && dash == nil && bytes.HasPrefix(content, []byte("- ")) {
			dash = line[:len(line)-len(content)+len("- ")]
		}
		switch {
		case dash != nil && bytes.HasPrefix(line, dash):
			parts, envelope = append(parts, yamlPart{text[start:end], linesBefore}), append(envelope, '\n')
		case dash != nil && slices.Contains([]byte(" \n#"), line[0]):
			last := &parts[len(parts)-1]
			last.text, envelope = text[start-len(last.text):end], append(envelope, '\n')
		default:
			envelope = append(envelope, line...)
			inItems, dash = bytes.Equal(bytes.TrimRight(line, " \n"), []byte("items:")), nil
		}
		linesBefore++
		if len(parts) > bounded.MaxItems {
			return nil, nil, bounded.ErrTooManyItems
		}
		if err := bounded.Document.CheckSize(int64(len(envelope))); err != nil {
			return nil, nil, err
		}
	}
	return envelope, parts, nil
}

func appendObjects(objects []nodeObject, list *yaml.Node) []nodeObject {
	for _, item := range list.Content {
		objects = append(objects, objectOf(item))
	}
	return objects
}

func objectOf(n *yaml.Node) (o nodeObject) {
	o.Kind, o.Metadata.Name = valueAt(n, "kind").Value, valueAt(valueAt(n, "metadata"), "name").Value
	return o
}

// valueAt returns the value of a key of a mapping, or an empty node.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	if mapping = unalias(mapping); mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == key {
				return unalias(pair[1])
			}
		}
	}
	return &yaml.Node{}
}
