// Package testprometheus runs a real Prometheus on loopback, and promtool.
package testprometheus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
	"github.com/cked/cked/internal/test/testcluster/loopback"
)

const configTemplate = `
global: {scrape_interval: 1s, evaluation_interval: 200ms, external_labels: %s}
rule_files: [rules.yml]
`

const scrapeTemplate = `
scrape_configs:
  - {job_name: cked, static_configs: [{targets: %s}]}
`

// Options say what a Prometheus does.
type Options struct {
	// Rules is the content of a rule file.
	Rules string
	// Targets are the host:port pairs to scrape, as the job "cked".
	Targets []string
	// ExternalLabels are those of the global configuration.
	ExternalLabels map[string]string
}

// Prometheus is one server. Its methods end the test on failure.
type Prometheus struct {
	// URL stays the same across restarts.
	URL string

	t       testing.TB
	dir     string
	port    *loopback.Port
	options Options
	kill    func()
}

// New starts a Prometheus that runs until the test ends.
func New(t testing.TB, o Options) *Prometheus {
	t.Helper()
	port, err := loopback.Reserve("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	p := &Prometheus{URL: "http://" + port.String(), t: t, dir: t.TempDir(), port: port, options: o, kill: func() {}}
	t.Cleanup(p.Stop)
	p.Restart(o.Rules)
	return p
}

// Stop kills the server, if it runs.
func (p *Prometheus) Stop() { p.kill() }

// Restart stops the server if it runs, and starts it with these rules and no data. It returns
// once the server is ready, which may be before any rule has been evaluated.
func (p *Prometheus) Restart(rules string) {
	p.t.Helper()
	p.Stop()
	p.must(os.RemoveAll(filepath.Join(p.dir, "data")))
	p.RestartWithData(rules)
}

// RestartWithData is like Restart, but keeps the samples, as a persistent volume does.
func (p *Prometheus) RestartWithData(rules string) {
	p.t.Helper()
	p.Stop()
	config, data := filepath.Join(p.dir, "prometheus.yml"), filepath.Join(p.dir, "data")
	p.must(os.WriteFile(config, p.config(), 0o600))
	p.must(os.WriteFile(filepath.Join(p.dir, "rules.yml"), []byte(rules), 0o600))

	ended := make(chan error, 1)
	args := []string{"--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", p.port.String()}
	process, err := child.Start(child.Command(program(p.t, "prometheus"), args...), filepath.Join(p.dir, "log"), func(err error) { ended <- err })
	p.must(err)
	p.kill = process.Kill
	testcluster.Eventually(p.t, "Prometheus is ready", func() error {
		if len(ended) > 0 {
			p.t.Fatal(<-ended)
		}
		_, err := p.Query("vector(1)")
		return err
	})
}

func (p *Prometheus) config() []byte {
	p.t.Helper()
	labels, err := json.Marshal(p.options.ExternalLabels)
	p.must(err)
	config := fmt.Appendf(nil, configTemplate, labels)
	if len(p.options.Targets) == 0 {
		return config
	}
	targets, err := json.Marshal(p.options.Targets)
	p.must(err)
	return fmt.Appendf(config, scrapeTemplate, targets)
}

// Query evaluates an expression that gives an instant vector.
func (p *Prometheus) Query(expression string) (model.Vector, error) {
	resp, err := http.PostForm(p.URL+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil || resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: Prometheus answered %s %s", expression, resp.Status, reply.Error)
	}
	return reply.Data.Result, nil
}

// Await waits until an expression has a result, such as `ALERTS{alertstate="firing"}`, and returns it.
func (p *Prometheus) Await(expression string) (result model.Vector) {
	p.t.Helper()
	testcluster.Eventually(p.t, expression, func() (err error) {
		if result, err = p.Query(expression); err == nil && len(result) == 0 {
			return fmt.Errorf("%s has no result", expression)
		}
		return err
	})
	return result
}

func (p *Prometheus) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Promtool runs promtool, and ends the test if it fails.
func Promtool(t testing.TB, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), program(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %q: %v\n%s", args, err, out)
	}
}

func program(t testing.TB, name string) string {
	t.Helper()
	dir, err := child.Dir(t.Context(), "prometheus-programs")
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}
