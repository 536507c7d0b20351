package clusterfile

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// statusPattern matches the STATUS column of kubectl get nodes. Node names are in lower case there.
var statusPattern = regexp.MustCompile(`^(Ready|NotReady|Unknown)(,SchedulingDisabled)?$`)

// colourPattern matches the colour codes that wrappers of kubectl and grep leave in their output.
var colourPattern = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// acceptedLists ends the error for a file of another kind.
const acceptedLists = "give node names or addresses, one to a line, or the output of `kubectl get nodes`, also with -o wide, name, json or yaml"

// maxBadWords is how many words may be wrong before a file is taken for something else than a list.
const maxBadWords = 5

// ParseNodeList returns the node names and addresses in a list, in canonical form, each once.
// They may be split by white space, commas or semicolons, with comments after "#", or be the
// output of kubectl get nodes. An empty list is an error.
func ParseNodeList(name string, data []byte) ([]string, error) {
	text, err := Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	list := &nodeList{report: newReport(name), seen: map[string]bool{}}
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		err = list.readJSON(text)
	case isKubernetesYAML(text):
		err = list.readYAML(text)
	default:
		err = list.readWords(text)
	}
	if err := cmp.Or(err, list.err()); err != nil {
		return nil, err
	}
	if len(list.nodes) == 0 {
		return nil, fmt.Errorf("%s: the list names no node; give names or addresses, one to a line", name)
	}
	return list.nodes, nil
}

// nodeList gathers the nodes of one list.
type nodeList struct {
	*report
	nodes []string
	// seen holds the nodes, and the words that named them.
	seen map[string]bool
	// customColumns says that the last heading was one of kubectl's custom columns.
	customColumns bool
}

// foreign is the one error for a file that is no list of nodes. line may be 0.
func (l *nodeList) foreign(line int, format string, args ...any) error {
	r := newReport(l.name)
	r.add(line, "", fmt.Sprintf(format, args...)+"; "+acceptedLists)
	return r.err()
}

// take adds the node that a word names. It fails if reading should stop.
func (l *nodeList) take(line int, word string) error {
	if l.seen[word] {
		return nil
	}
	node, err := parseNode(word)
	if err != nil {
		l.add(line, "", err.Error())
		return l.checkProblems()
	}
	if !l.seen[node] {
		l.nodes = append(l.nodes, node)
	}
	l.seen[node], l.seen[word] = true, true
	if len(l.nodes) > bounded.MaxItems || len(l.seen) > 2*bounded.MaxItems {
		return TooLarge(l.name, bounded.ErrTooManyItems)
	}
	return nil
}

func (l *nodeList) checkProblems() error {
	if len(l.problems) <= maxBadWords {
		return nil
	}
	first, _, _ := strings.Cut(l.problems[0].message, "; ")
	return l.foreign(l.problems[0].line, "%s, and many more such problems follow", first)
}

func (l *nodeList) readWords(text []byte) error {
	if err := bounded.Document.CheckSize(int64(len(text))); err != nil {
		return TooLarge(l.name, err)
	}
	plain, number := colourPattern.ReplaceAllString(string(text), ""), 0
	severalLines := strings.Contains(strings.TrimSpace(plain), "\n")
	for line := range strings.Lines(plain) {
		number++
		line, _, _ = strings.Cut(line, "#")
		words, problem := l.wordsOf(strings.TrimSpace(line))
		if problem != "" {
			l.add(number, "", problem)
		}
		if kind := foreignKind(words); kind != "" && severalLines {
			return l.foreign(number, "this looks like %s", kind)
		}
		if err := l.checkProblems(); err != nil {
			return err
		}
		for word := range strings.FieldsFuncSeq(words, isSeparator) {
			if err := l.take(number, word); err != nil {
				return err
			}
		}
	}
	return nil
}

// wordsOf returns the part of a line that names nodes, or else what is wrong with the line.
func (l *nodeList) wordsOf(line string) (words, problem string) {
	first, rest := cutColumn(line)
	second, _ := cutColumn(rest)
	switch {
	case first == "NAME":
		// Rows with a status are told by it, so that plain names may follow them.
		l.customColumns = second != "" && second != "STATUS"
		return "", ""
	case strings.HasPrefix(first, ";"):
		return "", `the line starts with ";"; start a comment with "#"`
	case l.customColumns && strings.ContainsFunc(first, isSeparator):
		return "", "only the first column counts after a heading; put each node on a line of its own"
	case l.customColumns || statusPattern.MatchString(second):
		return first, ""
	case first == "-":
		return rest, ""
	}
	return line, ""
}

func cutColumn(line string) (column, rest string) {
	if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}

// headings are the usual names of a table's column of nodes.
var headings = []string{"name", "node", "nodename", "node_name", "host", "hostname", "fqdn", "ip", "address"}

// foreignKind says what other kind of file a line belongs to, if it can tell. The groups of an
// inventory and the other columns of a table could otherwise pass for nodes.
func foreignKind(line string) string {
	group, bracketed := strings.CutPrefix(line, "[")
	group, closed := strings.CutSuffix(group, "]")
	if _, notIP := netip.ParseAddr(group); bracketed && closed && group != "" && notIP != nil && !strings.ContainsFunc(group, isSeparator) ||
		line == "all:" || line == "hosts:" || strings.Contains(line, "ansible_") {
		return "an Ansible inventory"
	}
	cells, heading := 0, false
	for cell := range strings.FieldsFuncSeq(line, isSeparator) {
		cells++
		heading = heading || slices.ContainsFunc(headings, func(h string) bool { return strings.EqualFold(h, cell) })
		if heading && cells > 1 {
			return "the heading of a CSV file or another table"
		}
	}
	return ""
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
