package e2e

import (
	"fmt"
	"syscall"
	"testing"
)

// uninstallers each stop what they must of an installation, and return where to uninstall it from.
var uninstallers = map[string]func(laptop, *process) laptop{
	"beside its server": func(l laptop, _ *process) laptop { return l },
	"with the state alone": func(l laptop, server *process) laptop {
		server.end(syscall.SIGKILL)
		return l
	},
	"without the state": func(l laptop, _ *process) laptop { return l.w.newLaptop() },
}

func TestUninstallInMidDrainAndMidSurgeLeavesNodesAndPodsAsTheyWere(t *testing.T) {
	t.Parallel()
	for name, from := range uninstallers {
		t.Run(name, func(t *testing.T) {
			w := newGatedWorld(t)
			w.addNodes("kept")
			patchNode(w, "kept", `{"spec":{"unschedulable":true}}`)
			looksOfAll := func() []looks { return []looks{w.looks("n1"), w.looks("n2"), w.looks("kept")} }
			before, pod, l := looksOfAll(), w.pods("solo")[0], w.newLaptop()
			server := l.serve("", "leading")
			l.expect(0, "ckecli decommission add kept --keep-node --wait")
			l.expect(0, "ckecli decommission add n1 --surge")
			awaitPods(w, "solo", 2)
			admin, during := from(l, server), looksOfAll()

			admin.expect(0, "ckecli uninstall --dry-run", "n1", "is uncordoned", pod.Name, claimant(w))
			admin.expect(1, "ckecli uninstall", "--yes")
			equal(w, "the Nodes after a dry run", looksOfAll(), during)
			admin.expect(0, "ckecli uninstall --yes", "Uninstalled")

			awaitOwned(w, 1)
			after := w.pods("solo")[0]
			equal(w, "the pod", []any{after.UID, after.Labels, after.Annotations, after.OwnerReferences[0].UID},
				[]any{pod.UID, pod.Labels, pod.Annotations, pod.OwnerReferences[0].UID})
			equal(w, "the Nodes", looksOfAll(), before)
			equal(w, "the claim", claimant(w), "")
			admin.expect(0, "ckecli uninstall --yes", "nothing to uninstall")
			if name != "with the state alone" {
				l.await("status", "uninstalled")
				l.expect(1, "cked decommission n2", "does no work")
			}
		})
	}
}

func TestUninstallKeepsDeclaredLabelsAndTheCordonsOfAFailedRepairAndAMaintenance(t *testing.T) {
	t.Parallel()
	for name, from := range uninstallers {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1", "n2", "lent")
			want, lent, l := w.looks("n1"), w.looks("lent"), w.newLaptop()
			server := l.serve("", "leading")
			l.expect(0, "ckecli cluster set --yes "+w.file("cluster.yml", "nodes: [{hostname: n1, labels: {rack: seven}}, {hostname: n2}, {hostname: lent}]\n"+
				repairs(w.script("echo false"), fmt.Sprintf("{repair_command: [%s], need_drain: true}", w.script("exit 1")))))
			l.expect(0, "ckecli repair-queue add reset bmc n1")
			l.await("repair-queue list", `"failed"`)
			l.expect(0, "ckecli maintenance start lent --allow budget --wait")

			from(l, server).expect(0, "ckecli uninstall --yes", "Still cordoned", "n1", "repair", "lent", "out for maintenance")

			want.Cordoned, want.Labels["rack"] = true, "seven"
			equal(w, "n1", w.looks("n1"), want)
			lent.Cordoned = true
			equal(w, "lent", w.looks("lent"), lent)
		})
	}
}

func TestUninstallLeavesTheMarksAndTheClaimOfAnotherState(t *testing.T) {
	w := newBlockedWorld(t)
	before, laptop, server := w.looks("n1"), w.newLaptop(), w.newLaptop()
	p, _ := laptop.stuckOn("cked decommission n1")
	p.end(syscall.SIGKILL)
	server.serve("", "leading")
	server.expect(0, "ckecli decommission add n2 --allow budget --keep-node --wait")
	kept, id := w.looks("n2"), claimant(w)

	laptop.expect(0, "ckecli uninstall --yes", "Left to other states", "n2")

	equal(w, "n1", w.looks("n1"), before)
	equal(w, "n2", w.looks("n2"), kept)
	equal(w, "the claim", claimant(w), id)
	laptop.expect(0, "ckecli decommission list", "cancelled")
}
