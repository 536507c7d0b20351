package cked

import corev1 "k8s.io/api/core/v1"

// ControlPlaneLabel marks a control-plane Node, and is the key of its taint.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

var (
	apiServerLabels = [...]string{
		ControlPlaneLabel,                          // kubeadm, k3s, RKE2, OpenShift, Talos
		"node-role.kubernetes.io/master",           // their older releases
		"node-role.kubernetes.io/controlplane",     // RKE
		"node.kubernetes.io/microk8s-controlplane", // MicroK8s
		"cke.cybozu.com/master",                    // CKE
	}
	etcdLabels = [...]string{
		"node-role.kubernetes.io/etcd",    // k3s, RKE, RKE2
		"node-role.kubernetes.io/arbiter", // OpenShift
	}
)

// IsControlPlane reports whether a Node has a control-plane or an etcd role.
func IsControlPlane(node *corev1.Node) bool { return HasAPIServerRole(node) || HasEtcdRole(node) }

// HasAPIServerRole reports whether a Node has the control-plane label of any common distribution.
func HasAPIServerRole(node *corev1.Node) bool { return hasAnyLabel(node, apiServerLabels[:]) }

// HasEtcdRole reports whether a Node has the etcd label of a distribution that can run etcd apart
// from the API server.
func HasEtcdRole(node *corev1.Node) bool { return hasAnyLabel(node, etcdLabels[:]) }

func hasAnyLabel(node *corev1.Node, keys []string) bool {
	for _, key := range keys {
		if _, ok := node.Labels[key]; ok {
			return true
		}
	}
	return false
}
