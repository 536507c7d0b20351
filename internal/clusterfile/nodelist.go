package clusterfile

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/cked/cked"
)

// statusPattern matches the STATUS column of kubectl get nodes. Node names are in lower case there.
var statusPattern = regexp.MustCompile(`^(Ready|NotReady|Unknown)(,SchedulingDisabled)?$`)

// colourPattern matches the colour codes that wrappers of kubectl and grep leave in their output.
var colourPattern = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// ParseNodeList returns the node names and addresses in a list, in canonical form, each once.
// They may be split by white space, commas or semicolons, with comments after "#", or be the
// output of kubectl get nodes. An empty list is an error.
func ParseNodeList(name string, data []byte) ([]string, error) {
	text, err := Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var nodes []string
	r, seen := newReport(name), map[string]bool{}
	number, customColumns := 0, false
	for line := range strings.Lines(colourPattern.ReplaceAllString(string(text), "")) {
		number++
		line, _, _ = strings.Cut(line, "#")
		switch columns := strings.Fields(line); {
		case len(columns) == 0:
			continue
		case columns[0] == "NAME":
			// Rows with a status are told by it, so that plain names may follow them.
			customColumns = len(columns) > 1 && columns[1] != "STATUS"
			continue
		case strings.HasPrefix(columns[0], ";"):
			r.add(number, "", `the line starts with ";"; start a comment with "#"`)
			continue
		case customColumns && strings.ContainsFunc(columns[0], isSeparator):
			r.add(number, "", "only the first column counts after a heading; put each node on a line of its own")
			continue
		case customColumns || len(columns) > 1 && statusPattern.MatchString(columns[1]):
			line = columns[0]
		case columns[0] == "-":
			line = strings.Join(columns[1:], " ")
		}
		for _, word := range strings.FieldsFunc(line, isSeparator) {
			node, err := parseNode(word)
			if err != nil {
				r.add(number, "", err.Error())
			} else if !seen[node] {
				seen[node] = true
				nodes = append(nodes, node)
			}
		}
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%s: the list names no node; give names or addresses, one to a line", name)
	}
	return nodes, nil
}

func isSeparator(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune(",;\"'[]\ufeff", r)
}

func parseNode(word string) (string, error) {
	word = strings.TrimPrefix(strings.TrimPrefix(word, "node/"), "nodes/")
	if address, err := cked.ParseAddress(word); err == nil {
		return address, nil
	}
	return cked.ParseHostname(word)
}
