package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// newProviderWorld returns a cluster whose provider runs body, and in which n1 has the ID test://n1.
func newProviderWorld(t *testing.T, body func(*world) string, nodes ...string) (*world, script) {
	w := newWorld(t)
	for _, name := range nodes {
		w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, ProviderID: "test://" + name}))
	}
	provider := w.script(body(w))
	w.setCluster(fmt.Sprintf("provider: {command: [%s], interval: 200ms}\nnode_rules: [{selector: kubernetes.io/hostname, labels: {rank: file}}]", provider))
	return w, provider
}

func TestTheExampleProviderLabelsNodesAndRemovesOnlyTheDeadAndGone(t *testing.T) {
	example := func(w *world) string { return "exec " + w.example("provider") + ` "$0.inventory"` }
	w, provider := newProviderWorld(t, example, "labelled", "gone", "still-ready", "unknown", "stopped", "n6", "n7")
	powerOff(w, "gone", "unknown", "stopped")
	provider.write(".inventory", `
test://labelled: {instance_type: c8, labels: {feed: a, rank: provider}, taints: ["gpu=true:NoSchedule"]}
test://gone: {exists: false}
test://still-ready: {exists: false}
test://stopped: {shutdown: true}`)

	w.serve()

	equal(w, "source", w.awaitDone("gone", cked.Removed).Source, cked.FromProvider)
	awaitLabel(w, "labelled", corev1.LabelInstanceTypeStable, "c8")
	provider.awaitMore(4)
	l := w.looks("labelled")
	equal(w, "labelled", fmt.Sprint(l.Labels["feed"], " ", l.Labels["rank"], " ", l.Taints), "a file [gpu=true:NoSchedule]")
	w.must(contains(fmt.Sprint(w.looks("stopped").Taints), "node.cloudprovider.kubernetes.io/shutdown:NoSchedule"))
	equal(w, "entries", len(w.entries()), 1)
}

func TestABadReplyOfTheProviderRetiresNothingUnapproved(t *testing.T) {
	w, provider := newProviderWorld(t, func(*world) string { return `. "$0.reply"` }, "n1", "n2", "n3", "n4")
	provider.write(".reply", `echo '{"instances":{"test://n1":{"exists":true,"labels":{"feed":"a"}}}}'`)
	w.serve()
	awaitLabel(w, "n1", "feed", "a")
	powerOff(w, "n1", "n2")
	const bothGone = `echo '{"instances":{"test://n1":{"exists":false},"test://n2":{"exists":false}}}'`

	for words, reply := range map[string]string{
		"says nothing of": `echo '{"instances":{}}'`,
		"malformed":       `echo '{"instances":{"test://n1":{"exists":false}'`,
		"exit status 3":   bothGone + "; exit 3",
		"larger than":     "yes",
	} {
		provider.write(".reply", reply)
		awaitPhase(w, "completed", "last_error", words)
		provider.awaitMore(3)
	}
	equal(w, "entries", len(w.entries()), 0)
	equal(w, "the last good label", w.looks("n1").Labels["feed"], "a")

	provider.write(".reply", bothGone)
	w.awaitBlocker("n1", cked.ReasonMassRemoval)
	w.must(w.PowerOn(w.ctx, "n1"))
	awaitStatus(w, "n1", cked.Cancelled)
	w.never("delete", "nodes")
}
