package cked

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func nodeOf(m Machine) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1", UID: m.UID}}
	node.Status.NodeInfo.SystemUUID, node.Status.NodeInfo.MachineID, node.Spec.ProviderID = m.SystemUUID, m.MachineID, m.ProviderID
	return node
}

func TestAMachineIsKnownByTheFieldsSetOnBothSides(t *testing.T) {
	known := MachineOf(nodeOf(Machine{UID: "1", SystemUUID: "ab", MachineID: "cd"}))
	for _, c := range []struct {
		name     string
		now      Machine
		is, runs bool
	}{
		{"unchanged", known, true, true},
		{"given a provider ID later", Machine{UID: "1", SystemUUID: "ab", ProviderID: "p"}, true, true},
		{"same object that reports nothing", Machine{UID: "1"}, true, true},
		{"other hardware under the same object", Machine{UID: "1", SystemUUID: "ef", MachineID: "cd"}, false, false},
		{"registered again", Machine{UID: "2", SystemUUID: "AB"}, false, true},
		{"cloned from the same image", Machine{UID: "2", SystemUUID: "ef", MachineID: "cd"}, false, false},
		{"installed afresh", Machine{UID: "2", SystemUUID: "ab", MachineID: "ef"}, false, true},
		{"netbooted again under the same object", Machine{UID: "1", SystemUUID: "ab", MachineID: "ef"}, true, true},
		{"with no system UUID, and another machine ID", Machine{UID: "1", MachineID: "ef"}, false, false},
		{"with the firmware's placeholder, and the same machine ID", Machine{UID: "2", SystemUUID: "03000200-0400-0500-0006-000700080009", MachineID: "cd"}, false, true},
		{"new object with nothing to compare", Machine{UID: "2", ProviderID: "p"}, false, false},
	} {
		if node := nodeOf(c.now); known.Is(node) != c.is || known.Runs(node) != c.runs {
			t.Errorf("%s: Is %t, Runs %t", c.name, known.Is(node), known.Runs(node))
		}
	}
	if known.Is(nil) {
		t.Error("it is a Node that does not exist")
	}
}

func TestAMachineHasItsRoleAndItsInternalAddressFirst(t *testing.T) {
	node := nodeOf(Machine{})
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeInternalIP, Address: "10.0.0.1"}}
	for label, want := range map[string]bool{
		ControlPlaneLabel: true, "node-role.kubernetes.io/master": true, "cke.cybozu.com/master": true, "node-role.kubernetes.io/worker": false,
		"node-role.kubernetes.io/etcd": true, "node-role.kubernetes.io/controlplane": true, "node-role.kubernetes.io/arbiter": true,
		"node.kubernetes.io/microk8s-controlplane": true, "node.kubernetes.io/microk8s-worker": false,
	} {
		node.Labels = map[string]string{label: ""}
		if m := MachineOf(node); m.ControlPlane != want || !slices.Equal(m.Addresses, []string{"10.0.0.1", "192.0.2.1"}) {
			t.Errorf("%s: got %+v", label, m)
		}
	}
}

func TestProofOfPowerOffCoversOneSpellOfBeingDown(t *testing.T) {
	ready := func(status corev1.ConditionStatus, since time.Time) *corev1.Node {
		return &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue},
			{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(since)},
		}}}
	}
	down, up := ready(corev1.ConditionUnknown, noon), ready(corev1.ConditionTrue, noon)
	proof := NotReadySpellOf(down)
	for _, c := range []struct {
		name  string
		proof *NotReadySpell
		node  *corev1.Node
		holds bool
	}{
		{"still down", proof, ready(corev1.ConditionUnknown, noon.In(time.FixedZone("", 3600))), true},
		{"never reported", NotReadySpellOf(&corev1.Node{}), &corev1.Node{}, true},
		{"Ready again", proof, up, false},
		{"up and down again unseen", proof, ready(corev1.ConditionUnknown, noon.Add(time.Minute)), false},
		{"vouched for while Ready", NotReadySpellOf(up), down, false},
	} {
		if c.proof.Holds(c.node) != c.holds {
			t.Errorf("%s: Holds is %t", c.name, !c.holds)
		}
	}
}

func TestAKubeletWhoseClockIsBehindDoesNotMakeItsNodeDead(t *testing.T) {
	behind := metav1.NewTime(noon.Add(-time.Hour))
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: behind, LastHeartbeatTime: behind},
	}}}
	if at, known := DeadAt(node, time.Minute); known {
		t.Errorf("on the kubelet's word alone, it is dead at %s", at)
	}
	node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, TimeAdded: &metav1.Time{Time: noon}}}
	if at, _ := DeadAt(node, time.Minute); !at.Equal(noon.Add(time.Minute)) {
		t.Errorf("it is dead at %s, want a minute after it was tainted", at)
	}
}
