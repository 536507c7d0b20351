package clusterfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cked/cked/internal/bounded"
)

// Read returns the contents of the file at path, or of stdin if path is "-", and the name by
// which errors should call it.
func Read(path string, stdin io.Reader, limit bounded.Limit) (data []byte, name string, err error) {
	in, name := stdin, "standard input"
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, path, err
		}
		defer f.Close()
		in, name = f, path
	}
	if data, err = limit.ReadAll(in); bounded.Exceeded(err) {
		err = TooLarge(name, err)
	}
	return data, name, err
}

// TooLarge words the error of a file that exceeds a limit.
func TooLarge(name string, err error) error {
	return fmt.Errorf("%s: %w; check that this is the right file", name, err)
}

// Text returns data as UTF-8 with no byte order mark and with "\n" at the ends of its lines.
// It takes UTF-8, or UTF-16 with a byte order mark.
func Text(data []byte) ([]byte, error) {
	// The decoder puts U+FFFD in place of broken UTF-16, such as the end of a file that was cut short.
	wide := !utf8.Valid(data)
	// Most files need no change, and so no copy.
	if wide {
		var err error
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return nil, err
		}
	}
	data = bytes.TrimLeft(data, "\ufeff")
	for _, lineEnd := range [][]byte{[]byte("\r\n"), []byte("\r")} {
		if bytes.Contains(data, lineEnd) {
			data = bytes.ReplaceAll(data, lineEnd, []byte("\n"))
		}
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 || wide && bytes.ContainsRune(line, utf8.RuneError) {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return data, nil
}
