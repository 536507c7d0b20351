package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// display shows the progress of entries.
type display interface {
	// show shows the rows. last says that no more is to come.
	show(rows []row, last bool)
	// lead sets the lines above the rows. A display that cannot redraw leaves out the gauges.
	lead(headlines, gauges []string)
	// keep leaves what has been shown where it is, so that other text can follow it.
	keep()
}

func newDisplay(w io.Writer) display {
	if terminal := terminalOf(w); terminal != nil && os.Getenv("TERM") != "dumb" {
		return &board{terminal: terminal, most: map[cked.EntryID]int{}}
	}
	return &journal{w: w, said: map[cked.EntryID]string{}}
}

// journal prints a line whenever a node's progress has changed.
type journal struct {
	w    io.Writer
	said map[cked.EntryID]string
	// headlines are those that were printed last.
	headlines []string
}

func (j *journal) lead(headlines, _ []string) {
	for _, line := range headlines {
		if !slices.Contains(j.headlines, line) {
			fmt.Fprintln(j.w, time.Now().Format(time.TimeOnly), oneLine(line))
		}
	}
	j.headlines = headlines
}

func (j *journal) show(rows []row, _ bool) {
	for _, r := range rows {
		line := r.Node + " " + standing(r.Entry)
		if r.PodsLeft > 0 {
			line += ", " + phrase.Count(r.PodsLeft, "pod") + " left"
		}
		// What passes by itself changes its wording many times a second.
		gist := line
		if b := r.chief(); b != nil {
			line += fmt.Sprintf("; %s %s: %s", b.Reason, b.Subject(), oneLine(b.Message))
			if b.NeedsAction || r.Status != cked.Draining || time.Since(b.Since) > 5*time.Second {
				gist = line
			}
		}
		if j.said[r.ID()] != gist {
			j.said[r.ID()] = gist
			fmt.Fprintln(j.w, time.Now().Format(time.TimeOnly), line)
		}
	}
}

func (*journal) keep() {}

// board redraws a line for each node in place.
type board struct {
	terminal *os.File
	drawn    int
	leading  []string
	// most holds the most pods that each node was seen to have left.
	most map[cked.EntryID]int
}

func (b *board) lead(headlines, gauges []string) {
	var t table
	for _, line := range headlines {
		t.add(line)
	}
	b.leading = append(t.lines(), gauges...)
}

func (b *board) show(rows []row, last bool) {
	width, height, err := term.GetSize(int(b.terminal.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	leading, hidden := b.leading[:min(len(b.leading), height/2)], 0
	if room := max(height-3-len(leading), 1); len(rows) > room && !last {
		// The cursor cannot go back above the screen, so the nodes at work get the room.
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(idleness(a), idleness(b)) })
		rows, hidden = rows[:room], len(rows)-room
	}
	var t table
	for _, r := range rows {
		note := r.waitsOn()
		if chief := r.chief(); chief != nil {
			note += ": " + chief.Message
		}
		t.add(r.Node, b.bar(r), standing(r.Entry), note)
	}
	lines := slices.Concat(leading, t.lines())
	if hidden > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", hidden))
	}
	var frame strings.Builder
	if b.drawn > 0 {
		fmt.Fprintf(&frame, "\x1b[%dA", b.drawn)
	}
	urgent := func(i int) bool {
		i -= len(leading)
		return i < 0 || i < len(rows) && rows[i].chief() != nil && rows[i].chief().NeedsAction
	}
	spare := height - 1 - len(lines)
	if last {
		spare = math.MaxInt
	}
	lines, b.drawn = fit(lines, width, spare, urgent)
	for _, line := range lines {
		fmt.Fprintf(&frame, "\r%s\x1b[K\n", line)
	}
	fmt.Fprint(b.terminal, frame.String(), "\x1b[J")
}

// fit cuts lines to a terminal's width, and counts the rows that they take. An urgent line holds a
// remedy, so it is left whole for the terminal to wrap, as long as there are rows to spare.
func fit(lines []string, width, spare int, urgent func(i int) bool) (fitted []string, rows int) {
	for i, line := range lines {
		length := utf8.RuneCountInString(line)
		switch more := length / width; {
		case more == 0:
		case urgent(i) && more <= spare:
			spare, rows = spare-more, rows+more
			// Terminals differ on where the cursor is once a row is just full.
			if length%width == 0 {
				line += " "
			}
		default:
			line = fmt.Sprintf("%.*s…", max(width-2, 0), line)
		}
		fitted = append(fitted, line)
	}
	return fitted, rows + len(lines)
}

func (b *board) keep() { b.drawn = 0 }

func idleness(r row) int {
	switch {
	case r.Attempt != nil:
		return 0
	case !r.Status.Finished():
		return 1
	}
	return 2
}

func (b *board) bar(r row) string {
	most := max(b.most[r.ID()], r.PodsLeft)
	b.most[r.ID()] = most
	moved, drawn := most-r.PodsLeft, bar(0, 1)
	switch {
	case r.Status == cked.Done || r.Status == r.Queue.StatusAfterDrain() || r.Status == cked.Returning:
		drawn = bar(1, 1)
	case r.Status != cked.Draining:
		moved = 0
	case most > 0:
		drawn = bar(moved, most)
	}
	return fmt.Sprintf("%s %d/%d", drawn, moved, most)
}

func bar(part, whole int) string {
	const cells = 12
	full := cells * part / max(whole, 1)
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}
