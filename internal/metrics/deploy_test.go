package metrics

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cked/cked/internal/test/testcluster/testprometheus"
)

const (
	rulesFile     = "../../deploy/monitoring/alerts.yml"
	ruleTestsFile = "testdata/alerts_test.yml"
	grafanaFile   = "../../deploy/monitoring/grafana.json"
	manualFile    = "../../docs/monitoring.md"
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertRules(t *testing.T) {
	testprometheus.Promtool(t, "check", "rules", rulesFile)
	testprometheus.Promtool(t, "test", "rules", ruleTestsFile)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, rulesFile), -1) {
		for _, file := range []string{ruleTestsFile, manualFile} {
			if !strings.Contains(read(t, file), alert[1]) {
				t.Errorf("%s lacks %s", file, alert[1])
			}
		}
	}
}

func TestGrafanaQueriesRun(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(read(t, grafanaFile)), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%s has no panels: %v", grafanaFile, err)
	}
	p := testprometheus.New(t, testprometheus.Options{})
	variables := strings.NewReplacer("$job", "cked", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if _, err := p.Query(variables.Replace(target.Expr)); err != nil {
				t.Errorf("%s: %v", panel.Title, err)
			}
		}
	}
}

func TestWhatIsUsedExists(t *testing.T) {
	samples := scraped(busy())
	selector, matcher := regexp.MustCompile(`(cked_\w+)(?:\{([^}]*)\})?`), regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)\\?"`)
	for _, file := range []string{rulesFile, grafanaFile, manualFile} {
		for _, use := range selector.FindAllStringSubmatch(read(t, file), -1) {
			line := regexp.MustCompile(`(?m)^` + use[1] + `(_sum)?[{ ].*`).FindString(samples)
			if line == "" {
				t.Errorf("%s uses %s, which is no metric", file, use[1])
			}
			for _, label := range matcher.FindAllStringSubmatch(use[2], -1) {
				if label[1] != "job" && !strings.Contains(line, label[1]+`="`) {
					t.Errorf("%s uses %s, which has no label %s", file, use[1], label[1])
				}
			}
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (cked_\w+)`).FindAllStringSubmatch(samples, -1) {
		if !strings.Contains(read(t, manualFile), "`"+family[1]+"`") {
			t.Errorf("%s lacks %s", manualFile, family[1])
		}
	}
}
