//go:build mtest

package mtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
)

func chartRetiresItsLeadersNode(w *world) {
	defer func() {
		w.uninstallChart()
		w.eventually("cluster.yml to be put back", func() error {
			_, err := w.try("cluster", "set", "--yes", filepath.Join("testdata", w.clusterFile))
			return err
		})
	}()
	w.prepareChart()
	config := filepath.Join(w.t.TempDir(), "config.yml")
	w.must(os.WriteFile(config, w.config("pod"), 0o600))
	w.client("kubectl", "create", "secret", "generic", "etcd", "--from-file", config)
	leader := w.awaitLeadingPod(w.installChart(2, "--set=outsideEtcd=true,configSecret=etcd"))
	w.eventually("the cluster.yml of the values to be stored", func() error {
		stored := string(w.ckecli("cluster", "get"))
		return expect(strings.Contains(stored, "from-values"), "it is %q", stored)
	})
	h, start := named(w.workers, leader.Spec.NodeName), w.auditEnd()

	w.ckecli("decommission", "add", h.Name, "--wait")

	w.awaitRemoved(h)
	if next := w.awaitLeadingPod(w.awaitChartPods(2)); next.Name == leader.Name {
		w.t.Errorf("%s still leads", leader.Name)
	}
	if writes := w.writes(start); !slices.ContainsFunc(writes, func(e testcluster.AuditEvent) bool {
		return e.User == chartAccount && e.Subresource == "eviction" && e.Name == leader.Name && e.Code/100 == 2
	}) {
		w.t.Errorf("the leader did not evict its own pod: %s", writes)
	}
}

func chartKeepsItsStateOnAVolume(w *world) {
	defer w.uninstallChart()
	w.prepareChart()
	// The servers' claim would have a pod with a state of its own stand by.
	w.dropClaim()
	h := w.busiest()
	addLocalVolume(w, h.Name, "/var/volume")
	w.must(os.Mkdir(h.Path("/var/volume"), 0o755))
	first := w.installChart(1, "--set=nodeRequests.enabled=true")[0]
	request := filepath.Join(w.t.TempDir(), "request.yml")
	w.must(os.WriteFile(request, fmt.Appendf(nil, `{apiVersion: cked.cked.github.io/v1, kind: NodeRequest,
  metadata: {name: own}, spec: {nodeName: %s, action: Decommission}}`, h.Name), 0o600))

	w.client("kubectl", "create", "--filename", request)

	w.eventually("its own node to wait", func() error {
		status := w.client("kubectl", "get", "noderequest/own", "--output=jsonpath={.status}")
		return expect(strings.Contains(status, "own-state"), "the status is %s", status)
	})
	w.ckecliInPod("pause")

	w.client("helm", "upgrade", "cked", "../deploy/helm/cked", "--reset-then-reuse-values", "--set=podLabels.release=next")

	w.client("kubectl", "rollout", "status", "deploy/cked", fmt.Sprint("--timeout=", w.patience()))
	if w.awaitChartPods(1)[0].Name == first.Name {
		w.t.Fatalf("the upgrade has not replaced %s", first.Name)
	}
	if export := w.ckecliInPod("state", "export"); !json.Valid([]byte(export)) || !strings.Contains(export, "alice@"+first.Name) {
		w.t.Errorf("the new pod's export is no JSON that has Alice's pause: %s", export)
	}
	w.ckecliInPod("resume")
	// Only a pod that has found the same state again has the claim, and so takes the finalizer off.
	w.client("kubectl", "delete", "noderequest/own", fmt.Sprint("--timeout=", w.patience()))
	w.awaitNode(h, "to take pods", takesPods)
}

func addLocalVolume(w *world, node, path string) {
	w.t.Helper()
	_, err := w.kube.CoreV1().PersistentVolumes().Create(w.ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("4Gi")},
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}}},
		},
	}, metav1.CreateOptions{})
	w.must(err)
}
