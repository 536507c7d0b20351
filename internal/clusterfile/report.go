package clusterfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

const (
	// maxProblemsShown keeps a mistake that a script made on each of 5,000 nodes from flooding the terminal.
	maxProblemsShown = 200
	// maxProblemsFound is where the search for more ends.
	maxProblemsFound = 10_000
)

// problem is one line of an error.
type problem struct {
	line          int // 0 if lines mean nothing
	path, message string
}

// report gathers the problems of one input.
type report struct {
	name     string
	problems []problem
	// shown is how many of them are reported.
	shown int
	// lines holds the line of each path that was read.
	lines map[string]int
	// unread holds the paths whose values were refused. What validation says of them, or of their
	// parts, only follows from that.
	unread map[string]bool
	// incomplete holds the paths of mappings that lost a key. The same goes for these, but not
	// for their parts.
	incomplete map[string]bool
}

func newReport(name string) *report {
	return &report{name: name, shown: maxProblemsShown, lines: map[string]int{}, unread: map[string]bool{}, incomplete: map[string]bool{}}
}

// add records a problem, or one for each line of the message.
func (r *report) add(line int, path, message string) {
	for message := range strings.SplitSeq(message, "\n") {
		if !r.flooded() {
			r.problems = append(r.problems, problem{line, path, message})
		}
	}
}

// flooded reports whether there are so many problems that no more are looked for.
func (r *report) flooded() bool { return len(r.problems) >= maxProblemsFound }

// addInvalid records the errors of a validation, each at the line of its field or, if that is
// missing, of what should hold it.
func (r *report) addInvalid(err error) {
	for _, e := range fieldErrors(err) {
		line, follows := 0, r.incomplete[e.Path]
		for path := e.Path; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
			line = cmp.Or(line, r.lines[path])
			follows = follows || r.unread[path]
		}
		if !follows {
			r.add(cmp.Or(line, r.lines[""]), e.Path, e.Message)
		}
	}
}

func fieldErrors(err error) cked.FieldErrors {
	errs, _ := errors.AsType[cked.FieldErrors](err)
	return errs
}

// err returns the problems in the order of the file, or nil.
func (r *report) err() error {
	slices.SortStableFunc(r.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	shown := bounded.Problems{Shown: r.shown, Source: r.name, Partial: r.flooded()}
	said := map[problem]bool{}
	for _, p := range r.problems {
		if said[p] {
			continue
		}
		said[p] = true
		place := r.name
		if p.line > 0 {
			place += fmt.Sprint(":", p.line)
		}
		if p.path != "" {
			place += ": " + printable(p.path)
		}
		shown.Add(fmt.Errorf("%s: %s", place, p.message))
	}
	return shown.Err()
}

// printable bounds a path, whose keys come from the input, and escapes what cannot be seen in it.
func printable(path string) string {
	s := fmt.Sprintf("%.200q", path)
	return s[1 : len(s)-1]
}
