package clusterfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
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
// It takes UTF-8, UTF-16 and UTF-32.
func Text(data []byte) ([]byte, error) {
	if wide, unit := wideEncoding(data); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(data)
		if err != nil || len(data)%unit != 0 {
			return nil, errors.New("the text ends in the middle of a character; check that the file is whole")
		}
		data = decoded
	}
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return data, nil
}

// wideEncoding tells UTF-16 and UTF-32 by the byte order mark, or by the zero bytes of a first
// character that is ASCII. It also returns the size of their unit.
func wideEncoding(data []byte) (encoding.Encoding, int) {
	head := string(data[:min(len(data), 4)])
	switch {
	case len(head) < 2:
		return nil, 1
	case head == "\xff\xfe\x00\x00" || head[1:] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case head[:2] == "\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case head[:2] == "\xff\xfe" || head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	case head[:2] == "\xfe\xff" || head[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	}
	return nil, 1
}
