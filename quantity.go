package cked

import "time"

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

// Duration is a time.Duration that is written as "30m".
type Duration struct{ time.Duration }
