package version_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The linker says nothing about a -X that names no variable, so a moved package would go unnoticed.
func TestReleaseBuildsSetTheVersion(t *testing.T) {
	const want = "v9.8.7"
	module := goCommand(t, "list", "-m")
	for _, path := range []string{"../../scripts/release.bash", "../../deploy/Dockerfile"} {
		recipe, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		match := regexp.MustCompile(`-X (.+?)=\$(?i:version)"`).FindSubmatch(recipe)
		if match == nil {
			t.Fatalf("%s passes the version in no -X flag", path)
		}
		variable := strings.ReplaceAll(string(match[1]), "$(go list -m)", module)
		if got := goCommand(t, "run", "-ldflags", "-X "+variable+"="+want, "./testdata/print"); got != want {
			t.Errorf("%s sets %s, and the version is then %q, not %q", path, variable, got, want)
		}
	}
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}
