package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestNamedNodesAreDrainedWithinTheirBudgetAndDeleted(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	w.protectedApp("web", 8, "1")
	pods, err := w.Pods(w.ctx, "web")
	w.must(err)
	toMove := 0
	for _, pod := range pods {
		if pod.Spec.NodeName == "n1" || pod.Spec.NodeName == "n2" {
			toMove++
		}
	}
	watcher, err := w.WatchReady(w.ctx)
	w.must(err)
	w.serve()

	w.add("n1", "n2", "--wait")

	report, err := watcher.Report(w.ctx)
	w.must(err)
	if report.Fewest["web"] != 7 || report.Created["web"] != toMove {
		t.Errorf("%d pods were Ready at the fewest and %d were made; want 7, and %d", report.Fewest["web"], report.Created["web"], toMove)
	}
	if deletes := w.sent("delete", "pods"); len(deletes) > 0 {
		t.Errorf("pods were deleted, not evicted: %v", deletes)
	}
	requests := w.requests()
	for _, name := range []string{"n1", "n2"} {
		if w.awaitDone(name, cked.Removed); w.node(name) != nil {
			t.Errorf("%s is still there", name)
		}
		cordon := slices.IndexFunc(requests, func(e testcluster.AuditEvent) bool {
			return is(e, "patch", "nodes") && e.Name == name && e.Code == 200 && strings.Contains(string(e.Body), `"unschedulable":true`)
		})
		deletion := slices.IndexFunc(requests, func(e testcluster.AuditEvent) bool { return is(e, "delete", "nodes") && e.Name == name })
		if cordon < 0 || deletion < cordon {
			t.Errorf("%s: the cordon is request %d and the delete request %d", name, cordon, deletion)
		}
		var operations []string
		for _, r := range w.history() {
			if r.Status == cked.RecordCompleted && slices.Contains(r.Targets, name) {
				operations = append(operations, r.Operation)
			}
		}
		if want := []string{"mark-node", "cordon-node", "taint-node", "drain-node", "remove-node"}; !slices.Equal(slices.Compact(operations), want) {
			t.Errorf("%s went through %v, want %v", name, operations, want)
		}
	}
}
