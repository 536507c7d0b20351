package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// earlierMarks are all that cked would put on a Node itself, put there by an administrator.
const earlierMarks = `{"metadata":{"labels":{"node.kubernetes.io/exclude-from-external-load-balancers":"mine"}},
	"spec":{"unschedulable":true,"taints":[{"key":"mine","effect":"NoSchedule"}]}}`

func TestCancelUndoesWhatCkedDidAndNothingElse(t *testing.T) {
	for name, patch := range map[string]string{"plain": "{}", "cordoned earlier": earlierMarks} {
		t.Run(name, func(t *testing.T) {
			w := newBlockedWorld(t)
			patchNode(w, "n1", patch)
			before := w.looks("n1")
			stop := w.serve()
			w.add("n1")
			w.awaitBlocker("n1", cked.ReasonPDB)
			w.must(contains(fmt.Sprint(w.looks("n1")), "MaintenancePlanned=True", "DrainInProgress=True", "cked/retiring:NoSchedule", "cked/decommission:0"))
			stop()
			w.serve()

			w.ckecli("decommission", "cancel", "n1")

			awaitStatus(w, "n1", cked.Cancelled)
			equal(w, "n1", w.looks("n1"), before)
			w.expect(2, "decommission wait n1", "0 of 1 node done")
			w.eventually("the Events", func() error {
				events, err := w.Client.CoreV1().Events("default").List(w.ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(w.node("n1").UID)})
				return errors.Join(err, contains(fmt.Sprint(events), "DecommissionDraining", "DecommissionCancelled"))
			})
		})
	}
}

func TestACancelBetweenTheServersReadAndItsWriteWins(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before := w.looks("n1")
	beforeLastLook(w, "n1", func() error { return w.try("decommission", "cancel", "n1").err() })
	w.serve()

	w.add("n1")

	awaitStatus(w, "n1", cked.Cancelled)
	equal(w, "n1", w.looks("n1"), before)
	w.never("delete", "nodes")
}

func TestARefusedDeleteCanStillBeCancelled(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	refuse := func(r *admissionv1.AdmissionRequest) error {
		if r.UserInfo.Username == testcluster.CkedUser {
			return errors.New("nodes are frozen")
		}
		return nil
	}
	w.must(w.Webhook(w.ctx, refuse, testcluster.Rule(registrationv1.Delete, "nodes")))
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonAPIError, "nodes are frozen")
	w.eventually("a cancel between two attempts", func() error { return w.try("decommission", "cancel", "n1").err() })
	awaitStatus(w, "n1", cked.Cancelled)
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}

func TestADrainingNodeIsCordonedAgain(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)

	patchNode(w, "n1", `{"spec":{"unschedulable":false,"taints":[]}}`)

	w.awaitLooks("n1", "is cordoned and tainted", func(l looks) bool { return l.Cordoned && slices.Contains(l.Taints, "cked/retiring:NoSchedule") })
}

func TestDisablePausesADrainUnderWay(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)

	w.ckecli("decommission", "disable")

	w.expect(0, "decommission is-enabled", "false")
	w.awaitBlocker("n1", cked.ReasonPaused, "ckecli decommission enable")
	setMaxUnavailable(w, "web", 1)
	w.add("n2")
	w.awaitBlocker("n2", cked.ReasonPaused)
	w.never("create", "pods/eviction")
	w.ckecli("decommission", "enable")
	w.expect(0, "decommission wait n1 n2", "2 of 2 nodes done")
}

func TestAStalledDrainGivesItsSlotAwayAndKeepsAnEarlierCordon(t *testing.T) {
	w := newBlockedWorld(t)
	patchNode(w, "n1", earlierMarks)
	w.setCluster("decommission: {max_concurrent: 1, drain: {timeout: 2s}}")
	w.serve()

	w.add("n1", "n2")

	awaitEvent(w, "n1", cked.EventRequeued)
	w.awaitDone("n2", cked.Removed)
	for _, request := range w.sent("patch", "nodes") {
		if contains(string(request.Body), `"unschedulable":false`) == nil && request.Name == "n1" {
			t.Errorf("the administrator's cordon was lifted by %s", request.Body)
		}
	}
	setMaxUnavailable(w, "web", 1)
	w.awaitDone("n1", cked.Removed)
}

func TestTheSlotOfANodeThatVanishesGoesToTheNext(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()
	w.add("n1", "n2")
	w.awaitBlocker("n2", cked.ReasonBudget)

	w.must(deleteNode(w, "n1"))

	w.awaitDone("n1", cked.AlreadyGone)
	w.awaitDone("n2", cked.Removed)
}
