package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cked/cked"
)

// listing returns a cluster.yml that lists some nodes.
func listing(names ...string) string {
	return "nodes:\n- hostname: " + strings.Join(names, "\n- hostname: ") + "\n"
}

func TestANodeDroppedFromTheFileIsRetiredAndListingItAgainCancels(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("n4")
	before := w.looks("n1")
	w.serve()
	w.setCluster(listing("n1", "n2", "n3", "n4"))
	shorter := w.file("shorter.yml", listing("n2", "n3", "n4"))
	w.expect(2, "cluster diff "+shorter, "n1  retired", "dropped from the node list", "can never pass")

	w.expect(0, "cluster set "+shorter, "n1  retired", "Stored")

	w.awaitBlocker("n1", cked.ReasonPDB)
	w.setCluster(listing("n1", "n2", "n3", "n4"))
	equal(w, "source", awaitStatus(w, "n1", cked.Cancelled).Source, cked.FromCluster)
	equal(w, "n1", w.looks("n1"), before)

	setMaxUnavailable(w, "web", 1)
	w.setCluster("decommission: {approve_above: 2}\n" + listing("n2", "n3", "n4"))
	w.awaitDone("n1", cked.Removed)

	w.must(w.RestartKubelet(w.ctx, "n1"))
	w.awaitBlocker("n1", cked.ReasonReturned)
	w.setCluster(listing("n1", "n2", "n3", "n4"))
	w.awaitLooks("n1", "rejoins", func(l looks) bool { return fmt.Sprint(l) == fmt.Sprint(before) })
}

func TestANodeThatWasNeverListedFollowsUnlisted(t *testing.T) {
	w := newWorld(t, "n1", "n2", "stranger", "foreign")
	patchNode(w, "foreign", `{"metadata":{"labels":{"team":"other"}}}`)
	settings := func(unlisted string) string {
		return "node_selector: '!team'\ndecommission: {approve_above: 100%, unlisted: " + unlisted + "}\n" + listing("n1", "n2")
	}
	w.setCluster(settings("hold"))
	w.serve()

	w.awaitBlocker("stranger", cked.ReasonNeverListed, "ckecli decommission approve stranger")
	w.never("patch", "nodes")
	w.setCluster(settings("ignore"))
	awaitStatus(w, "stranger", cked.Cancelled)
	w.setCluster(settings("remove"))
	w.awaitDone("stranger", cked.Removed)

	equal(w, "entries", len(w.entries()), 2)
	w.expect(1, "decommission add foreign", "node_selector leaves out foreign")
}

func TestAFileThatLosesMostOfItsNodesRetiresNothingUnapproved(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	w.setCluster(listing("n1", "n2", "n3", "n4") + "decommission: {max_concurrent: 3}")
	w.serve()
	cutShort := w.file("cut.yml", listing("n1"))

	w.expect(1, "cluster set "+cutShort, "drops n2, n3 and n4", "cut short", "--yes")
	w.expect(1, "cluster set "+w.file("none.yml", "nodes: []"), "the list is empty")
	w.expect(1, "cluster set "+w.file("empty.yml", ""), "empty")
	w.expect(0, "cluster set --yes "+cutShort, "n2  held for approval", "approve_above")

	for _, name := range []string{"n2", "n3", "n4"} {
		w.awaitBlocker(name, cked.ReasonMassRemoval, "3 of 4 nodes")
	}
	w.never("patch", "nodes")
	w.ckecli("decommission", "approve", "n2")
	w.awaitDone("n2", cked.Removed)
	awaitStatus(w, "n3", cked.Held)
}

func TestNodesChosenByASelectorAreHeldUnlessConfirmed(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	patchNode(w, "n1", `{"metadata":{"labels":{"rack":"7"}}}`)
	patchNode(w, "n2", `{"metadata":{"labels":{"rack":"7"}}}`)
	w.serve()

	w.expect(0, "decommission add -l rack=7", "Held until `ckecli decommission approve`: n1, n2", "--yes")

	w.awaitBlocker("n1", cked.ReasonMassRemoval)
	w.expect(0, "decommission add -l rack=7 --yes --wait", "Retiring: n1, n2", "2 of 2 nodes done")
	equal(w, "entries", len(w.entries()), 2)
}

func TestAHeldBatchWaitsForApprovalAndTheTimelineSaysWho(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	w.serve()
	w.add("-f", w.file("nodes.txt", "# rack 7\nn1,\n\nN2\n"), "--hold", "--batch", "rack-7", "--reason", "CHG-12")
	w.add("n3", "--hold")
	w.awaitBlocker("n2", cked.ReasonHold, "--hold")
	w.expect(2, "decommission wait --batch rack-7 --timeout 1ms", "Still open: n1 and n2")
	w.never("patch", "nodes")

	w.expect(0, "decommission approve --batch rack-7 --allow budget", "Approved: n1, n2")

	w.expect(0, "decommission wait --batch rack-7", "2 of 2 nodes done")
	awaitStatus(w, "n3", cked.Held)
	var signed []cked.EventKind
	for _, event := range w.awaitDone("n1", cked.Removed).Timeline {
		if strings.Contains(event.By, "@") {
			signed = append(signed, event.Kind)
		}
	}
	equal(w, "what people did", signed, []cked.EventKind{cked.EventRequested, cked.EventHeld, cked.EventApproved, cked.EventWaived})
	w.expect(0, "decommission show n1", "Reason:  CHG-12", "Waived:  budget", "done (removed)")
	if list := w.expect(0, "decommission list --batch rack-7", "n1", "n2"); strings.Contains(list, "n3") {
		t.Errorf("the batch has n3:\n%s", list)
	}
}
