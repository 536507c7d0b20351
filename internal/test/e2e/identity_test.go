package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestARetiredMachineThatReturnsIsKeptOutUntilForgotten(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	fresh := w.looks("n1")
	w.serve()
	w.expect(0, "decommission add n1 --wait", "1 of 1 node done", "does not stop its machine")

	w.must(w.RestartKubelet(w.ctx, "n1"))

	w.awaitBlocker("n1", cked.ReasonReturned, "ckecli decommission forget n1")
	w.awaitLooks("n1", "is kept out", func(l looks) bool { return l.Cordoned && slices.Contains(l.Taints, "cked/retiring:NoSchedule") })
	w.ckecli("decommission", "forget", "n1")
	w.awaitLooks("n1", "rejoins", func(l looks) bool { return fmt.Sprint(l) == fmt.Sprint(fresh) })
	equal(w, "deletes", len(w.sent("delete", "nodes")), 1)
	equal(w, "entries", len(w.entries()), 1)
}

func TestAnotherMachineOfTheSameNameIsLeftAlone(t *testing.T) {
	for name, replace := range map[string]func(*world) error{
		"new UID":  func(w *world) error { return w.Replace(w.ctx, testcluster.Machine{Name: "n1"}) },
		"same UID": func(w *world) error { return w.ReplaceInPlace(w.ctx, testcluster.Machine{Name: "n1"}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newBlockedWorld(t)
			fresh := w.looks("n1")
			stop := w.serve()
			w.add("n1")
			w.awaitBlocker("n1", cked.ReasonPDB)
			stop()

			w.must(replace(w))
			w.serve()

			w.awaitDone("n1", cked.Replaced)
			w.awaitLooks("n1", "is as a new Node", func(l looks) bool { return fmt.Sprint(l) == fmt.Sprint(fresh) })
			w.never("delete", "nodes")
			w.never("create", "pods/eviction")
		})
	}
}

func TestAMachineThatTakesTheNameJustBeforeTheDeleteIsNotDeleted(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	beforeLastLook(w, "n1", func() error { return w.Replace(w.ctx, testcluster.Machine{Name: "n1"}) })
	w.serve()

	w.add("n1")

	w.awaitDone("n1", cked.Replaced)
	equal(w, "the newcomer is cordoned", w.looks("n1").Cordoned, false)
}

func TestTheSameMachineRegisteringAgainStartsOver(t *testing.T) {
	w := newBlockedWorld(t)
	stop := w.serve()
	w.add("n1")
	first := awaitStatus(w, "n1", cked.Draining)
	stop()
	w.must(deleteNode(w, "n1"))
	w.must(w.RestartKubelet(w.ctx, "n1"))
	setMaxUnavailable(w, "web", 1)

	w.serve()

	awaitEvent(w, "n1", cked.EventRestarted)
	if e := w.awaitDone("n1", cked.Removed); e.Index != first.Index || e.Machine.UID == first.Machine.UID {
		t.Errorf("entry %d with UID %s became entry %d with UID %s", first.Index, first.Machine.UID, e.Index, e.Machine.UID)
	}
}

func deleteNode(w *world, name string) error {
	return w.Client.CoreV1().Nodes().Delete(w.ctx, name, metav1.DeleteOptions{})
}

func TestANodeDeletedBeforeAnyStepIsAlreadyGone(t *testing.T) {
	// An empty node that waits its turn takes four writes, a read and the delete. nK goes just before the K-th.
	doomed := []string{"n1", "n2", "n3", "n4", "n5", "n6"}
	w := newWorld(t, append(doomed, "last", "stays")...)
	var mu sync.Mutex
	requests := map[string]int{}
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/v1/nodes/"), "/")
		mu.Lock()
		defer mu.Unlock()
		if requests[name]++; name == fmt.Sprint("n", requests[name]) {
			w.check(deleteNode(w, name))
		}
		return false
	})
	w.serve()
	w.setCluster("decommission: {settle: 0s}")

	w.add(append(doomed, "last", "--wait")...)

	for _, name := range doomed {
		w.awaitDone(name, cked.AlreadyGone)
	}
	w.awaitDone("last", cked.Removed)
}

func TestAFinalizerIsNamedAndNeverStripped(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	for _, name := range []string{"n1", "n2"} {
		patchNode(w, name, `{"metadata":{"finalizers":["example.com/keep"]}}`)
	}
	w.must(deleteNode(w, "n2"))
	w.setCluster("decommission: {max_concurrent: 2}")
	stop := w.serve()

	w.add("n1", "n2")

	w.awaitBlocker("n1", cked.ReasonFinalizer, "example.com/keep")
	w.awaitBlocker("n2", cked.ReasonFinalizer, "example.com/keep")
	stop()
	w.serve()
	w.expect(1, "decommission cancel n1", "cannot cancel n1: it is removing")
	for _, name := range []string{"n1", "n2"} {
		equal(w, "finalizers", w.node(name).Finalizers, []string{"example.com/keep"})
		patchNode(w, name, `{"metadata":{"finalizers":null}}`)
		w.awaitDone(name, cked.Removed)
	}
	// n2 was being deleted already.
	if deletes := w.sent("delete", "nodes"); len(deletes) != 1 || deletes[0].Name != "n1" || contains(string(deletes[0].Body), `"uid"`, `"resourceVersion"`) != nil {
		t.Errorf("the deletes are %v; want one of n1, with preconditions", deletes)
	}
}
