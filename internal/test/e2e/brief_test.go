package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// awaitEvents waits for Events with these reasons about a node.
func awaitEvents(w *world, node string, reasons ...string) {
	w.t.Helper()
	w.eventually("the Events of "+node, func() error {
		events, err := w.Client.CoreV1().Events("default").List(w.ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + node})
		return errors.Join(err, contains(fmt.Sprint(events), reasons...))
	})
}

func TestAnEmptyNodeTakesAtMostSixRequests(t *testing.T) {
	nodes := []string{"n1", "n2", "n3", "n4", "n5", "n6"}
	w := newWorld(t, append(nodes, "stays")...)
	w.setCluster("decommission: {max_concurrent: 100%}")
	w.serve()

	w.add(append(nodes, "--wait")...)

	for _, node := range nodes {
		awaitEvents(w, node, "DecommissionDone")
	}
	requests := w.requests()
	first := slices.IndexFunc(requests, func(e testcluster.AuditEvent) bool { return is(e, "patch", "nodes") || is(e, "patch", "nodes/status") })
	// The claim is renewed by the clock, and not for a node.
	requests = slices.DeleteFunc(requests[first:], func(e testcluster.AuditEvent) bool { return e.Resource == "leases" || e.Verb == "watch" })
	if len(requests) > 6*len(nodes) {
		t.Errorf("%d nodes took %d requests: %v", len(nodes), len(requests), requests)
	}
	var operations []string
	for _, r := range w.history() {
		if r.Status == cked.RecordCompleted && slices.Contains(r.Targets, "n1") {
			operations = append(operations, r.Operation)
		}
	}
	equal(w, "the operations", slices.Compact(operations), []string{"mark-node", "cordon-node", "taint-node", "remove-node"})
}

func TestAnEmptyNodeThatHasToWaitGetsItsConditionsAndEvents(t *testing.T) {
	w := newWorld(t, "n1", "n2", "stays")
	w.setCluster("decommission: {max_concurrent: 1, settle: 0s}")
	intercept(w, func(response http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			http.Error(response, "not today", http.StatusForbidden)
		}
		return r.Method == http.MethodDelete
	})
	w.serve()

	w.add("n1", "n2")

	w.eventually("the conditions", func() error {
		return errors.Join(contains(fmt.Sprint(w.looks("n1")), "MaintenancePlanned=True", "Drained=True"),
			contains(fmt.Sprint(w.looks("n2")), "MaintenancePlanned=True", "cked/retiring:PreferNoSchedule"))
	})
	awaitEvents(w, "n1", "DecommissionQueued", "DecommissionDraining")
	awaitEvents(w, "n2", "DecommissionQueued")
}

func TestAnEmptyNodeThatCannotBeMarkedHoldsNoSlot(t *testing.T) {
	w := newWorld(t, "n1", "n2", "stays")
	w.setCluster("decommission: {max_concurrent: 1, settle: 0s}")
	intercept(w, func(response http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/nodes/n1")
		if refused {
			http.Error(response, "not this one", http.StatusForbidden)
		}
		return refused
	})
	w.serve()

	w.add("n1", "n2")

	w.awaitDone("n2", cked.Removed)
	w.awaitBlocker("n1", cked.ReasonAPIError)
}
