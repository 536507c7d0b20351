package capacity

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/model/live"
)

const csiDriver = "ebs.csi.aws.com"

func newCSINode(name string, limit int32) *storagev1.CSINode {
	driver := storagev1.CSINodeDriver{Name: csiDriver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}}}
}

func csiSource(handle string) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: handle}}
}

func (w *world) attachLimit(node string, limit int32) {
	w.view.CSINodes.Put(live.CSINodeOf(newCSINode(node, limit)))
}

// disk binds a claim to a volume of the same name.
func (w *world) disk(claim string, source corev1.PersistentVolumeSource) {
	w.view.Volumes.Put(live.VolumeOf(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim},
		Spec:       corev1.PersistentVolumeSpec{PersistentVolumeSource: source, ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: claim}},
		Status:     corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}))
}

// disks adds a pod that has a CSI volume for each word of claims.
func (w *world) disks(node, claims string, options ...podOption) {
	for claim := range strings.FieldsSeq(claims) {
		w.disk(claim, csiSource(claim))
		options = append(options, mounts(claim))
	}
	w.pods("db", node, options...)
}

func TestAttachLimits(t *testing.T) {
	// oneLeft has a node that can attach one more volume.
	oneLeft := func(more func(*world)) func(*world) {
		return func(w *world) { w.nodes("a"); w.attachLimit("a", 2); w.disks("a", "logs"); more(w) }
	}
	beside := func(source corev1.PersistentVolumeSource) func(*world) {
		return oneLeft(func(w *world) { w.disk("other", source); w.disks("old", "d1", mounts("other")) })
	}
	const full = "1 node has too many volumes of " + csiDriver + " attached"
	retire(t, []retirement{
		{"one volume", oneLeft(func(w *world) { w.disks("old", "d1") }), fits},
		{"a pod with two", oneLeft(func(w *world) { w.disks("old", "d1 d2") }), full},
		{"two pods with one each", oneLeft(func(w *world) { w.disks("old", "d1"); w.disks("old", "d2") }), full},
		{"two pods that share one", oneLeft(func(w *world) { w.disks("old", "d1"); w.disks("old", "d1") }), fits},
		{"a volume that is there already", oneLeft(func(w *world) { w.attachLimit("a", 0); w.disks("old", "logs") }), fits},
		{"two names for one volume", beside(csiSource("d1")), fits},
		{"another driver", beside(corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "other"}}), fits},
		{"an in-tree volume", beside(corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "v"}}), full},
		{"a node with no limit", oneLeft(func(w *world) { w.nodes("b"); w.disks("old", "d1 d2") }), fits},
		{"a finished pod's volume", oneLeft(func(w *world) { w.disks("a", "d0", inPhase(corev1.PodSucceeded)); w.disks("old", "d1") }), fits},
		{"a volume that is not yet detached", oneLeft(func(w *world) {
			w.disk("d0", csiSource("d0"))
			w.view.Attachments.Put(&live.Attachment{Name: "d0", Node: "a", Volume: "d0"})
			w.disks("old", "d1")
		}), full},
	})
}

func TestARefusedCandidateGivesItsAttachmentsBack(t *testing.T) {
	w := newWorld()
	w.nodes("a first second third")
	w.attachLimit("a", 1)
	w.disks("first", "d1")
	w.disks("first", "d2")
	w.disks("second", "d3")
	w.disks("third", "d4")
	m := New(w.view, among("first", "second", "third"))
	expect(t, m, "first", "too many volumes")
	expect(t, m, "second", fits)
	expect(t, m, "third", "too many volumes")
}

func TestOperatingSystems(t *testing.T) {
	move := func(from, to string, needs corev1.OSName) func(*world) {
		return func(w *world) {
			w.nodes("old", labelled(corev1.LabelOSStable, from))
			w.nodes("a", labelled(corev1.LabelOSStable, to))
			w.pods("web", "old", func(p *corev1.Pod) {
				if needs != "" {
					p.Spec.OS = &corev1.PodOS{Name: needs}
				}
			})
		}
	}
	retire(t, []retirement{
		{"the same", move("linux", "linux", corev1.Linux), fits},
		{"spec.os", move("", "windows", corev1.Linux), "1 node does not run linux, 1 is retiring; add a linux node"},
		{"that of its node", move("linux", "windows", ""), "does not run linux"},
		{"the reverse", move("windows", "linux", ""), "does not run windows"},
		{"a node that does not say", move("linux", "", corev1.Linux), fits},
	})
}
