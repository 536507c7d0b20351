package e2e

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestNodesAreReadFromKubectlsJSONAndYAML(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	for _, format := range []string{"json", "yaml"} {
		for _, names := range [][]string{{"n1"}, {"n1", "n2"}} {
			file := w.file("nodes", kubectl(w, append([]string{"get", "nodes", "-o", format}, names...)...))
			var plan struct{ Nodes []struct{ Node string } }
			w.must(yaml.Unmarshal([]byte(w.ckecli("plan", "-o", "json", "-f", file)), &plan))
			var planned []string
			for _, n := range plan.Nodes {
				planned = append(planned, n.Node)
			}
			equal(w, "the nodes in "+format, planned, names)
		}
		w.expect(1, "plan -f "+w.file("namespaces", kubectl(w, "get", "namespaces", "-o", format)), `"Namespace"`, "kubectl get nodes")
	}
}

func TestUnknownKeysAreRefusedUnlessAllowed(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	const stray = "repair:\n  max_concurrent_repairs: 2\n  command_retries: 3\n"
	file, template := w.file("c.yml", stray), w.file("t.yml", stray+"nodes: [{control_plane: true}, {user: core}]")
	w.expect(1, "cluster diff "+file, "--allow-unknown-keys")
	for _, command := range []string{"cluster set " + file, "plan n1 --cluster-file " + file, "sabakan set-template " + template} {
		w.expect(1, command, ".yml:3: repair.command_retries: unknown key", "--allow-unknown-keys")
		w.expect(0, command+" --allow-unknown-keys", ".yml:3: repair.command_retries: unknown key, left out")
	}
	w.expect(0, "cluster diff --allow-unknown-keys "+file)
	w.expect(0, "sabakan get-template", "max_concurrent_repairs: 2")
	// What a misspelt key leaves missing is still refused.
	w.expect(1, "cluster diff --allow-unknown-keys "+w.file("c.yml", "nodes: [{hostnmae: n1}]"), "the node cannot be found")

	_, log := w.run("cked", w.embed(), "--http= --dashboard= --allow-unknown-keys --cluster-file "+file)
	w.awaitOutput(log, "repair.command_retries")
	w.eventually("the file is stored", func() error { return contains(w.try("cluster", "get").stdout, "max_concurrent_repairs: 2") })
}

func TestAReasonIsKeptAsItIsInJSONAndYAML(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4", "n5", "n6")
	w.serve()
	reasons := []string{"שלום\u200f 7", "end\uffff", "a\u0085\u2028\ufeff\x1b\\u200f 😀", "yes", "  two\n\tlines\n"}
	for i, reason := range reasons {
		w.add("n"+string(rune('1'+i)), "--hold", "--reason", reason)
	}
	for _, format := range []string{"json", "yaml"} {
		text := w.ckecli("decommission", "list", "-o", format)
		var entries []listed
		w.must(yaml.Unmarshal([]byte(strings.NewReplacer("\uffff", `\uffff`, "\ufeff", `\ufeff`).Replace(text)), &entries))
		var got []string
		for _, e := range entries {
			got = append(got, e.Reason)
		}
		equal(w, "the reasons in "+format, got, reasons)
	}
}
