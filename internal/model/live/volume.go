package live

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Volume is a trimmed PersistentVolume.
type Volume struct {
	Name     string
	Claim    Key
	ClaimUID types.UID
	Bound    bool
	// Affinity says which nodes can reach it. Nil is all.
	Affinity *corev1.NodeSelector
	// InUseAs is its name in a Node's volumesInUse, if it is a CSI volume.
	InUseAs corev1.UniqueVolumeName
	// CSI is zero unless a CSI driver serves it.
	CSI CSIVolume
	// Attachable says that it is of a kind that volumesInUse may list.
	Attachable bool
	// UnpinnedHostPath says that it is a hostPath which no affinity ties to a node, so that its data
	// is wherever its pod runs.
	UnpinnedHostPath bool
	// onDisk says that it is a local or hostPath volume.
	onDisk bool
}

// VolumeOf trims a PersistentVolume.
func VolumeOf(pv *corev1.PersistentVolume) *Volume {
	v := &Volume{Name: pv.Name, onDisk: pv.Spec.Local != nil || pv.Spec.HostPath != nil}
	v.Attachable = !v.onDisk && pv.Spec.NFS == nil
	v.CSI = csiVolumeOf(&pv.Spec.PersistentVolumeSource)
	if ref := pv.Spec.ClaimRef; ref != nil {
		v.Claim, v.ClaimUID, v.Bound = Key{ref.Namespace, ref.Name}, ref.UID, pv.Status.Phase == corev1.VolumeBound
	}
	if pv.Spec.NodeAffinity != nil {
		v.Affinity = pv.Spec.NodeAffinity.Required
	}
	v.UnpinnedHostPath = pv.Spec.HostPath != nil && !isSystemPath(pv.Spec.HostPath, "") && len(v.pins()) == 0
	if csi := pv.Spec.CSI; csi != nil {
		v.InUseAs = corev1.UniqueVolumeName("kubernetes.io/csi/" + csi.Driver + "^" + csi.VolumeHandle)
	}
	return v
}

// pins returns the node labels that might tie a bound volume to one machine.
func (v *Volume) pins() []label {
	if !v.Bound || v.Affinity == nil {
		return nil
	}
	var pins []label
	for _, term := range v.Affinity.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			zonal := strings.HasSuffix(r.Key, "/zone") || strings.HasSuffix(r.Key, "/region")
			if r.Operator == corev1.NodeSelectorOpIn && (v.onDisk || !zonal) {
				for _, value := range r.Values {
					pins = append(pins, label{r.Key, value})
				}
			}
		}
	}
	return pins
}

// LocalVolumesOn returns the bound volumes whose data is on a node: local and hostPath volumes
// that it can reach, and those of any driver that are tied to it by name.
func (v *View) LocalVolumesOn(node *corev1.Node) []*Volume {
	var found []*Volume
	try := func(l label) {
		byName := l.value == node.Name || l.value == node.Labels[corev1.LabelHostname]
		for _, pv := range v.volumesByLabel.groups[l] {
			if !pv.onDisk && !byName {
				continue
			}
			if ok, _ := nodeaffinity.NewLazyErrorNodeSelector(pv.Affinity).Match(node); ok {
				found = append(found, pv)
			}
		}
	}
	try(label{metav1.ObjectNameField, node.Name})
	for key, value := range node.Labels {
		try(label{key, value})
	}
	slices.SortFunc(found, func(a, b *Volume) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(found)
}

// Orphaned reports whether a volume's data is on a machine that has left the cluster.
func (v *View) Orphaned(pv *Volume) bool {
	if len(pv.pins()) == 0 {
		return false
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(pv.Affinity)
	return !slices.ContainsFunc(v.AllNodes(), func(node *corev1.Node) bool {
		reaches, _ := selector.Match(node)
		return reaches
	})
}

// Claim is a trimmed PersistentVolumeClaim.
type Claim struct {
	Key
	// SingleWriter says that two nodes cannot use it at once.
	SingleWriter bool
	// Ephemeral says that it belongs to one pod, and is deleted with it.
	Ephemeral bool
}

// ClaimOf trims a PersistentVolumeClaim.
func ClaimOf(pvc *corev1.PersistentVolumeClaim) *Claim {
	modes := pvc.Spec.AccessModes
	return &Claim{
		Key:          Key{pvc.Namespace, pvc.Name},
		SingleWriter: slices.Contains(modes, corev1.ReadWriteOnce) || slices.Contains(modes, corev1.ReadWriteOncePod),
		Ephemeral:    ownerOf(pvc).Is("", "Pod"),
	}
}

// Attachment is a trimmed VolumeAttachment.
type Attachment struct {
	Name, Node, Volume string
	// Failure is the driver's message when it could not detach.
	Failure string
}

// AttachmentOf trims a VolumeAttachment.
func AttachmentOf(va *storagev1.VolumeAttachment) *Attachment {
	a := &Attachment{Name: va.Name, Node: va.Spec.NodeName}
	if name := va.Spec.Source.PersistentVolumeName; name != nil {
		a.Volume = *name
	}
	if va.Status.DetachError != nil {
		a.Failure = va.Status.DetachError.Message
	}
	return a
}
