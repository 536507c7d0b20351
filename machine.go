package cked

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Machine is a Node object and the hardware behind it. Names get reused; these do not.
type Machine struct {
	UID        types.UID `json:"uid"`
	SystemUUID string    `json:"system_uuid,omitempty"`
	MachineID  string    `json:"machine_id,omitempty"`
	ProviderID string    `json:"provider_id,omitempty"`
	// Addresses are those of the Node, internal ones first.
	Addresses    []string `json:"addresses,omitempty"`
	ControlPlane bool     `json:"control_plane,omitempty"`
}

// ControlPlaneLabel marks a control-plane Node, and is the key of its taint.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// IsControlPlane reports whether a Node has the role label, today's or one that older
// installers and CKE set.
func IsControlPlane(node *corev1.Node) bool {
	for _, key := range [...]string{ControlPlaneLabel, "node-role.kubernetes.io/master", "cke.cybozu.com/master"} {
		if _, ok := node.Labels[key]; ok {
			return true
		}
	}
	return false
}

// MachineOf returns the identity of a Node.
func MachineOf(node *corev1.Node) Machine {
	var internal, others []string
	for _, a := range node.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			internal = append(internal, a.Address)
		} else {
			others = append(others, a.Address)
		}
	}
	return Machine{
		UID:          node.UID,
		SystemUUID:   node.Status.NodeInfo.SystemUUID,
		MachineID:    node.Status.NodeInfo.MachineID,
		ProviderID:   node.Spec.ProviderID,
		Addresses:    append(internal, others...),
		ControlPlane: IsControlPlane(node),
	}
}

// Is reports whether node is the same object, with the same hardware behind it.
func (m Machine) Is(node *corev1.Node) bool {
	return node != nil && node.UID == m.UID && m.Runs(node)
}

// Runs reports whether this machine is behind node, which may be a newer object. Only fields set
// on both sides compare; with none, a new object is taken for a stranger and so left alone.
func (m Machine) Runs(node *corev1.Node) bool {
	agree := node.UID == m.UID
	for _, pair := range [...][2]string{
		{m.SystemUUID, node.Status.NodeInfo.SystemUUID},
		{m.MachineID, node.Status.NodeInfo.MachineID},
		{m.ProviderID, node.Spec.ProviderID},
	} {
		if pair[0] == "" || pair[1] == "" {
			continue
		}
		if !strings.EqualFold(pair[0], pair[1]) {
			return false
		}
		agree = true
	}
	return agree
}

// PowerOff is proof that a machine is off. It covers one spell of not being Ready.
type PowerOff struct {
	// DownSince is the last transition of the Node's Ready condition when the proof was given.
	DownSince time.Time `json:"down_since"`
}

// PowerOffOf returns the proof to keep when someone vouches that the machine behind node is off,
// or nil if the Node is Ready and so contradicts them.
func PowerOffOf(node *corev1.Node) *PowerOff {
	for _, c := range node.Status.Conditions {
		if c.Type != corev1.NodeReady {
			continue
		}
		if c.Status == corev1.ConditionTrue {
			return nil
		}
		return &PowerOff{DownSince: c.LastTransitionTime.UTC()}
	}
	return &PowerOff{}
}

// Holds reports whether there is proof, and node has shown no sign of life since.
func (p *PowerOff) Holds(node *corev1.Node) bool {
	if p == nil {
		return false
	}
	now := PowerOffOf(node)
	return now != nil && now.DownSince.Equal(p.DownSince)
}
