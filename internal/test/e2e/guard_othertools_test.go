package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
)

func TestNoControlPlaneRebootsWhileKuredHasAnotherOut(t *testing.T) {
	w := newControlPlanes(t)
	patchNode(w, "cp1", `{"metadata":{"annotations":{"weave.works/kured-reboot-in-progress":"2026-01-01T00:00:00Z"}}}`)
	command := rebootsBy(w, "decommission: {max_concurrent: 3, settle: 0s}")
	w.serve()

	w.reboot("cp2")

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(0), cked.ReasonControlPlane, "cp1", "kured")
	equal(w, "cp2 is cordoned", w.looks("cp2").Cordoned, false)
	patchNode(w, "cp1", `{"metadata":{"annotations":{"weave.works/kured-reboot-in-progress":null}}}`)
	command.awaitCalls(w.address("cp2"))
}

func TestAutoscalersAreToldToLeaveARebootingNodeAlone(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1)
	w.addNodes("n2")
	before, command := w.looks("n1"), rebootsBy(w, noSettle)
	w.serve()

	w.reboot("n1")

	command.awaitCalls(w.address("n1"))
	var sentFirst strings.Builder
	for _, request := range w.requests() {
		if is(request, "create", "pods/eviction") {
			break
		}
		if request.Name == "n1" && request.Code == http.StatusOK {
			sentFirst.Write(request.Body)
		}
	}
	during := w.looks("n1")
	for key, got := range map[string]map[string]string{
		"cluster-autoscaler.kubernetes.io/scale-down-disabled": during.Annotations,
		"karpenter.sh/do-not-disrupt":                          during.Annotations,
		"remediation.medik8s.io/exclude-from-remediation":      during.Labels,
	} {
		equal(w, key, got[key], "true")
		w.must(contains(sentFirst.String(), key))
	}
	w.must(contains(fmt.Sprint(during.Conditions), "MaintenanceInProgress=True"))
	w.must(w.Reboot(w.ctx, "n1"))
	awaitItems(w, cked.Reboots)
	equal(w, "n1", w.looks("n1"), before)
}

// keepUndoing plays a controller that applies undo to a Node whenever that changes.
func keepUndoing(w *world, node string, undo func(*corev1.Node)) (stop func()) {
	changes, err := w.Client.CoreV1().Nodes().Watch(w.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + node})
	w.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		for event := range changes.ResultChan() {
			if seen, ok := event.Object.(*corev1.Node); ok {
				undo(seen)
				// A conflict means that another event is on its way.
				if _, err := w.Client.CoreV1().Nodes().Update(w.ctx, seen, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
					w.check(err)
				}
			}
		}
	})
	stop = func() {
		changes.Stop()
		running.Wait()
	}
	w.t.Cleanup(stop)
	return stop
}

// floods is the harm of a write for every time that another controller undoes one.
func floods(w *world, node string) harm {
	return func() error {
		if n := patches(w, node); n > 20 {
			return fmt.Errorf("the server has patched %s %d times", node, n)
		}
		return nil
	}
}

func TestAControllerThatKeepsUndoingAMarkIsNotFought(t *testing.T) {
	for field, undo := range map[string]func(*corev1.Node){
		"cordon": func(n *corev1.Node) { n.Spec.Unschedulable = false },
		"taint": func(n *corev1.Node) {
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "cked/retiring" })
		},
	} {
		t.Run(field, func(t *testing.T) {
			w := newBlockedWorld(t)
			stop := keepUndoing(w, "n1", undo)
			w.setCluster(noSettle)
			w.serve()

			w.add("n1")

			awaitUnless(w, floods(w, "n1"), "the blocker", func() error { return contains(fmt.Sprint(w.entries()[0].Blockers), "mark-conflict", field) })
			stop()
			setMaxUnavailable(w, "web", 2)
			w.awaitDone("n1", cked.Removed)
		})
	}
}

func TestAControllerThatKeepsUndoingADeclaredLabelIsNotFought(t *testing.T) {
	w := newWorld(t, "n1")
	stop := keepUndoing(w, "n1", func(n *corev1.Node) { delete(n.Labels, "disk") })
	w.setCluster("nodes: [{hostname: n1, labels: {disk: ssd}}]")

	w.serve()

	awaitUnless(w, floods(w, "n1"), "the notice", func() error { return contains(w.try("status").stdout, "keeps undoing", "label disk") })
	stop()
	awaitLabel(w, "n1", "disk", "ssd")
}
