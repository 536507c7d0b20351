package clusterfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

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
