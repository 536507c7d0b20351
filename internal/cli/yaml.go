package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// toYAML returns the same data as a value's JSON, laid out as kubectl does.
func toYAML[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(forYAML(tree)); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

// forYAML prepares decoded JSON for the encoder.
func forYAML(value any) any {
	switch value := value.(type) {
	case map[string]any:
		mapping := make(map[any]any, len(value))
		for key, item := range value {
			mapping[forYAML(key)] = forYAML(item)
		}
		return mapping
	case []any:
		for i, item := range value {
			value[i] = forYAML(item)
		}
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.String()}
	case string:
		if strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return doubleQuoted(value)
		}
	}
	return value
}

// doubleQuoted is text with characters that are spelt out when it is printed. Only between double
// quotes does that spelling stand for the character.
type doubleQuoted string

func (text doubleQuoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: string(text)}, nil
}
