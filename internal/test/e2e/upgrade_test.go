package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

// leftByRelease is what a release had in etcd and on the Nodes of a blocked world when it was killed.
// It was draining n1, had drained and kept n2, and had cancelled n3. Provider IDs are placeholders.
type leftByRelease struct {
	Values map[string]string
	Nodes  []corev1.Node
}

// takeUp writes it as that release had, with the IDs of this cluster.
func takeUp(w *world, path string) {
	data, err := os.ReadFile(path)
	w.must(err)
	var left leftByRelease
	w.must(json.Unmarshal(data, &left))
	system, err := w.Client.CoreV1().Namespaces().Get(w.ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	w.must(err)
	ids := []string{left.Values["cluster-uid"], string(system.UID)}
	for _, old := range left.Nodes {
		node := w.node(old.Name)
		ids = append(ids, string(old.UID), string(node.UID), old.Status.NodeInfo.SystemUUID, node.Status.NodeInfo.SystemUUID,
			"provider-of-"+old.Name, node.Spec.ProviderID)
		marks, err := json.Marshal(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: old.Labels, Annotations: old.Annotations}, Spec: old.Spec})
		w.must(err)
		patchNode(w, old.Name, string(marks))
		conditions, err := json.Marshal(map[string]map[string][]corev1.NodeCondition{"status": {"conditions": old.Status.Conditions}})
		w.must(err)
		if len(old.Status.Conditions) > 0 {
			_, err = w.Client.CoreV1().Nodes().Patch(w.ctx, old.Name, types.StrategicMergePatchType, conditions, metav1.PatchOptions{}, "status")
			w.must(err)
		}
	}
	for key, value := range left.Values {
		put(w, key, strings.NewReplacer(ids...).Replace(value))
	}
}

// newUpgradedWorld returns a world that the last release has left, how n2 looked before that
// marked it, and how n3 looks now.
func newUpgradedWorld(t *testing.T) (w *world, before, stray looks) {
	w = newBlockedWorld(t)
	w.addNodes("n4")
	before = w.looks("n2")
	takeUp(w, "testdata/left-by-425188f.json")
	// Another state has marked n3 since, under the index of the entry that was cancelled here.
	patchNode(w, "n3", `{"metadata":{"annotations":{"cked/decommission":"1","cked/added":"cordon"}},"spec":{"unschedulable":true}}`)
	return w, before, w.looks("n3")
}

func TestARunStampsTheMarksOfTheLastReleaseOnNodesThatItDoesNotName(t *testing.T) {
	w, _, stray := newUpgradedWorld(t)
	l := laptop{w, []string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig}}

	l.start("cked decommission n4")

	for _, node := range []string{"n1", "n2"} {
		w.awaitLooks(node, "names its owner", func(l looks) bool { return l.Annotations["cked/owner"] != "" })
	}
	equal(w, "n3", w.looks("n3"), stray)
}

func TestUninstallLeavesWhatAnotherStateOfTheLastReleaseHasMarked(t *testing.T) {
	w, before, stray := newUpgradedWorld(t)

	w.expect(0, "uninstall --yes", "Left to other states", "n3")

	equal(w, "n1 is cordoned", w.looks("n1").Cordoned, false)
	equal(w, "n2", w.looks("n2"), before)
	equal(w, "n3", w.looks("n3"), stray)
}

func TestTheStateAndTheMarksOfTheLastReleaseAreTakenUp(t *testing.T) {
	w, before, stray := newUpgradedWorld(t)

	spawn(w)

	for _, node := range []string{"n1", "n2"} {
		w.awaitLooks(node, "names its owner", func(l looks) bool { return l.Annotations["cked/owner"] != "" })
		equal(w, "the owner of "+node, ownerOf(w, node).State, claimant(w))
	}
	equal(w, "the reason", ownerOf(w, "n1").Reason, "OPS-7")
	w.ckecli("decommission", "forget", "n2")
	w.awaitLooks("n2", "is as it was", func(l looks) bool { return cmp.Equal(l, before) })
	setMaxUnavailable(w, "web", 1)
	w.awaitDone("n1", cked.Removed)
	awaitPhase(w, "completed", "stray-marks")
	equal(w, "n3", w.looks("n3"), stray)
}
