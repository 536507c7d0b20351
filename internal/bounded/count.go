package bounded

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// ErrTooManyItems says that a list is longer than MaxItems.
var ErrTooManyItems error = &LimitError{MaxItems, "items in one list"}

// CheckValues fails if so many values are too many.
func (l Limit) CheckValues(values int) error {
	if values > l.Values {
		return &LimitError{l.Values, "values"}
	}
	return nil
}

// DecodeJSON is json.Unmarshal for data that passes CheckJSON.
func (l Limit) DecodeJSON(data []byte, target any) error {
	if err := l.CheckJSON(data); err != nil {
		return err
	}
	return json.Unmarshal(data, target)
}

// CheckJSON fails if data would be too large once decoded. It counts, and leaves the syntax to the decoder.
func (l Limit) CheckJSON(data []byte) error {
	// items counts those of the innermost list or object, and outer those of the ones around it.
	var outer []int32
	values, items, quoted := 0, int32(0), false
	for i := 0; i < len(data) && values <= l.Values; i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			values, items, outer = values+1, 1, append(outer, items)
		case (c == ']' || c == '}') && len(outer) > 0:
			items, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case c == ',':
			values, items = values+1, items+1
			if items > MaxItems {
				return ErrTooManyItems
			}
		}
	}
	if err := l.CheckValues(values); err != nil {
		return err
	}
	return l.CheckSize(int64(len(data)))
}

// CheckYAML fails if text would be too large once parsed, which the YAML library cannot be told to
// stop at. It counts the marks that start a value, a tag or a comment, also inside quotes.
func (l Limit) CheckYAML(text []byte) error {
	if err := l.CheckSize(int64(len(text))); err != nil {
		return err
	}
	// items counts those of the list that is open at each indentation.
	var items [32]int32
	values := 0
	for line := range bytes.Lines(text) {
		content := bytes.TrimLeft(line, " ")
		switch indent := min(len(line)-len(content), len(items)-1); {
		case len(bytes.TrimSpace(content)) == 0:
			continue
		case content[0] == '-':
			clear(items[indent+1:])
			items[indent]++
			if items[indent] > MaxItems {
				return ErrTooManyItems
			}
		case content[0] != '#':
			clear(items[indent:])
		}
		values += countMarks(content)
		if err := l.CheckValues(values); err != nil {
			return err
		}
	}
	return nil
}

func countMarks(line []byte) (marks int) {
	for i, c := range line {
		spaceFollows := i+1 == len(line) || line[i+1] <= ' ' || line[i+1] >= utf8.RuneSelf
		switch {
		case c == ',', c == '[', c == '{', c == '#', c == '!', c == '-' && spaceFollows:
			marks++
		case (c == ':' || c == '?') && spaceFollows:
			marks += 2 // a key and its value
		}
	}
	return marks
}
