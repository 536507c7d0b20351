package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"unicode"

	"golang.org/x/term"
)

// inert spells out control characters, so that no text from the cluster can drive a terminal. In
// JSON the spelling stands for the same character.
type inert struct {
	raw io.Writer
	// failure is the first error of a write, which most callers pass over.
	failure atomic.Pointer[error]
}

func (w *inert) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.raw, defuse(string(p)))
	if err != nil {
		w.failure.CompareAndSwap(nil, &err)
	}
	return len(p), err
}

// overrule returns the error of a command, or that its output was lost. A run that has stopped short
// because its pipe or terminal was closed keeps its own.
func (w *inert) overrule(err error) error {
	failure := w.failure.Load()
	if failure == nil {
		return err
	}
	hungUp := errors.Is(*failure, syscall.EPIPE) || errors.Is(*failure, syscall.EIO)
	if err == nil || errors.Is(err, *failure) || !hungUp && (errors.Is(err, errShort) || errors.Is(err, errNeedsAction)) {
		return fmt.Errorf("the output is incomplete: %w", *failure)
	}
	return err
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
	wrapped, ok := w.(*inert)
	if !ok {
		return nil
	}
	file, _ := wrapped.raw.(*os.File)
	return file
}

func isTerminal(file *os.File) bool { return file != nil && term.IsTerminal(int(file.Fd())) }
