package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryKeyAndItsExampleParses(t *testing.T) {
	manual, err := os.ReadFile("../../docs/running.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z].*?)` \\|").FindAllSubmatch(manual, -1) {
		listed = append(listed, strings.Split(string(row[1]), "`, `")...)
	}
	if keys := append(etcdKeys(), clusterEtcdKey); !slices.Equal(listed, keys) {
		t.Errorf("the manual lists %v, and there are %v", listed, keys)
	}
	if _, err := parse("running.md", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1]); err != nil {
		t.Error(err)
	}
}
