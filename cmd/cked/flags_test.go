package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestTheManualListsEveryFlagWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/running.md")
	if err != nil {
		t.Fatal(err)
	}
	defaults := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)` \\|(.*?)\\|").FindAllStringSubmatch(string(manual), -1) {
		defaults[row[1]] = strings.Trim(row[2], " `")
	}
	newRoot().LocalFlags().VisitAll(func(f *pflag.Flag) {
		said, listed := defaults[f.Name]
		delete(defaults, f.Name)
		// A duration prints its zero seconds. An empty default is worked out later, and told in words.
		if actual := strings.Trim(f.DefValue, "[]"); !listed || actual != "" && actual != said && actual != said+"0s" {
			t.Errorf("the manual lacks --%s, or its default %q", f.Name, actual)
		}
	})
	for name := range defaults {
		t.Errorf("the manual lists --%s, which is no flag", name)
	}
}
