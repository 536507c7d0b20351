// Package phrase words counts and lists for messages, and keeps them short.
package phrase

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "ry"); ok {
		return fmt.Sprintf("%d %sries", n, stem)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List returns "a, b and c", or "a, b, c and 12 more".
func List(names []string) string {
	const shown = 3
	switch n := len(names); {
	case n <= 1:
		return strings.Join(names, "")
	case n <= shown+1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	default:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), n-shown)
	}
}

// Changes words how the values of after differ from those of before: "+" for an addition, "~" for
// a new value and "-" for a removal, then kind and the value.
func Changes(kind string, before, after map[string]string) []string {
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, ok := before[key]; !ok {
			changes = append(changes, "+ "+kind+" "+after[key])
		} else if old != after[key] {
			changes = append(changes, "~ "+kind+" "+after[key]+" (was "+old+")")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, ok := after[key]; !ok {
			changes = append(changes, "- "+kind+" "+before[key])
		}
	}
	return changes
}

// Clip cuts text that came from outside to a length that can be stored and shown.
func Clip(text string) string {
	const longest = 1000
	if len(text) > longest {
		text = text[:longest] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

var nameOrAddress = regexp.MustCompile(`^[A-Za-z0-9:][A-Za-z0-9:._-]*$`)

// NodeArg returns an entry's node as the argument of a command to copy. CKE's clients may store any
// text there, so what a shell or a flag parser could act on gives way to the placeholder NODE.
func NodeArg(node string) string {
	if !nameOrAddress.MatchString(node) {
		return "NODE"
	}
	return node
}
