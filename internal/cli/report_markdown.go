package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// literal puts text in a code span, where Markdown, HTML, links and mentions have no effect.
func literal(text string) string {
	if text = defuse(oneLine(text)); text == "" {
		return "-"
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// literals lists the first few texts, and counts the rest.
func literals(texts []string) string {
	var words []string
	for _, text := range texts[:min(len(texts), maxShown)] {
		words = append(words, literal(text))
	}
	if more := len(texts) - len(words); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), more)
	}
	return strings.Join(words, ", ")
}

// printMarkdown prints a table whose first row is its heading. A pipe ends a cell even inside a code span.
func (t table) printMarkdown(w io.Writer) {
	escape := strings.NewReplacer(`\`, `\\`, "|", `\|`)
	for i, cells := range t {
		for _, cell := range cells {
			fmt.Fprintf(w, "| %s ", escape.Replace(cell))
		}
		if fmt.Fprintln(w, "|"); i == 0 {
			fmt.Fprintln(w, strings.Repeat("|---", len(cells))+"|")
		}
	}
}

func bullets(w io.Writer, title string, items []string, ifNone string) {
	if len(items) == 0 && ifNone == "" {
		return
	}
	if title != "" {
		fmt.Fprintf(w, "\n## %s\n", title)
	}
	if len(items) == 0 {
		fmt.Fprintf(w, "\n%s\n", ifNone)
	} else {
		fmt.Fprintf(w, "\n- %s\n", strings.Join(items, "\n- "))
	}
}

func (r *report) printMarkdown(w io.Writer) {
	switch {
	case r.Rollout != nil:
		fmt.Fprintf(w, "# Rollout %s: %s\n", literal(r.Rollout.Name), r.Rollout.Status)
	case r.Batch != "":
		fmt.Fprintf(w, "# Batch %s\n", literal(r.Batch))
	default:
		fmt.Fprintf(w, "# Work on nodes since %s\n", clock(r.Since))
	}
	if len(r.Nodes) == 0 {
		fmt.Fprintln(w, "\nThere was none.")
		return
	}
	bullets(w, "", r.facts(), "")
	fmt.Fprint(w, "\n## Nodes\n\n")
	r.nodeTable().printMarkdown(w)
	var notes, moved []string
	for _, n := range r.Nodes {
		if n.Why != "" {
			notes = append(notes, fmt.Sprintf("%s %s: %s", literal(n.Node), n.Outcome, literal(n.Why)))
		}
		if len(n.ClaimsLeft) > 0 {
			notes = append(notes, fmt.Sprintf("%s kept the data of %s", literal(n.Node), literals(n.ClaimsLeft)))
		}
		if len(n.Pods) > 0 {
			moved = append(moved, fmt.Sprintf("From %s: %s", literal(n.Node), literals(n.Pods)))
		}
	}
	bullets(w, "Exceptions", notes, "")
	bullets(w, "What moved", moved, "No pod was moved.")
	bullets(w, "What it waited on", r.waits(), "Nothing held it up.")
	bullets(w, "What was waived", r.waivers(), "Nothing was waived.")
	bullets(w, "Timeline", r.timeline(), "")
}

func (r *report) facts() []string {
	var works, people, reasons, shortened []string
	var start, end time.Time
	outcomes, pods, finished := map[string]int{}, 0, true
	for _, n := range r.Nodes {
		works, people, reasons = addOnce(works, n.Work), addOnce(people, n.RequestedBy), addOnce(reasons, n.Reason)
		outcomes[n.Outcome]++
		pods, finished = pods+n.PodsMoved, finished && !n.FinishedAt.IsZero()
		if start.IsZero() || n.RequestedAt.Before(start) {
			start = n.RequestedAt
		}
		if n.FinishedAt.After(end) {
			end = n.FinishedAt
		}
		if n.Shortened {
			shortened = append(shortened, n.Node)
		}
	}
	facts := []string{"Work: " + literals(works)}
	if ro := r.Rollout; ro != nil {
		end, finished = ro.FinishedAt, ro.Status.Finished()
		for _, key := range slices.Sorted(maps.Keys(ro.Params)) {
			facts = append(facts, "Parameter: "+literal(key+"="+ro.Params[key]))
		}
		facts = append(facts, fmt.Sprintf("Plan: %s, a soak of %s, and %s allowed", phrase.Count(ro.WaveCount, "wave"), ro.Soak.Duration, phrase.Count(ro.MaxFailures, "failure")))
	}
	if len(reasons) > 0 {
		facts = append(facts, "Reason: "+literals(reasons))
	}
	facts = append(facts, "Requested by: "+literals(people), "Started: "+clock(start))
	if finished {
		facts = append(facts, fmt.Sprintf("Finished: %s, after %s", clock(end), end.Sub(start).Round(time.Second)))
	} else {
		facts = append(facts, "Not finished as of "+clock(r.GeneratedAt))
	}
	var counts []string
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		counts = append(counts, fmt.Sprintf("%d %s", outcomes[outcome], outcome))
	}
	facts = append(facts, "Nodes: "+strings.Join(counts, ", "), "Pods moved: "+strconv.Itoa(pods))
	if len(shortened) > 0 {
		facts = append(facts, "The pods and waits of these nodes are no longer kept: "+literals(shortened))
	}
	return facts
}

func addOnce(list []string, text string) []string {
	if text == "" || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func (r *report) nodeTable() table {
	t := table{{"Node", "Work", "Requested by", "Outcome", "Started", "Took", "Pods moved"}}
	if r.Rollout != nil {
		t[0] = slices.Replace(t[0], 1, 3, "Wave")
	}
	for _, n := range r.Nodes {
		cells, started, took := []string{literal(n.Node), literal(n.Work), literal(n.RequestedBy)}, "-", "-"
		if r.Rollout != nil {
			cells = []string{literal(n.Node), strconv.Itoa(n.Wave)}
		}
		if !n.StartedAt.IsZero() {
			started = clock(n.StartedAt)
		}
		if !n.StartedAt.IsZero() && !n.FinishedAt.IsZero() {
			took = seconds(n.Seconds)
		}
		t.add(append(cells, n.Outcome, started, took, strconv.Itoa(n.PodsMoved))...)
	}
	return t
}

func seconds(n int64) string { return (time.Duration(n) * time.Second).String() }

// waits has a line for each reason, the longest first.
func (r *report) waits() (lines []string) {
	type sum struct {
		reason         cked.Reason
		longest        int64
		nodes, objects []string
	}
	var sums []*sum
	for _, n := range r.Nodes {
		for _, w := range n.Waits {
			i := slices.IndexFunc(sums, func(s *sum) bool { return s.reason == w.Reason })
			if i < 0 {
				i, sums = len(sums), append(sums, &sum{reason: w.Reason})
			}
			s := sums[i]
			s.longest, s.nodes, s.objects = max(s.longest, w.Seconds), addOnce(s.nodes, n.Node), addOnce(s.objects, w.Object)
		}
	}
	slices.SortStableFunc(sums, func(a, b *sum) int { return cmp.Compare(b.longest, a.longest) })
	for _, s := range sums {
		lines = append(lines, fmt.Sprintf("%s held up %s, for up to %s: %s", literal(string(s.reason)), phrase.Count(len(s.nodes), "node"), seconds(s.longest), literals(s.objects)))
	}
	return lines
}

func (r *report) waivers() (lines []string) {
	nodes := map[string][]string{}
	for _, n := range r.Nodes {
		for _, what := range n.Waived {
			nodes[what] = append(nodes[what], n.Node)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(nodes)) {
		lines = append(lines, literal(what)+" on "+literals(nodes[what]))
	}
	return lines
}

// timeline has the rollout's own events, and what people did to entries.
func (r *report) timeline() (lines []string) {
	type item struct {
		cked.Event
		node string
	}
	var items []item
	for _, event := range r.Timeline {
		items = append(items, item{Event: event})
	}
	for _, n := range r.Nodes {
		for _, event := range n.Actions {
			items = append(items, item{event, n.Node})
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.At.Compare(b.At) })
	for _, it := range items {
		line := clock(it.At) + " "
		if it.node != "" {
			line += literal(it.node) + " "
		}
		if it.Kind == cked.EventKind(cked.RolloutRunning) {
			line += "resumed"
		} else {
			line += string(it.Kind)
		}
		if it.By != "" {
			line += " by " + literal(it.By)
		}
		if it.Kind == cked.EventWave {
			line = clock(it.At) + " " + literal(it.Message)
		} else if it.Message != "" {
			line += ": " + literal(it.Message)
		}
		lines = append(lines, line)
	}
	return lines
}
