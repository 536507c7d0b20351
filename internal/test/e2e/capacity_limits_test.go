package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestANodeAtItsAttachLimitIsNoRoom(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("db", 1, using(w.claim("data", "")))
	w.addNodes("n2")
	logs := w.claim("logs", "")
	w.must(w.Pod(w.ctx, "logger", "n2", func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{logs} }))
	driver := storagev1.CSINodeDriver{Name: "disk.example.com", NodeID: "n2", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}
	_, err := w.Client.StorageV1().CSINodes().Create(w.ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: "n2"}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.serve()

	w.add("n1")

	stayQueued(w, "n1")
	w.awaitBlocker("n1", cked.ReasonCapacity, "has too many volumes of disk.example.com attached")
	w.never("create", "pods/eviction")
	w.must(w.Client.CoreV1().Pods(w.Namespace).Delete(w.ctx, "logger", metav1.DeleteOptions{}))
	w.awaitDone("n1", cked.Removed)
	w.must(w.WaitReady(w.ctx, "db", 1))
}

func TestAWindowsNodeIsNoRoomForALinuxPod(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1)
	w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: "win", Labels: map[string]string{corev1.LabelOSStable: "windows"}}))
	w.serve()

	w.add("n1")

	stayQueued(w, "n1")
	w.awaitBlocker("n1", cked.ReasonCapacity, "does not run linux")
	w.never("create", "pods/eviction")
	w.addNodes("n2")
	w.awaitDone("n1", cked.Removed)
}
