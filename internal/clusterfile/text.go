package clusterfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 32 << 20

var errTooLarge = errors.New("larger than 32 MiB; check that this is the right file")

// Read returns the contents of the file at path, or of stdin if path is "-", and the name by
// which errors should call it. It reads no further than 32 MiB.
func Read(path string, stdin io.Reader) (data []byte, name string, err error) {
	in, name := stdin, "standard input"
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, path, err
		}
		defer f.Close()
		in, name = f, path
	}
	data, err = io.ReadAll(io.LimitReader(in, maxFileSize+1))
	if err != nil {
		return nil, name, err
	}
	if len(data) > maxFileSize {
		return nil, name, fmt.Errorf("%s: %w", name, errTooLarge)
	}
	return data, name, nil
}

// Text returns data as UTF-8 with no byte order mark and with "\n" at the ends of its lines.
// It takes UTF-8, or UTF-16 with a byte order mark.
func Text(data []byte) ([]byte, error) {
	// The decoder puts U+FFFD in place of broken UTF-16, such as the end of a file that was cut short.
	wide := !utf8.Valid(data)
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 || wide && bytes.ContainsRune(line, utf8.RuneError) {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return data, nil
}
