package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/test/testcluster"
)

func patchDaemonSet(w *world, name, spec string) {
	w.t.Helper()
	_, err := w.Client.AppsV1().DaemonSets(w.Namespace).Patch(w.ctx, name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	w.must(err)
}

func TestARebootEvictsThePodsOfOnDeleteDaemonSetsLastAndOnce(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1, annotated(live.SurgeAnnotation, "false"))
	w.addNodes("n2")
	daemonSetWith(w, "cni", 2, func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-node-critical" })
	daemonSet(w, "agent", 2)
	daemonSet(w, "rolling", 2)
	// The next pod of cni starts on the node at once, and that of agent only after the reboot.
	patchDaemonSet(w, "cni", `{"updateStrategy":{"type":"OnDelete"},"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}`)
	patchDaemonSet(w, "agent", `{"updateStrategy":{"type":"OnDelete"}}`)
	w.must(w.PDB(w.ctx, "agent", testcluster.MinAvailable("2")))
	w.must(w.PDB(w.ctx, "cni", testcluster.MinAvailable("1")))
	oldCNI, otherCNI := podOn(w, "cni", "n1"), podOn(w, "cni", "n2")
	command := rebootsBy(w, "  restart_on_delete_daemonsets: true\n"+noSettle)
	w.expect(2, "plan --action reboot --detail n1", "OnDelete", "cni")
	w.serve()

	w.reboot("n1")

	awaitItems(w, cked.Reboots, "draining|pdb|agent")
	equal(w, "reboots", command.calls(), nil)
	equal(w, "the network plugin, while another pod has yet to go", podOn(w, "cni", "n1"), oldCNI)
	kubectl(w, "patch", "pdb", "agent", "-n", w.Namespace, "--type=merge", "-p", `{"spec":{"minAvailable":1}}`)
	command.awaitCalls(w.address("n1"))
	equal(w, "the old pod is there at the reboot", podOn(w, "cni", "n1") == oldCNI, false)
	w.must(w.Reboot(w.ctx, "n1"))
	awaitItems(w, cked.Reboots)
	equal(w, "evicted", w.evicted(), []string{"web", "agent", "cni"})
	equal(w, "the pod on n2", podOn(w, "cni", "n2"), otherCNI)
	w.must(contains(podOn(w, "agent", "n1"), "agent"))
	w.never("delete", "pods")
}

func TestARebootWaitsForRunningJobPodsAndForWaiversButNotForPendingJobPods(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	ofJob := func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch.volcano.sh/v1alpha1", Kind: "Job", Name: "owner", UID: "1", Controller: new(true)}}
	}
	w.RemoveImage("pending")
	w.must(w.Pod(w.ctx, "pending", "n1", ofJob, func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "work"}}
		p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
	}))
	w.must(w.Pod(w.ctx, "running", "n1", ofJob))
	w.must(w.Pod(w.ctx, "bare", "n1"))
	w.must(w.Pod(w.ctx, "shy", "n1", func(p *corev1.Pod) { p.Annotations[live.SafeToEvictAnnotation] = "false" }))
	w.must(w.WaitReady(w.ctx, "running", 1))
	daemonSet(w, "cni", 2)
	patchDaemonSet(w, "cni", `{"updateStrategy":{"type":"OnDelete"}}`)
	command := rebootsBy(w, noSettle)
	w.serve()

	w.reboot("n1")

	awaitItems(w, cked.Reboots, "queued|--allow bare-pod")
	w.ckecli("rq", "approve", "n1", "--allow", "bare-pod")
	awaitItems(w, cked.Reboots, "draining|--allow do-not-disrupt|/running")
	w.eventually("the Pending pod goes", func() error { return contains("["+podOn(w, "pending", "n1")+"]", "[]") })
	equal(w, "the pods that are waited for", podOn(w, "running", "n1")+" "+podOn(w, "shy", "n1"), "running shy")
	w.ckecli("rq", "approve", "n1", "--allow", "do-not-disrupt")
	w.must(w.SetFate(w.ctx, "running", testcluster.Succeeded))
	command.awaitCalls(w.address("n1"))
	equal(w, "evictions, which leave out the DaemonSet by default", len(w.evicted()), 3)
}
