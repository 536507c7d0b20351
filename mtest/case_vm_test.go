//go:build mtest

package mtest

import (
	"encoding/json"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

func workerRebooted(w *world) {
	h := w.busiest()
	before := w.node(h)
	list := filepath.Join(w.t.TempDir(), "nodes")
	w.must(os.WriteFile(list, []byte(h.Address.String()), 0o600))

	w.ckecli("reboot-queue", "add", list)

	after := w.awaitNode(h, "to take pods after a new boot", func(node *corev1.Node) bool {
		return node.Status.NodeInfo.BootID != before.Status.NodeInfo.BootID && takesPods(node)
	})
	if after.UID != before.UID {
		w.t.Errorf("%s has a new Node", h.Name)
	}
	w.eventually("the reboot queue to be empty", func() error {
		var queue []json.RawMessage
		w.must(json.Unmarshal(w.ckecli("reboot-queue", "list"), &queue))
		return expect(len(queue) == 0, "it holds %s", queue)
	})
}

func workerRetiredAndPoweredOff(w *world) {
	h := w.busiest()

	w.ckecli("decommission", "add", h.Name, "--wait")

	w.awaitRemoved(h)
	w.eventually(h.Name+" to power off", func() error { return expect(!h.IsOn(), "it is on") })
}
