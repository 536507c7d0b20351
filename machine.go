package cked

import (
	"maps"
	"slices"
	"strings"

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

// NodeMetadata holds a Node's labels and annotations as last seen. They must not be changed.
type NodeMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// MetadataOf returns those of a Node, or nil if node is.
func MetadataOf(node *corev1.Node) *NodeMetadata {
	if node == nil {
		return nil
	}
	return &NodeMetadata{Labels: node.Labels, Annotations: node.Annotations}
}

// Equal reports whether both hold the same. Either may be nil.
func (m *NodeMetadata) Equal(other *NodeMetadata) bool {
	return m == other || m != nil && other != nil && maps.Equal(m.Labels, other.Labels) && maps.Equal(m.Annotations, other.Annotations)
}

// MachineOf returns the identity of a Node.
func MachineOf(node *corev1.Node) Machine {
	return Machine{
		UID:          node.UID,
		SystemUUID:   node.Status.NodeInfo.SystemUUID,
		MachineID:    node.Status.NodeInfo.MachineID,
		ProviderID:   node.Spec.ProviderID,
		Addresses:    AddressesOf(node),
		ControlPlane: IsControlPlane(node),
	}
}

// AddressesOf returns those of a Node, internal ones first.
func AddressesOf(node *corev1.Node) []string {
	addresses := slices.Grow([]string(nil), len(node.Status.Addresses))
	for _, internal := range [...]bool{true, false} {
		for _, a := range node.Status.Addresses {
			if (a.Type == corev1.NodeInternalIP) == internal {
				addresses = append(addresses, a.Address)
			}
		}
	}
	return addresses
}

// Is reports whether node is the same object, with the same hardware behind it.
func (m Machine) Is(node *corev1.Node) bool {
	return node != nil && node.UID == m.UID && m.Runs(node)
}

// Runs reports whether this machine is behind node, which may be a newer object. Only fields set
// on both sides compare; with none, a new object is taken for a stranger and so left alone.
func (m Machine) Runs(node *corev1.Node) bool {
	hardware := [2]string{m.SystemUUID, node.Status.NodeInfo.SystemUUID}
	// A netbooted host gets a new machine ID at each boot, so that is only the second choice.
	if !uniqueSystemUUID(hardware[0]) || !uniqueSystemUUID(hardware[1]) {
		hardware = [2]string{m.MachineID, node.Status.NodeInfo.MachineID}
	}
	agree := node.UID == m.UID
	for _, pair := range [...][2]string{hardware, {m.ProviderID, node.Spec.ProviderID}} {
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

// uniqueSystemUUID tells a real UUID from what firmware reports when its maker has set none.
func uniqueSystemUUID(uuid string) bool {
	return strings.Trim(uuid, "0-") != "" && strings.Trim(uuid, "fF-") != "" && uuid != "03000200-0400-0500-0006-000700080009"
}
