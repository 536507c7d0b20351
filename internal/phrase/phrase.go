// Package phrase words counts and lists for messages, and keeps them short.
package phrase

import (
	"fmt"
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

// Clip cuts text that came from outside to a length that can be stored and shown.
func Clip(text string) string {
	const longest = 1000
	if len(text) > longest {
		text = text[:longest] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
