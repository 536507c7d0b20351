package storage

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/cked/cked/internal/bounded"
)

const (
	// maxRequest leaves room for keys and guards in etcd's 1.5 MiB.
	maxRequest = 1400 << 10
	// compressAbove is where a value stops being plain JSON, which CKE's client can read.
	compressAbove = 1200 << 10
)

func encode[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	if len(data) > compressAbove {
		return compress(data), nil
	}
	return string(data), nil
}

func decode[T any](data []byte, into *T) error {
	data, err := expand(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func compress(data []byte) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	// Writing to memory cannot fail.
	_, _ = w.Write(data)
	_ = w.Close()
	return out.String()
}

func expand(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = bounded.StoredValue.ReadAll(r); bounded.Exceeded(err) {
		return nil, fmt.Errorf("once expanded, it is %w", err)
	}
	return data, err
}

func decodeCount(data []byte) (int64, error) {
	n, err := strconv.ParseInt(string(bytes.TrimSpace(data)), 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%.40q is not a count", data)
	}
	return n, nil
}

// decodeFlag takes a missing key for false.
func decodeFlag(value []byte) (bool, error) {
	if value == nil {
		return false, nil
	}
	return strconv.ParseBool(string(bytes.TrimSpace(value)))
}

func encodeCount(n int64) string { return strconv.FormatInt(n, 10) }
