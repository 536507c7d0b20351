package live

import (
	"slices"
	"strings"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DaemonSet is a trimmed DaemonSet.
type DaemonSet struct {
	Key
	UID types.UID
	// OnDelete says that its pods are updated only when someone removes them.
	OnDelete bool
	// template holds only what chooses the nodes.
	template corev1.PodSpec
}

// DaemonSetOf trims a DaemonSet, to nil if it is being deleted.
func DaemonSetOf(ds *appsv1.DaemonSet) *DaemonSet {
	if ds.DeletionTimestamp != nil {
		return nil
	}
	spec := &ds.Spec.Template.Spec
	return &DaemonSet{
		Key: Key{ds.Namespace, ds.Name}, UID: ds.UID, OnDelete: ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
		template: corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations},
	}
}

// Wants reports whether the DaemonSet would start a pod on a Node. Kubernetes' own taints do not
// count: its pods tolerate them, or they go when the node works again.
func (ds *DaemonSet) Wants(node *corev1.Node) bool {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: ds.template}).Match(node); !matches {
		return false
	}
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !isStartupTaint(taint.Key) &&
			!slices.ContainsFunc(ds.template.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, true) })
	})
}

// isStartupTaint reports whether a taint only says that a node does not work yet, as Cilium's and
// the CSI drivers' agent-not-ready do.
func isStartupTaint(key string) bool {
	return strings.HasPrefix(key, "node.kubernetes.io/") || strings.HasSuffix(key, "not-ready")
}
