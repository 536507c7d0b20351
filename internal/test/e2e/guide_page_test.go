package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A guidePart is a piece of a page under docs/guides. Their texts, joined, are the page.
type guidePart struct {
	text string
	// At most one of these three is set.
	command string // typed in a console block
	file    string // the name under which the reader saves a block
	event   string // what the test does meanwhile, from a comment such as <!-- test: the disk is lost -->
	// lines are the command's output, which follows the text, or the file's content.
	lines []string
}

var (
	savedAs    = regexp.MustCompile("as\\s`([^` ]+)`:\n\n$")
	guideEvent = regexp.MustCompile(`^<!-- test: (.*) -->$`)
)

func parseGuide(page string) (parts []*guidePart) {
	var prose, fence string
	var last *guidePart
	for text := range strings.Lines(page) {
		line, part := strings.TrimSuffix(text, "\n"), &guidePart{text: text}
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			if saved := savedAs.FindStringSubmatch(prose); saved != nil {
				part.file = saved[1]
			}
			prose, fence, last = "", line, part
		case fence == "":
			if event := guideEvent.FindStringSubmatch(line); event != nil {
				part.event = event[1]
			}
			prose += text
		case line == "```":
			fence = ""
		case fence != "```console":
			last.lines = append(last.lines, line)
		case strings.HasPrefix(line, "$ "):
			part.command, last = line[2:], part
		case strings.HasSuffix(last.command, `\`):
			last.command += "\n" + line
			last.text += text
			continue
		default:
			last.lines = append(last.lines, line)
			continue
		}
		parts = append(parts, part)
	}
	return parts
}

func printGuide(parts []*guidePart) string {
	var page strings.Builder
	for _, part := range parts {
		page.WriteString(part.text)
		if part.command != "" && len(part.lines) > 0 {
			page.WriteString(strings.Join(part.lines, "\n") + "\n")
		}
	}
	return page.String()
}

const elision = "..."

var (
	// progressLine matches what a wait prints, and log lines. How many of these it sees, and in which order, is up to chance.
	progressLine = regexp.MustCompile(`^(\d\d:\d\d:\d\d |Waiting for |Nothing is moving|A server leads again|time=|[EW]\d{4} )`)
	// varying matches what differs from run to run.
	varying = regexp.MustCompile(strings.Join([]string{
		`-[b-z2-9]{6,10}-[b-z2-9]{5}\b`,                              // the end of a pod's name
		`\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?( ?Z| UTC)?`,            // a time
		`\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \d{4}`,                      // a time, from Helm
		`\b(\d+(\.\d+)?(ms|s|m|h))+\b`,                               // an age
		`\b[a-z2-7]{16}\b`,                                           // a state's ID
		`\b[0-9a-f]{8}-([0-9a-f]{4}-){3}[0-9a-f]{12}\b|\bv1\.\d+\S*`, // a UID, or a version of Kubernetes
		`^Imported \d+ keys`,                                         // which depends on how many operations it took
	}, "|"))
)

func sameLine(a, b string) bool {
	words := func(line string) []string { return strings.Fields(varying.ReplaceAllString(line, "*")) }
	return slices.Equal(words(a), words(b))
}

// elide reports whether a command has printed what a page shows, and returns it with the page's elisions.
func elide(shown, printed []string) (elided []string, ok bool) {
	switch {
	case len(shown) > 0 && progressLine.MatchString(shown[0]):
		return elide(shown[1:], printed)
	case len(shown) > 0 && shown[0] == elision:
		for skipped := range len(printed) + 1 {
			if rest, ok := elide(shown[1:], printed[skipped:]); ok {
				return append([]string{elision}, rest...), true
			}
		}
		return nil, false
	case len(printed) == 0:
		return nil, len(shown) == 0
	case progressLine.MatchString(printed[0]):
		elided, ok = elide(shown, printed[1:])
	case len(shown) > 0 && sameLine(shown[0], printed[0]):
		elided, ok = elide(shown[1:], printed[1:])
	}
	return append([]string{printed[0]}, elided...), ok
}

// shortenProgress keeps the first line for each status of a node, and of those the last few.
func shortenProgress(lines []string) []string {
	const most = 12
	seen := map[string]bool{}
	lines = slices.DeleteFunc(lines, func(line string) bool {
		if !progressLine.MatchString(line) {
			return false
		}
		status := regexp.MustCompile(` [^,;]*`).FindString(line)
		repeated := seen[status]
		seen[status] = true
		return repeated
	})
	excess := len(seen) - most
	return slices.DeleteFunc(lines, func(line string) bool {
		if !progressLine.MatchString(line) {
			return false
		}
		excess--
		return excess >= 0
	})
}

func TestAGuideMayDifferFromTheOutputOnlyInWhatVaries(t *testing.T) {
	const printed = "Plan for 1 node\nevict  shop/web-5d8f7c9b6-x2x7k\n10:00:00 n1 queued\n10:00:01 n1 done\n1 of 1 node done in 1.2s."
	for shown, want := range map[string]bool{
		"Plan for 1 node\nevict shop/web-df4dd865b-qnnk7\n09:00:00 n1 done\n1 of 1 node done in 1m3s.": true,
		"...\n1 of 1 node done in 300ms.":  true,
		"Plan for 1 node\n...":             true,
		"Plan for 2 node\n...":             false,
		"Plan for 1 node":                  false,
		"...\n0 of 1 node done in 1.2s.":   false,
		"...\nevict shop/db-0\n...":        false,
		printed + "\nA line that is gone.": false,
	} {
		if _, got := elide(strings.Split(shown, "\n"), strings.Split(printed, "\n")); got != want {
			t.Errorf("%q matches: %t", shown, got)
		}
	}
}
