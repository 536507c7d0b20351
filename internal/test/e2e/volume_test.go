package e2e

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// claim binds a claim to a CSI volume, or to one on a node's disk, and returns it as a pod uses it.
// All three have one name.
func (w *world) claim(name, localTo string) corev1.Volume {
	w.t.Helper()
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes}}
	if localTo == "" {
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: name}
	} else {
		here := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{localTo}}
		pv.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{here}}},
		}}
	}
	return bind(w, pv)
}

// bind creates a volume and a claim of the same name, and waits until they are bound.
func bind(w *world, pv *corev1.PersistentVolume) corev1.Volume {
	w.t.Helper()
	name, size, modes := pv.Name, pv.Spec.Capacity, pv.Spec.AccessModes
	_, err := w.Client.CoreV1().PersistentVolumes().Create(w.ctx, pv, metav1.CreateOptions{})
	w.must(err)
	claims := w.Client.CoreV1().PersistentVolumeClaims(w.Namespace)
	_, err = claims.Create(w.ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.eventually("the claim is bound", func() error {
		claim, err := claims.Get(w.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return contains(string(claim.Status.Phase), string(corev1.ClaimBound))
	})
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

func using(volumes ...corev1.Volume) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.Volumes = volumes }
}

func statefulSet(w *world, name string, mutate ...func(*appsv1.StatefulSet)) {
	w.t.Helper()
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	set.Spec.Selector, set.Spec.Template = testcluster.Selector(name), testcluster.PodTemplate(name)
	for _, f := range mutate {
		f(set)
	}
	set, err := w.Client.AppsV1().StatefulSets(w.Namespace).Create(w.ctx, set, metav1.CreateOptions{})
	w.must(err)
	w.must(w.WaitReady(w.ctx, name, int(*set.Spec.Replicas)))
}

func TestAVolumeThatOutlivesItsPodIsWaitedForButNotADaemonSets(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("db", 1, using(w.claim("data", "")))
	daemonSet(w, "agent", 1, w.claim("logs", ""))
	attachments := w.Client.StorageV1().VolumeAttachments()
	for _, name := range []string{"data", "logs"} {
		_, err := attachments.Create(w.ctx, &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: "disk.example.com", NodeName: "n1", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name}},
		}, metav1.CreateOptions{})
		w.must(err)
	}
	inUse := func(list string) {
		_, err := w.Client.CoreV1().Nodes().Patch(w.ctx, "n1", types.MergePatchType, []byte(`{"status":{"volumesInUse":[`+list+`]}}`), metav1.PatchOptions{}, "status")
		w.must(err)
	}
	const data, logs = `"kubernetes.io/csi/disk.example.com^data"`, `"kubernetes.io/csi/disk.example.com^logs"`
	inUse(data + "," + logs)
	w.addNodes("n2")
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonVolume, "VolumeAttachment data")
	w.must(attachments.Delete(w.ctx, "data", metav1.DeleteOptions{}))
	w.awaitBlocker("n1", cked.ReasonVolume, "^data", "volumesInUse")
	w.never("delete", "nodes")
	inUse(logs)
	w.awaitDone("n1", cked.Removed)
}

func TestALocalVolumeKeepsItsNodeQueuedWithOrWithoutItsPod(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.app("db", 1, using(w.claim("used", "n1")))
	w.claim("idle", "n1")
	w.claim("elsewhere", "n2")
	w.expect(2, "plan n1", "Data that would be lost", "claim "+w.Namespace+"/idle", "local-volume")
	w.serve()

	w.add("n1")

	w.awaitBlocker("n1", cked.ReasonLocalVolume, "/used", "--allow local-volume")
	w.awaitBlocker("n1", cked.ReasonLocalVolume, "/idle")
	w.never("create", "pods/eviction")
	w.ckecli("decommission", "approve", "n1", "--allow", "local-volume")
	equal(w, "claims left", w.awaitDone("n1", cked.Removed).ClaimsLeft, []string{w.Namespace + "/idle", w.Namespace + "/used"})
	claims, err := w.Client.CoreV1().PersistentVolumeClaims(w.Namespace).List(w.ctx, metav1.ListOptions{})
	w.must(err)
	equal(w, "claims", len(claims.Items), 3)
	w.never("delete", "persistentvolumeclaims")
}
