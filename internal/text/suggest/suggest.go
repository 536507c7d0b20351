// Package suggest finds the words that someone who mistyped one may have meant.
package suggest

import (
	"slices"
	"strings"
)

const maxSuggestions = 3

// Near returns the candidates closest to word, at most three, sorted. It returns none if even
// the closest is too different to be a typing mistake. Letter case does not count.
func Near(word string, candidates []string) []string {
	typed := []rune(strings.ToLower(word))
	limit := min(3, max(1, len(typed)/3))
	var near []string
	for _, candidate := range candidates {
		meant := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(meant), len(meant)-len(typed)) > limit {
			continue
		}
		d := distance(typed, meant)
		if d < limit {
			limit, near = d, nil
		}
		if d == limit {
			near = append(near, candidate)
		}
	}
	slices.Sort(near)
	near = slices.Compact(near)
	return near[:min(len(near), maxSuggestions)]
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range b {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
