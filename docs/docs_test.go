// Package docs_test keeps the manual true.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/cli"
	"github.com/cked/cked/internal/clusterfile"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// find returns the first group of each match.
func find(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// pages returns the text of each page, by its path.
func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("*.md")
	guides, _ := filepath.Glob("guides/*.md")
	texts := map[string]string{}
	for _, path := range slices.Concat(paths, guides, []string{"../README.md", "../CONTRIBUTING.md", "../CHANGELOG.md"}) {
		texts[path] = read(t, path)
	}
	return texts
}

// anchorOf returns the anchor that GitHub gives a heading.
func anchorOf(heading string) string {
	return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, link := range find(`\]\(([^):]+)\)`, text) {
			path, anchor, _ := strings.Cut(link, "#")
			if path = filepath.Join(filepath.Dir(page), path); strings.HasPrefix(link, "#") {
				path = page
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(find(`(?m)^#+ (.*)`, read(t, path)), func(heading string) bool {
				return anchorOf(heading) == anchor
			}) {
				t.Errorf("%s: %s has no heading for #%s", page, path, anchor)
			}
		}
	}
}

func TestEverySourcePathInTheArchitectureExists(t *testing.T) {
	paths := find("`([\\w.-]+(?:/[\\w.-]+)+|\\w+\\.go)`", read(t, "architecture.md"))
	if !slices.Contains(paths, "server/strategy/workflow.go") {
		t.Errorf("the page's paths were not recognized; those found are %v", paths)
	}
	for _, path := range paths {
		if _, err := os.Stat(filepath.Join("..", path)); err != nil {
			t.Error(err)
		}
	}
}

// help returns the help of the command that a line runs, and that command's name.
func help(t *testing.T, words ...string) (text, command string) {
	var out strings.Builder
	if cli.Main(t.Context(), append(slices.Clone(words), "--help"), nil, &out, &out) != 0 {
		t.Errorf("ckecli %s: %s", strings.Join(words, " "), out.String())
		return "", ""
	}
	return out.String(), find(`Usage:\n  ckecli((?: [a-z-]+\b)*)`, out.String())[0]
}

func subcommands(help string) []string {
	_, list, _ := strings.Cut(help, "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	return slices.DeleteFunc(find(`(?m)^  (\S+)`, list), func(name string) bool { return name == "help" || name == "completion" })
}

func TestEveryCommandIsInTheManualAndEveryLineOfItParses(t *testing.T) {
	mentioned := map[string]bool{}
	for page, text := range pages(t) {
		for _, line := range find("(?m)(?:^|^\\$ |`)ckecli ([^`#|<>\\\\\n]+)", text) {
			words := strings.Fields(line)
			text, command := help(t, words...)
			if mentioned[command] = true; subcommands(text) != nil && len(words) > len(strings.Fields(command)) && words[0] != "completion" {
				t.Errorf("%s: there is no command `ckecli %s`", page, line)
			}
		}
	}
	var walk func(words ...string)
	walk = func(words ...string) {
		text, command := help(t, words...)
		if !strings.Contains(text, "Examples:") {
			t.Errorf("`ckecli%s` has no example", command)
		}
		if subcommands(text) == nil && !mentioned[command] {
			t.Errorf("no page has `ckecli%s`", command)
		}
		for _, name := range subcommands(text) {
			walk(append(words, name)...)
		}
	}
	walk()
}

func TestEveryClusterFileInTheManualLoads(t *testing.T) {
	loaded := map[string]int{}
	for page, text := range pages(t) {
		for _, yml := range find("(?s)```yaml\n((?:name|nodes|decommission|procedures|provider|reboot|repair):.*?)```", text) {
			if _, err := clusterfile.Parse(page, []byte(yml)); err != nil {
				t.Error(err)
			}
			loaded[page]++
		}
	}
	if loaded["cluster-yml.md"] == 0 {
		t.Errorf("no example of cluster-yml.md was recognized as a cluster file; those found are %v", loaded)
	}
}

func TestEveryBlockerIsExplained(t *testing.T) {
	page, reasons := read(t, "blockers.md"), find(`Reason = "(.*)"`, read(t, "../blocker.go"))
	if got := find("(?m)^\\| `([a-z-]+)` \\|", page); !slices.Equal(got, reasons) {
		t.Errorf("the page has %v, want %v", got, reasons)
	}
	for _, reason := range reasons {
		if ticked := strings.Contains(page, "| `"+reason+"` | ✓"); ticked != cked.Reason(reason).Waivable() {
			t.Errorf("%s is ticked as waivable: %t", reason, ticked)
		}
	}
}

func TestEveryTestThatIsCitedExists(t *testing.T) {
	var tests []string
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			tests = append(tests, find(`(?m)^func (Test\w+)`, read(t, path))...)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for page, text := range pages(t) {
		for _, name := range find("`(Test[A-Z]\\w+)", text) {
			if !slices.Contains(tests, name) {
				t.Errorf("%s: there is no %s", page, name)
			}
		}
	}
}

func TestEveryGuideIsInTheIndexAndIsFollowedByATest(t *testing.T) {
	guides, _ := filepath.Glob("guides/*.md")
	index, tests := read(t, "guides/README.md"), read(t, "../internal/test/e2e/guides_test.go")
	for _, path := range guides {
		name := filepath.Base(path)
		if name == "README.md" {
			continue
		}
		if !strings.Contains(index, "]("+name+")") {
			t.Errorf("guides/README.md does not list %s", name)
		}
		if !strings.Contains(tests, `follow("`+name+`"`) {
			t.Errorf("no test follows %s", path)
		}
		for _, block := range find("(?s)```yaml\n(.*?)```", read(t, path)) {
			if _, err := yaml.YAMLToJSONStrict([]byte(block)); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
