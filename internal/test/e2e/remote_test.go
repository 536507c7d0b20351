package e2e

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
)

// colleague returns a laptop with no state, whose user has one of the roles of deploy/requests.
func colleague(w *world, user, role string) laptop {
	w.t.Helper()
	kubectl(w, "create", "clusterrolebinding", user, "--clusterrole", role, "--user", user)
	kubeconfig, err := w.KubeconfigFor(user)
	w.must(err)
	l := newLaptopWith(w, kubeconfig)
	l.await("maintenance list", "INDEX")
	return l
}

// serveColleagues installs NodeRequests, and runs a server with these settings.
func serveColleagues(w *world, settings string) {
	w.t.Helper()
	installNodeRequests(w)
	w.newLaptop().serve("--cluster-file "+w.file("cluster.yml", settings), "leading")
}

// requestSpecs returns the spec of each NodeRequest, by "user action node".
func requestSpecs(w *world) map[string][]apiv1.NodeRequestSpec {
	w.t.Helper()
	var list apiv1.NodeRequestList
	w.must(json.Unmarshal([]byte(kubectl(w, "get", apiv1.Resource, "-o", "json")), &list))
	specs := map[string][]apiv1.NodeRequestSpec{}
	for _, r := range list.Items {
		key := fmt.Sprint(r.Spec.RequestedBy, " ", r.Spec.Action, " ", r.Spec.NodeName)
		specs[key] = append(specs[key], r.Spec)
	}
	return specs
}

func TestColleaguesWithOnlyAKubeconfigShareAMaintenance(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, command := w.looks("n1"), w.script(`until [ -e "$0.open" ]; do sleep 0.1; done`)
	serveColleagues(w, fmt.Sprintf("procedures: {fix: {command: [%s]}}\n%s", command, noSettle))
	alice, bob, vera := colleague(w, "alice", "cked-operator"), colleague(w, "bob", "cked-operator"), colleague(w, "vera", "cked-viewer")

	vera.expect(1, "ckecli maintenance start n1", "cked-operator")
	alice.expect(1, "ckecli maintenance start n1 --until 4h", "cannot carry --until")
	alice.expect(1, "ckecli maintenance start n1 --by bob", "cannot carry --by")
	alice.expect(1, "ckecli maintenance park n1", "this command needs")
	equal(w, "requests after refusals", len(requestSpecs(w)), 0)
	alice.expect(1, "ckecli maintenance start n2 --procedure fox", "refused", "there are: fix")

	alice.expect(0, "ckecli maintenance start n1 --reason DIMM --wait", "as alice", "1 of 1 node drained")
	alice.expect(0, "ckecli maintenance start n1 --reason DIMM")
	bob.expect(0, "cked maintenance start n1", "1 of 1 node drained")
	vera.expect(0, "ckecli maintenance show n1", "in-maintenance", "DIMM", "maintenance-n1-", "alice")
	for range 2 {
		alice.expect(0, "ckecli maintenance end n1 --wait", "goes on for bob")
	}
	specs := requestSpecs(w)
	equal(w, "alice's requests", len(specs["alice Maintenance n1"]), 1)
	equal(w, "ended", []bool{specs["alice Maintenance n1"][0].Ended, specs["bob Maintenance n1"][0].Ended}, []bool{true, false})
	equal(w, "cordoned for bob", w.looks("n1").Cordoned, true)
	bob.expect(0, "cked maintenance end n1", "1 of 1 node done")
	equal(w, "n1", w.looks("n1"), before)

	const fix = "ckecli maintenance start n2 --procedure fix --batch b"
	alice.expect(0, fix)
	alice.await("maintenance show n2", "Status:", "in-maintenance")
	alice.expect(1, "ckecli maintenance cancel n2", "cannot stop")
	command.open()
	alice.expect(0, fix+" --wait", "n2 done (maintained)")
	alice.expect(0, fix, "Finished already: n2")
	equal(w, "runs of the procedure", len(command.calls()), 1)
}

func TestAColleagueWithOnlyAKubeconfigRetiresAndRebootsNodes(t *testing.T) {
	w := newBlockedWorld(t)
	before, reboot := w.looks("n1"), w.script("")
	serveColleagues(w, fmt.Sprintf("reboot: {reboot_command: [%s]}\n%s", reboot, noSettle))
	ada, otto := colleague(w, "ada", "cked-admin"), colleague(w, "otto", "cked-operator")

	ada.expect(0, "ckecli decommission add n1 --hold --batch b", "Held until")
	ada.expect(0, "ckecli decommission add n1 --batch b", "Held until")
	otto.expect(1, "ckecli decommission approve n1", "cked-admin")
	equal(w, "n1 while it is held", w.looks("n1"), before)
	ada.expect(0, "ckecli decommission approve --batch b", "Approved: n1")
	otto.expect(3, "ckecli decommission wait --fail-fast", "n1 needs action: pdb")
	ada.expect(0, "cked decommission --cancel n1", "1 of 1 node cancelled")
	otto.expect(2, "ckecli decommission wait n1")
	equal(w, "n1 after the cancel", w.looks("n1"), before)

	patchNode(w, "n3", `{"metadata":{"labels":{"rack":"7"},"annotations":{"cked/do-not-disrupt":"true"}}}`)
	ada.expect(0, "ckecli decommission add -l rack=7 --yes", "Held until")
	ada.expect(0, "ckecli decommission approve --all", "Only naming a node releases it")
	ada.expect(0, "ckecli decommission cancel n3", "Cancelling: n3")

	otto.expect(0, "ckecli reboot-queue add n2", "Queued: n2")
	otto.await("reboot-queue list", "rebooting")
	reboot.awaitCalls(cked.AddressesOf(w.node("n2"))[0])
	w.must(w.Reboot(w.ctx, "n2"))
	otto.expect(0, "ckecli reboot-queue wait n2", "done (rebooted)")

	setMaxUnavailable(w, "web", 1)
	ada.expect(0, "cked decommission n1", "n1 done (removed)")
	ada.expect(0, "cked decommission n1", "Gone already: n1")
	equal(w, "n1 is gone", w.node("n1") == nil, true)
	var listed []cked.Entry
	w.must(json.Unmarshal([]byte(otto.output("decommission list -o json")), &listed))
	var got []string
	for _, e := range listed {
		got = append(got, fmt.Sprint(e.Index, " ", e.Node, " ", e.Status, " ", e.RequestedBy))
	}
	equal(w, "the list", got, []string{"0 n1 cancelled ada", "1 n3 cancelled ada", "2 n1 done ada"})
}

func TestARunHandsOverOnlyOnceNodeRequestsAreInstalled(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	fresh, used := newLaptopWith(w, w.Kubeconfig), newLaptopWith(w, w.Kubeconfig)
	used.expect(0, "cked maintenance start n2")
	server := w.newLaptop()
	p := server.serve("", "leading")
	const remedy = "kubectl apply -f deploy/requests"
	fresh.expect(1, "cked decommission n1", "has the claim", remedy)
	fresh.expect(1, "ckecli decommission list", remedy)
	used.expect(1, "cked decommission n1", "has the claim", remedy)
	p.end(syscall.SIGTERM)

	installNodeRequests(w)
	server.serve("", "leading")
	fresh.await("decommission list", "INDEX")

	used.expect(0, "cked maintenance end n2")
	equal(w, "requests for a state's own work", len(requestSpecs(w)), 0)
	used.expect(1, "cked decommission n1 --adopt", "cannot carry --adopt")
	used.expect(0, "cked decommission n1", "Using the NodeRequests", "n1 done (removed)")
	server.expect(0, "ckecli decommission show n1", "done (removed)")
}
