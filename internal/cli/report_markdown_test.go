package cli

import (
	"strings"
	"testing"
)

func TestTextStaysTextInMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"":                "-",
		"[a](b) <i> @all": "`[a](b) <i> @all`",
		"one\n\n# two":    "`one # two`",
		"`a` ``b``":       "``` `a` ``b`` ```",
		"a|b":             "`a\\|b`",
		"a\\|![b](c)":     "`a\\\\\\|![b](c)`",
	} {
		var out strings.Builder
		table{{literal(text)}}.printMarkdown(&out)
		if want = "| " + want + " |\n|---|\n"; out.String() != want {
			t.Errorf("%q is written as %q, want %q", text, out.String(), want)
		}
	}
}
