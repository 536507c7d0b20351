package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cked/cked"
)

// capped prepares a built program that dies if it asks for more than so many MiB of memory.
func capped(w *world, mebibytes int, program string, args ...string) *exec.Cmd {
	cmd := w.command(program, append([]string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig}, args...)...)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$0" "$@"`, mebibytes<<10)}, cmd.Args...)
	// The stack of each thread counts too.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=2")
	return cmd
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

var endlessSpaces = endless(strings.Repeat(" ", 32<<10))

func TestEachFileIsRefusedAtItsLimitUnderACapOnMemory(t *testing.T) {
	w := newWorld(t, "n1")
	huge := w.file("huge", "")
	w.must(os.Truncate(huge, 3<<30))
	var strangers strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&strangers, "other-%d\n", i)
	}
	fill := func(start, item, end string, size int) string {
		return w.file("filled", start+strings.Repeat(item, size/len(item))+end)
	}
	const nearly = 31 << 20
	for _, c := range []struct{ command, want string }{
		{"state import " + huge, "limit of 512 MiB"},
		{"state import -", "limit of 512 MiB"},
		{"state import " + fill(`{"values":[`, "0,", "0]}", nearly), "limit of 200,000 items"},
		{"status --config " + huge, "limit of 1 MiB"},
		{"status --config /dev/zero", "limit of 1 MiB"},
		{"status --config " + fill("", "prefix: a\n", "", 1<<19), "limit of 1,000 values"},
		{"status --config " + w.file("c.yml", "endpoints: [127.0.0.1:1]\ntls-ca-file: "+huge), "limit of 4 MiB"},
		{"plan n1 --kubeconfig " + huge, "limit of 32 MiB"},
		{"cluster set " + huge, "limit of 32 MiB"},
		{"cluster diff -", "limit of 32 MiB"},
		{"cluster set " + fill("", "- a\n", "", nearly), "limit of 200,000 items"},
		{"cluster set " + fill("nodes: [", "a,", "a]", nearly), "limit of 2,000,000 values"},
		{"cluster set " + fill("nodes: [{hostname: a, taints: ", "a;", "}]", 1<<20), "limit of 1,000 taints"},
		{"cluster set " + fill("nodes:\n", "- {a: 1, b: 1, c: 1}\n", "", 1<<20), "more problems"},
		{"cluster import --clusterfile " + huge, "limit of 32 MiB"},
		{"plan n1 --cluster-file " + huge, "limit of 32 MiB"},
		{"sabakan set-template " + huge, "limit of 32 MiB"},
		{"sabakan set-variables " + huge, "limit of 1 MiB"},
		{"plan -f " + huge, "limit of 256 MiB"},
		{"plan -f -", "limit of 256 MiB"},
		{"plan -f " + fill("", "* ", "", nearly), "kubectl get nodes"},
		{"plan -f " + fill(`{"kind":"List","items":[`, "{},", "{}]}", nearly), "limit of 200,000 items"},
		{"plan -f " + w.file("strangers", strangers.String()), "none of the 5000 names"},
		{"plan -f " + w.file("strangers", "n1\n"+strangers.String()), "and 4980 more problems"},
	} {
		cmd := capped(w, 900, "ckecli", strings.Fields(c.command)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = endlessSpaces, nil, nil
		out, _ := cmd.CombinedOutput()
		if text := string(out); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(text, c.want) || strings.Count(text, "\n") > 201 {
			t.Errorf("ckecli %s: %s after %d lines, want status 1 and %q:\n%.200s", c.command, cmd.ProcessState, strings.Count(text, "\n"), c.want, text)
		}
	}
}

func TestTheServerOutlastsEndlessRepliesUnderACapOnMemory(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	flood := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(rw, endlessSpaces) }))
	t.Cleanup(flood.Close)
	// Each of these objects takes a hundred times its size once it is decoded.
	dense := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, `{"data":{"searchMachines":[`+strings.Repeat("{},", 10<<20)+`{}]}}`)
	}))
	t.Cleanup(dense.Close)
	w.setCluster(fmt.Sprintf(`
provider: {command: [cat, /dev/zero]}
notify: [{url_file: /dev/zero}, {url: %[1]q}]
decommission:
  alerts: {url: %[1]q}
  hooks: {pre_drain: {command: [head, -c, "1000000000", /dev/zero]}}`, flood.URL))
	w.ckecli("sabakan", "set-url", dense.URL)
	w.ckecli("constraints", "set", "maximum-repair-queue-entries", "1")
	cmd, log := capped(w, 900, "cked", "--http=", "--dashboard="), &transcript{}
	cmd.Stderr = log
	w.start(cmd)
	awaitLeader(w)

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonAlert, "limit of 32 MiB")
	w.eventually("the inventories fail", func() error {
		return contains(w.ckecli("status"), "its reply is larger than the limit of 32 MiB", "limit of 200,000 items")
	})
	w.ckecli("decommission", "approve", "n1", "--allow", string(cked.ReasonAlert))
	w.awaitDone("n1", cked.Removed)
	w.awaitOutput(log, "url_file", "limit of 4 MiB")
}

func TestOutputThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	w.must(err)
	defer full.Close()
	for _, command := range []string{"plan n1", "constraints show -o table", "constraints show -o yaml", "--help", "cluster diff " + w.file("c.yml", "name: a")} {
		cmd, said := capped(w, 900, "ckecli", strings.Fields(command)...), &strings.Builder{}
		cmd.Stdout, cmd.Stderr = full, said
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 || strings.Count(said.String(), "no space left") != 1 {
			t.Errorf("ckecli %s: %v: %s", command, err, said)
		}
	}
}
