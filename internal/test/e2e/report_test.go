package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cked/cked"
)

func TestAReportHasWhatAChangeTicketNeeds(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 1, "0")
	pod := podOn(w, "web", "n1")
	w.addNodes("n2", "n3")
	procedure, skipIf := nodeScript(w, ""), nodeScript(w, `[ "$CKED_NODE_NAME" = n3 ]`)
	w.setCluster(fmt.Sprintf("procedures: {kernel: {command: [%s], skip_if: [%s]}}\n%s", procedure, skipIf, noSettle))
	w.serve()
	w.ckecli("rollout", "start", "k", "n1", "n3", "--procedure", "kernel", "--param", "version=6.12", "--soak", "0s", "--allow", "bare-pod",
		"--reason", "CHG-7\n# `x` <b>@all</b>")
	w.eventually("the report shows the wait", func() error {
		return contains(w.ckecli("report", "--rollout", "k"), "Not finished", "`pdb` held up 1 node")
	})
	setMaxUnavailable(w, "web", 1)
	w.ckecli("rollout", "wait", "k", "--timeout", "90s")

	text := w.expect(0, "report --rollout k -o markdown", "# Rollout `k`: done", "- Parameter: `version=6.12`", "- Reason: `` CHG-7 # `x` <b>@all</b> ``",
		"- Requested by: `", "- Finished: ", "| `n1` | 1 | maintained |", "| `n3` | 2 | unchanged | - | - | 0 |",
		"- From `n1`: `"+w.Namespace+"/"+pod+"`", "`pdb` held up 1 node", "- `bare-pod` on `n1`")

	t.Log(text)
	equal(w, "titles", strings.Count("\n"+text, "\n# "), 1)
	var structured struct {
		Nodes []struct {
			PodsMoved int `json:"pods_moved"`
		}
	}
	w.must(json.Unmarshal([]byte(w.ckecli("report", "--since", "1h", "-o", "json")), &structured))
	equal(w, "pods moved by node", fmt.Sprint(structured.Nodes), "[{1} {0}]")
	w.add("n3", "--batch", "rack-7", "--by", "carol")
	w.awaitDone("n3", cked.Removed)
	w.expect(0, "report --batch rack-7", "# Batch `rack-7`", "- Requested by: `carol@", "Nodes: 1 removed", "Nothing was waived.")
	w.expect(1, "report", "in one way")
	w.expect(1, "report --batch rack-8", "did you mean rack-7?")
	w.expect(1, "report --since 01/02/2030", "a time with its zone")

	history := w.expect(0, "history --node n1 --since 1h", `"n1"`)
	equal(w, "the history of n1 has n3's removal", strings.Contains(history, "remove-node"), false)
	equal(w, "records of n1 with -n 1", strings.Count(w.ckecli("history", "--node", "n1", "-n", "1"), `"operation"`), 1)
	equal(w, "the history until an hour ago", w.ckecli("history", "--until", "1h"), "")
}
