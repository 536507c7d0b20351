package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// inert spells out control characters, so that no text from the cluster can drive a terminal. In
// JSON the spelling stands for the same character.
type inert struct{ raw io.Writer }

func (w inert) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.raw, defuse(string(p)))
	return len(p), err
}

func defuse(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// oneLine keeps text from starting a line or a column of its own.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// terminalOf returns the terminal behind a command's output, or nil.
func terminalOf(w io.Writer) *os.File {
	if file := fileOf(w); isTerminal(file) {
		return file
	}
	return nil
}

// fileOf returns the file behind a command's output, or nil.
func fileOf(w io.Writer) *os.File {
	wrapped, _ := w.(inert)
	file, _ := wrapped.raw.(*os.File)
	return file
}

func isTerminal(file *os.File) bool { return file != nil && term.IsTerminal(int(file.Fd())) }
