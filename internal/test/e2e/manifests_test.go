package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cked/cked"
)

const deployFolder = "../../../deploy"

func kubectl(w *world, args ...string) string {
	w.t.Helper()
	out, err := exec.CommandContext(w.ctx, w.Kubectl,
		append([]string{"--kubeconfig", w.Kubeconfig, "--cache-dir", w.t.TempDir(), "--warnings-as-errors"}, args...)...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func TestCkedFromTheManifestsRetiresItsOwnNode(t *testing.T) {
	w := newWorld(t, "n1")
	embedded := kubectl(w, "apply", "--server-side", "--force-conflicts", "-k", deployFolder, "-o", `jsonpath={..env[?(@.name=="CKED_STATE_NODE")]}`)
	if !strings.Contains(embedded, "spec.nodeName") {
		t.Errorf("with the embedded etcd, the server is not told its node: %s", embedded)
	}

	overlay := t.TempDir()
	w.must(os.CopyFS(overlay, os.DirFS(deployFolder)))
	file := filepath.Join(overlay, "kustomization.yaml")
	text, err := os.ReadFile(file)
	w.must(err)
	w.must(os.WriteFile(file, []byte(strings.Replace(string(text), "# components:", "components:", 1)), 0o600))
	kubectl(w, "apply", "--server-side", "--force-conflicts", "-k", overlay)
	kubectl(w, "-n", "cked", "rollout", "status", "deployment/cked", "--timeout=2m")
	w.addNodes("n2")

	// The pods are simulated, so a server with their account stands in for them.
	w.kubeconfig, err = w.KubeconfigFor("system:serviceaccount:cked:cked")
	w.must(err)
	w.serve()
	w.setCluster("decommission: {drain: {empty_dir: block}}")
	w.add("n1")
	w.awaitDone("n1", cked.Removed)
	if nodes := kubectl(w, "-n", "cked", "get", "pods", "-o", "jsonpath={..nodeName}"); !strings.Contains(nodes, "n2") || strings.Contains(nodes, "n1") {
		t.Errorf("cked's pods are on %q", nodes)
	}
}
