package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/test/testcluster"
)

func requestManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: NodeRequest\nmetadata: {name: %s}\nspec: {%s}\n", apiv1.GroupVersion, name, spec)
}

// kubectlWith runs kubectl under a kubeconfig. The error has its output.
func kubectlWith(w *world, kubeconfig, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.ctx, w.Kubectl, append([]string{"--kubeconfig", kubeconfig, "--cache-dir", kubeconfig + ".cache"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %q: %w: %s", args, err, out)
	}
	return string(out), err
}

// installNodeRequests returns once the policy is in force.
func installNodeRequests(w *world) {
	w.t.Helper()
	removeNodeRequestsAfterTest(w)
	kubectl(w, "apply", "-f", deployFolder+"/requests")
	awaitNodeRequestPolicy(w)
}

func removeNodeRequestsAfterTest(w *world) {
	// The finalizers would keep the CRD. The requests are deleted first, so that a server that still runs cannot put them back.
	w.t.Cleanup(func() {
		run := func(args ...string) ([]byte, error) {
			return exec.Command(w.Kubectl, append([]string{"--kubeconfig", w.Kubeconfig, "--cache-dir", w.Kubeconfig + ".cache"}, args...)...).Output()
		}
		_, _ = run("delete", "crd", apiv1.CRDName, "--wait=false")
		_, _ = run("delete", apiv1.CRDName, "--all", "--wait=false")
		if names, err := run("get", apiv1.CRDName, "-o", "name"); err == nil && len(names) > 0 {
			_, _ = run(append([]string{"patch", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`}, strings.Fields(string(names))...)...)
		}
	})
}

func awaitNodeRequestPolicy(w *world) {
	w.t.Helper()
	w.eventually("the policy is in force", func() error {
		out, _ := kubectlWith(w, w.Kubeconfig, requestManifest("probe", "nodeName: n1, action: Reboot, requestedBy: other"), "create", "--dry-run=server", "-f-")
		return contains(out, "must be your own name, admin")
	})
}

// applyRequests takes names and specs in turn.
func applyRequests(w *world, pairs ...string) {
	w.t.Helper()
	var manifests []string
	for pair := range slices.Chunk(pairs, 2) {
		manifests = append(manifests, requestManifest(pair[0], pair[1]))
	}
	_, err := kubectlWith(w, w.Kubeconfig, strings.Join(manifests, "---\n"), "apply", "-f-")
	w.must(err)
}

func rawRequest(w *world, name string) ([]byte, error) {
	return w.Client.Discovery().RESTClient().Get().AbsPath("/apis", apiv1.GroupVersion.String(), apiv1.Resource, name).SetHeader("Accept", "application/json").DoRaw(w.ctx)
}

// awaitRequest waits until a request, as JSON, holds all the words.
func awaitRequest(w *world, name string, words ...string) (request apiv1.NodeRequest) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the request %s shows %q", name, words), func() error {
		body, err := rawRequest(w, name)
		request = apiv1.NodeRequest{}
		return errors.Join(err, json.Unmarshal(body, &request), contains(string(body), words...))
	})
	return request
}

func inPhase[T ~string](phase T) string { return fmt.Sprintf(`"phase":%q`, phase) }

func patchRequest(w *world, name, spec string) {
	w.t.Helper()
	kubectl(w, "patch", "noderequest", name, "--type=merge", "-p", `{"spec":{`+spec+`}}`)
}

func TestANodeIsLentWithKubectlAloneThroughCrashes(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 1, "0")
	w.addNodes("n2")
	installNodeRequests(w)
	const lend = "nodeName: n1, action: Maintenance"
	applyRequests(w, "dimm", lend, "typo", "nodeName: n9, action: Reboot", "odd", "nodeName: n2, action: Maintenance, procedure: nothing", "gone", "nodeName: n9, action: Decommission")
	server := spawn(w, "--session-ttl=2s")
	crash := func(meanwhile func()) {
		server.end(syscall.SIGKILL)
		meanwhile()
		server = spawn(w, "--session-ttl=2s")
	}
	awaitRequest(w, "dimm", apiv1.Finalizer)
	crash(func() {})
	awaitRequest(w, "dimm", `"waitingOn":"pdb"`)
	awaitRequest(w, "odd", inPhase(apiv1.PhaseRefused), "no procedures")
	awaitRequest(w, "gone", inPhase(apiv1.PhaseRefused), "no such Node")
	crash(func() { setMaxUnavailable(w, "web", 1) })
	kubectl(w, "wait", "--for=condition=Drained", "noderequest/dimm", "--timeout=90s")
	equal(w, "pods on n1", slices.Contains(readyOn(w, "web"), "n1"), false)

	applyRequests(w, "fan", lend)
	equal(w, "the shared entry", *awaitRequest(w, "fan", inPhase(cked.InMaintenance)).Status.EntryIndex, 0)
	kubectl(w, "delete", "noderequest", "dimm", "--timeout=90s")
	awaitMaintenance(w, "n1", "is in-maintenance")
	crash(func() { kubectl(w, "delete", "noderequest", "fan", "--wait=false") })
	kubectl(w, "wait", "--for=delete", "noderequest/fan", "--timeout=90s")

	equal(w, "cordoned", w.looks("n1").Cordoned, false)
	w.expect(0, "maintenance show n1", "maintenance/0", "maintained")
}

func TestManifestsThatArePutBackRepeatNothing(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4", "n5")
	w.serve()
	w.eventually("the server watches for the CRD", func() error {
		return contains(fmt.Sprint(len(w.sent("get", "customresourcedefinitions")) > 0), "true")
	})
	command := w.script("")
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s]}\nprocedures: {wipe: {command: [%[1]s], destroys_data: true}}\ndecommission: {approve_above: 0, max_concurrent: 3}", command))
	w.add("n5")
	w.awaitDone("n5", cked.Removed)
	for _, e := range w.requests() {
		equal(w, "a request for NodeRequests without the CRD", e.Resource == apiv1.Resource, false)
	}

	installNodeRequests(w)
	manifests := []string{"old", "nodeName: n1, action: Decommission, approved: true", "kernel", "nodeName: n2, action: Reboot", "dimm", "nodeName: n3, action: Maintenance"}
	applyRequests(w, manifests[:4]...)
	awaitRequest(w, "kernel", inPhase(cked.Rebooting))
	powerOff(w, "n2")
	w.must(w.PowerOn(w.ctx, "n2"))
	awaitRequest(w, "kernel", inPhase(cked.Done))
	awaitRequest(w, "old", inPhase(cked.Done))
	w.must(w.Replace(w.ctx, testcluster.Machine{Name: "n1"}))
	applyRequests(w, append(manifests, "many", "nodeName: n4, action: Decommission", "wipe", "nodeName: n4, action: Maintenance, procedure: wipe")...)
	lent := *awaitRequest(w, "dimm", inPhase(cked.InMaintenance)).Status.EntryIndex
	awaitRequest(w, "many", inPhase(cked.Held), "mass-removal")
	awaitRequest(w, "wipe", inPhase(cked.Held), "destroys data")
	equal(w, "the reboot's entry", *awaitRequest(w, "kernel", inPhase(cked.Done)).Status.EntryIndex, 0)

	kubectl(w, "delete", "crd", apiv1.CRDName, "--timeout=90s")
	installNodeRequests(w)
	applyRequests(w, manifests...)
	equal(w, "the maintenance's entry", *awaitRequest(w, "dimm", inPhase(cked.InMaintenance)).Status.EntryIndex, lent)
	awaitRequest(w, "kernel", inPhase(cked.Held), "put back")
	awaitRequest(w, "old", inPhase(cked.Held), "put back", `"waitingOn":"hold"`)
	equal(w, "the new n1 is cordoned", w.looks("n1").Cordoned, false)

	patchRequest(w, "dimm", `"ended":true`)
	awaitRequest(w, "dimm", inPhase(cked.Done))
	patchRequest(w, "old", `"approved":false`)
	awaitRequest(w, "old", `"observedGeneration":2`)
	patchRequest(w, "old", `"approved":true`)
	awaitRequest(w, "old", inPhase(cked.Done))

	applyRequests(w, "later", "nodeName: n3, action: Reboot, hold: true")
	awaitRequest(w, "later", inPhase(cked.Held))
	w.expect(0, "uninstall --yes", "later")
	equal(w, "finalizers", kubectl(w, "get", "noderequests", "-o", "jsonpath={..finalizers}"), "")
}

func TestEachRoleMayDoOnlyItsPart(t *testing.T) {
	w := newWorld(t)
	installNodeRequests(w)
	applyRequests(w, "reboot", "nodeName: n1, action: Reboot, allow: [budget], notBefore: '2099-01-01T00:00:00Z'", "retire", "nodeName: n1, action: Decommission")
	kubeconfigs := map[string]string{}
	for _, user := range []string{"viewer", "operator", "admin"} {
		kubectl(w, "create", "clusterrolebinding", "cked-"+user, "--clusterrole", "cked-"+user, "--user", "the-"+user)
		kubeconfig, err := w.KubeconfigFor("the-" + user)
		w.must(err)
		kubeconfigs[user] = kubeconfig
		w.eventually("the role is in force", func() error {
			_, err := kubectlWith(w, kubeconfig, "", "get", "noderequests")
			return err
		})
	}
	const allowed, noRight, notAdmin, fixed = "", "cannot", "may delete the Node", "may change"
	for _, c := range []struct{ user, verb, argument, refusal string }{
		{"viewer", "create", "action: Reboot", noRight},
		{"viewer", "reboot", `spec: {ended: true}`, noRight},
		{"operator", "create", "action: Reboot, requestedBy: the-operator", allowed},
		{"operator", "create", "action: Maintenance, procedure: p, params: {a: b}, approved: false", allowed},
		{"operator", "create", "action: Reboot, requestedBy: the-admin", "your own name"},
		{"operator", "create", "action: Decommission", notAdmin},
		{"operator", "create", "action: Reboot, approved: true", notAdmin},
		{"operator", "create", "action: Reboot, allow: [budget]", notAdmin},
		{"operator", "create", "action: Reboot, poweredOff: true", notAdmin},
		{"operator", "reboot", `spec: {ended: true}`, allowed},
		{"operator", "reboot", `spec: {approved: true}`, notAdmin},
		{"operator", "reboot", `spec: {allow: [budget, window]}`, notAdmin},
		{"operator", "reboot", `spec: {poweredOff: true}`, notAdmin},
		{"operator", "retire", `spec: {ended: true}`, notAdmin},
		{"operator", "retire", `metadata: {finalizers: [example.com/x]}`, allowed},
		{"operator", "retire", `metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: none, uid: none}]}`, notAdmin},
		{"operator", "delete", "reboot", allowed},
		{"operator", "delete", "retire", notAdmin},
		{"admin", "create", "action: Decommission, approved: true, allow: [budget]", allowed},
		{"admin", "retire", `spec: {approved: true, poweredOff: true, ended: true}`, allowed},
		{"admin", "delete", "retire", allowed},
		{"admin", "reboot", `spec: {notBefore: null}`, fixed},
		{"admin", "retire", `spec: {keepNode: true}`, fixed},
		{"admin", "retire", `spec: {requestedBy: the-admin}`, fixed},
		{"admin", "retire", `spec: {nodeName: n2}`, "cannot be changed"},
		{"admin", "create", "action: Repair", "Unsupported value"},
		{"admin", "create", "action: Reboot, procedure: p", "only for the action Maintenance"},
		{"admin", "create", "action: Reboot, notBefore: '2099-01-01t00:00:00z'", "notBefore"},
	} {
		input, args := "", []string{"patch", "noderequest", c.verb, "--type=merge", "-p", c.argument}
		switch c.verb {
		case "create":
			input, args = requestManifest("new", "nodeName: n1, "+c.argument), []string{"create", "--validate=false", "-f-"}
		case "delete":
			args = []string{"delete", "noderequest", c.argument}
		}
		out, err := kubectlWith(w, kubeconfigs[c.user], input, append(args, "--dry-run=server")...)
		if (err == nil) != (c.refusal == allowed) || !strings.Contains(out, c.refusal) {
			t.Errorf("%+v: %s", c, out)
		}
	}
}

func TestTheSchemaKnowsEveryWaiver(t *testing.T) {
	crd, err := os.ReadFile(deployFolder + "/requests/crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, reason := range cked.WaivableReasons() {
		if !strings.Contains(string(crd), "- "+string(reason)+"\n") {
			t.Errorf("spec.allow refuses %s; add it to Waiver in api/v1, and run scripts/generate", reason)
		}
	}
}
