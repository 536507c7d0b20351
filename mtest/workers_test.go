//go:build mtest

package mtest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/mtest/lab"
)

const (
	// image is the only one, for sandboxes too; see testdata/worker/containerd.toml.
	image     = "mtest.invalid/busybox:1"
	rackLabel = "rack"
)

// startWorkers powers on the workers, two to a rack.
func (w *world) startWorkers() {
	archive := buildImage(w)
	files, err := filepath.Glob("testdata/worker/*")
	w.must(err)
	for i := range w.size {
		h := w.addHost(fmt.Sprint("worker", i+1), w.kind, "kubelet", "containerd", "containerd-shim-runc-v2", "ctr", "runc", "ptp", "host-local", "loopback")
		w.workers = append(w.workers, h)
		w.issue(h)
		for _, file := range files {
			w.must(h.Write("/etc/worker/"+filepath.Base(file), w.read(file)))
		}
		w.must(h.Write("/etc/worker/image.tar", archive))
		w.must(h.Write("/etc/kubeconfig", w.kubeconfig("system:node:"+h.Name, "system:nodes")))
		w.must(h.Write("/etc/cni/net.d/pods.conf", fmt.Appendf(nil, `{"cniVersion": "1.0.0", "name": "pods", "type": "ptp",
			"ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}`, h.Pods)))
		w.must(h.AddService("containerd", "containerd", "--config=/etc/worker/containerd.toml"))
		w.must(h.AddService("kubelet", "/etc/worker/start-kubelet", "--node-ip="+h.Address.String(), fmt.Sprintf("--node-labels=%s=%d", rackLabel, i/2+1)))
		w.must(h.PowerOn())
	}
}

// buildImage returns an image of BusyBox, as `docker save` would write it.
func buildImage(w *world) []byte {
	busybox, err := lab.Program("busybox")
	w.must(err)
	layer := tarOf(w, fstest.MapFS{"busybox": {Data: w.read(busybox), Mode: 0o755}})
	return tarOf(w, fstest.MapFS{
		"layer.tar": {Data: layer},
		"config.json": {Data: fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Entrypoint": ["/busybox", "sleep", "9999d"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image)},
	})
}

func tarOf(w *world, files fs.FS) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	w.must(writer.AddFS(files))
	w.must(writer.Close())
	return archive.Bytes()
}

// mendWorkers brings every worker back into the cluster, as an administrator would.
func (w *world) mendWorkers() {
	for _, h := range w.workers {
		w.must(h.PowerOn())
	}
	w.releasePods()
	if slices.ContainsFunc(w.entries(), func(e listed) bool { return e.Status.Cancellable() }) {
		w.ckecli("decommission", "cancel", "--all")
	}
	w.eventually("every entry to finish", func() error {
		entries := w.entries()
		return expect(!slices.ContainsFunc(entries, func(e listed) bool { return !e.Status.Finished() }), "they are %+v", entries)
	})
	for _, e := range w.entries() {
		if e.Status == cked.Done && !e.Forgotten {
			w.ckecli("decommission", "forget", e.Node)
			w.restartKubelet(named(w.workers, e.Node))
		}
	}
	w.awaitWorkers()
}

// restartKubelet makes a worker register again, which a running kubelet does not.
func (w *world) restartKubelet(h *lab.Host) {
	w.t.Helper()
	w.must(h.Stop("kubelet", syscall.SIGKILL))
	w.must(h.Start("kubelet"))
}

func (w *world) awaitWorkers() {
	w.t.Helper()
	for _, h := range w.workers {
		w.awaitNode(h, "to take pods", takesPods)
	}
}

// node returns a worker's Node, or nil if there is none.
func (w *world) node(h *lab.Host) *corev1.Node {
	w.t.Helper()
	node, err := w.kube.CoreV1().Nodes().Get(w.ctx, h.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return node
}

func (w *world) awaitNode(h *lab.Host, what string, check func(*corev1.Node) bool) (node *corev1.Node) {
	w.t.Helper()
	w.eventually(h.Name+" "+what, func() error {
		if node = w.node(h); node == nil {
			return errors.New("it has no Node")
		}
		return expect(check(node), "its spec is %+v and its conditions are %+v", node.Spec, node.Status.Conditions)
	})
	return node
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func isDown(node *corev1.Node) bool { return !isReady(node) }

func takesPods(node *corev1.Node) bool {
	return isReady(node) && !node.Spec.Unschedulable && len(node.Spec.Taints) == 0
}
