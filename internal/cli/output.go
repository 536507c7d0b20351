package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/cked/cked"
)

// format is the value of --output. It is empty if that was not given.
type format string

const (
	asTable format = "table"
	asJSON  format = "json"
	asYAML  format = "yaml"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	// CKE calls its table "simple".
	if *f = format(strings.ToLower(text)); *f == "simple" {
		*f = asTable
	}
	if !slices.Contains([]format{asTable, asJSON, asYAML}, *f) {
		return errors.New("use table, json or yaml")
	}
	return nil
}

// structured reports whether standard output is for a program to read.
func (s *session) structured() bool { return s.format == asJSON || s.format == asYAML }

// asCKE makes JSON the default when the output is piped, as scripts written for CKE expect.
func (s *session) asCKE() *session {
	if s.format == "" && terminalOf(s.out) == nil {
		s.format = asJSON
	}
	return s
}

// say tells a person what was done, out of the way of any JSON.
func (s *session) say(format string, args ...any) {
	fmt.Fprintf(s.speech(), format+"\n", args...)
}

func (s *session) speech() io.Writer {
	if s.structured() {
		return s.err
	}
	return s.out
}

// render prints a value as --output asks, and calls forPeople for a table.
func render[T any](s *session, value T, forPeople func()) error {
	switch s.format {
	case asJSON:
		encoder := json.NewEncoder(s.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case asYAML:
		data, err := toYAML(value)
		if err == nil {
			_, err = s.out.Write(data)
		}
		return err
	default:
		forPeople()
		return nil
	}
}

// table is rows of cells, the first of which may be a heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// maxShown bounds each part of a summary.
const maxShown = 15

// cut shortens a long table unless all of it is wanted, and names the command that shows the rest.
func (t table) cut(all bool, command string) table {
	if all || !isCut(len(t)) {
		return t
	}
	return append(t[:maxShown:maxShown], []string{fmt.Sprintf("and %d more; `%s` shows them", len(t)-maxShown, command)})
}

// isCut reports whether a summary shows only the first maxShown of so many rows.
func isCut(rows int) bool { return rows > maxShown+1 }

// print lines the cells up, each line starting with indent.
func (t table) print(w io.Writer, indent string) {
	for _, line := range t.lines() {
		fmt.Fprintln(w, indent+line)
	}
}

func (t table) lines() []string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = defuse(oneLine(cell))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// age says how long ago something was, as kubectl does.
func age(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.HumanDuration(time.Since(t))
}

// outlook says whether waiting will clear a blocker.
func outlook(b cked.Blocker) string {
	if b.NeedsAction {
		return "needs action"
	}
	return "will wait"
}
