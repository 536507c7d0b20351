package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/cli"
)

// outcome is how a ckecli command ended.
type outcome struct {
	status         int
	stdout, stderr string
}

func (o outcome) err() error {
	if o.status != 0 {
		return fmt.Errorf("exit status %d: %s%s", o.status, o.stdout, o.stderr)
	}
	return nil
}

// try runs ckecli as an administrator. It may be called from any goroutine.
func (w *world) try(args ...string) outcome {
	var stdout, stderr strings.Builder
	args = append([]string{"--config", w.configFile, "--data-dir", w.dataDir, "--kubeconfig", w.Kubeconfig}, args...)
	status := cli.Main(w.ctx, args, strings.NewReader(""), &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

// ckecli runs a command that must succeed, and returns what it printed.
func (w *world) ckecli(args ...string) string {
	w.t.Helper()
	o := w.try(args...)
	if err := o.err(); err != nil {
		w.t.Fatalf("ckecli %s: %v", strings.Join(args, " "), err)
	}
	return o.stdout
}

// add runs `decommission add`.
func (w *world) add(args ...string) {
	w.t.Helper()
	w.ckecli(append([]string{"decommission", "add"}, args...)...)
}

// setCluster stores a cluster.yml.
func (w *world) setCluster(yml string) {
	w.t.Helper()
	w.ckecli("cluster", "set", "--yes", w.file("cluster.yml", yml))
}

// listed is an item of `decommission list -o json`.
type listed struct {
	cked.Entry
	Blockers []cked.Blocker `json:"blockers"`
}

func (w *world) entries() []listed {
	w.t.Helper()
	var entries []listed
	w.must(json.Unmarshal([]byte(w.ckecli("decommission", "list", "-o", "json")), &entries))
	return entries
}

// await waits until a node's newest entry passes a check, and returns it.
func (w *world) await(node, what string, check func(listed) bool) (found listed) {
	w.t.Helper()
	w.eventually(node+" "+what, func() error {
		for _, e := range slices.Backward(w.entries()) {
			if e.Node != node {
				continue
			}
			if found = e; !check(e) {
				return fmt.Errorf("it is %s %s, with blockers %+v", e.Status, e.Result, e.Blockers)
			}
			return nil
		}
		return fmt.Errorf("%s has no entry", node)
	})
	return found
}

func awaitStatus(w *world, node string, status cked.Status) listed {
	w.t.Helper()
	return w.await(node, "is "+string(status), func(e listed) bool { return e.Status == status })
}

func (w *world) awaitDone(node string, result cked.Result) listed {
	w.t.Helper()
	e := awaitStatus(w, node, cked.Done)
	if e.Result != result {
		w.t.Fatalf("%s ended as %s, want %s", node, e.Result, result)
	}
	return e
}

// awaitBlocker waits for a blocker whose object and message hold all the words, and returns it.
func (w *world) awaitBlocker(node string, reason cked.Reason, words ...string) (found cked.Blocker) {
	w.t.Helper()
	w.await(node, fmt.Sprintf("waits on %s %q", reason, words), func(e listed) bool {
		return slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool {
			found = b
			return b.Reason == reason && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(b.Object+" "+b.Message, word) })
		})
	})
	return found
}

// history returns every record, oldest first.
func (w *world) history() []cked.Record {
	w.t.Helper()
	var records []cked.Record
	for stream := json.NewDecoder(strings.NewReader(w.ckecli("history", "-n", "10000"))); stream.More(); {
		var r cked.Record
		w.must(stream.Decode(&r))
		records = append(records, r)
	}
	slices.Reverse(records)
	return records
}
