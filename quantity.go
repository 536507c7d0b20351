package cked

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Share is a number of nodes: a count, or a percentage of the managed nodes.
type Share struct {
	n       int
	percent bool
}

// Count returns the Share of n nodes.
func Count(n int) Share { return Share{n: n} }

// Percent returns the Share of n percent of the nodes.
func Percent(n int) Share { return Share{n: n, percent: true} }

// Of returns how many of total nodes the Share is, rounded up.
func (s Share) Of(total int) int {
	if s.percent {
		return (s.n*total + 99) / 100
	}
	return s.n
}

// String returns the Share as it is written: "3" or "25%".
func (s Share) String() string {
	if s.percent {
		return strconv.Itoa(s.n) + "%"
	}
	return strconv.Itoa(s.n)
}

// UnmarshalText reads "3" or "25%".
func (s *Share) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 32)
	if err != nil {
		return fmt.Errorf("%.60q is not a number of nodes; use a whole count such as 3, or a whole percentage such as 25%%", text)
	}
	*s = Share{n: int(n), percent: percent}
	return nil
}

// MarshalJSON writes a count as a number and a percentage as a string.
func (s Share) MarshalJSON() ([]byte, error) {
	if s.percent {
		return json.Marshal(s.String())
	}
	return json.Marshal(s.n)
}

// UnmarshalJSON reads a number or a string.
func (s *Share) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	return s.UnmarshalText([]byte(text))
}

// Duration is a time.Duration that is written as "30m".
type Duration struct{ time.Duration }

// String returns the Duration without its trailing zero units: "6h", not "6h0m0s".
func (d Duration) String() string {
	s := d.Duration.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// MarshalText writes the Duration as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what time.ParseDuration does. A bare number other than 0 is refused.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%.60q is not a duration; use the units s, m and h, as in 90s, 30m or 1h30m", text)
	}
	d.Duration = parsed
	return nil
}
