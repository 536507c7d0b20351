package bounded

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cked/cked/internal/text/phrase"
)

// ProblemsShown is how many problems of one input are reported, unless Problems.Shown says otherwise.
const ProblemsShown = 20

// Problems keeps the first problems of an input, and counts the rest. The zero value is ready for use.
type Problems struct {
	// Shown replaces ProblemsShown.
	Shown int
	// Source, if set, starts the line that counts the rest.
	Source string
	// Partial says that the reader has stopped looking for more.
	Partial bool

	first []error
	more  int
}

// Add records a problem, unless it is nil.
func (p *Problems) Add(err error) {
	if err != nil {
		p.AddLazily(func() error { return err })
	}
}

// AddLazily records a problem that is costly to word, and words it only if it will be shown.
func (p *Problems) AddLazily(word func() error) {
	if len(p.first) < cmp.Or(p.Shown, ProblemsShown) {
		p.first = append(p.first, word())
	} else {
		p.more++
	}
}

// Err returns the problems, one to a line, or nil.
func (p *Problems) Err() error {
	if p.more == 0 {
		return errors.Join(p.first...)
	}
	start := "and"
	if p.Source != "" {
		start = p.Source + ": and"
	}
	if p.Partial {
		start += " at least"
	}
	return errors.Join(append(slices.Clip(p.first), fmt.Errorf("%s %s", start, phrase.Count(p.more, "more problem")))...)
}

// Join is errors.Join for the problems of one input.
func Join(errs ...error) error {
	var problems Problems
	for _, err := range errs {
		problems.Add(err)
	}
	return problems.Err()
}
