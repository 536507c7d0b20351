package phrase

import (
	"regexp"
	"strings"
	"unicode"
)

// escapeSequence matches what programs tell a terminal: colours and cursor moves, titles and links, and character sets.
var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[ -/]*[0-~])`)

// Plain takes the escape sequences and control characters out of a program's output. It keeps tabs and the ends of lines.
func Plain(output string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) {
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(output, ""))
}
