package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
)

// node is a Node as the model has left it.
type node struct {
	// index is its place in every table that has a row for each node.
	index int32
	standing
	// unsettled says that the call under way has changed it, and may yet undo that.
	unsettled bool
	free      live.Resources
	ports     []corev1.ContainerPort
	attached  *attachments
	os        corev1.OSName

	object *corev1.Node
	// residents are the view's pods, guests those that the model has put here.
	residents, guests []*live.Pod
}

// standing is whether a node takes pods.
type standing struct {
	// closed is why it is not room, or nil.
	closed *reason
	// taints holds those that the scheduler enforces.
	taints []corev1.Taint
	// queued says that it is leaving, but still takes pods.
	queued             bool
	cordoned, admitted bool
}

var (
	cordonTaint   = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	retiringTaint = corev1.Taint{Key: marks.RetiringTaint, Effect: corev1.TaintEffectNoSchedule}
)

func (n *node) init(index int32, object *corev1.Node, view *live.View, leaving bool) {
	n.index, n.object, n.residents, n.free = index, object, view.PodsOn(object.Name), view.FreeOn(object)
	n.attached, n.os = attachmentsOn(view, object.Name), corev1.OSName(object.Labels[corev1.LabelOSStable])
	for _, t := range object.Spec.Taints {
		if t.Effect != corev1.TaintEffectPreferNoSchedule {
			n.taints = append(n.taints, t)
		}
	}
	n.cordoned = object.Spec.Unschedulable
	switch {
	case object.DeletionTimestamp != nil || slices.ContainsFunc(object.Spec.Taints, announcesDrain):
		n.closed = drainedByOthers
	case !live.Ready(object):
		n.closed = notReady
	case n.cordoned:
		n.closed = cordoned
	}
	if leaving {
		n.queued, n.closed = n.closed == nil, retiring
	}
}

// announcesDrain reports whether another tool sets a taint on the nodes that it is about to empty.
func announcesDrain(t corev1.Taint) bool {
	switch t.Key {
	case "karpenter.sh/disrupted", "karpenter.sh/disruption",
		"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
		"node.cluster.x-k8s.io/outdated-revision",
		"cloud.google.com/impending-node-termination",
		"node.cloudprovider.kubernetes.io/shutdown", corev1.TaintNodeOutOfService:
		return true
	}
	return strings.HasPrefix(t.Key, "aws-node-termination-handler/")
}

// drained returns the node's standing once it is admitted.
func (n *node) drained() standing {
	taints := slices.Concat(n.taints, []corev1.Taint{cordonTaint, retiringTaint})
	return standing{closed: retiring, taints: taints, cordoned: true, admitted: true}
}

func (n *node) take(pod *live.Pod) {
	n.free.Add(&pod.Requests, -1)
	n.attached.add(pod, 1)
	if len(pod.HostPorts) > 0 {
		n.ports = append(n.ports, pod.HostPorts...)
	}
}

// release frees what a pod on the node holds.
func (n *node) release(pod *live.Pod) {
	n.free.Add(&pod.Requests, 1)
	n.attached.add(pod, -1)
	for _, port := range pod.HostPorts {
		i := slices.Index(n.ports, port)
		n.ports = slices.Delete(n.ports, i, i+1)
	}
}

// uses reports whether a pod on the node keeps another from binding a host port.
func (n *node) uses(want corev1.ContainerPort) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	return slices.ContainsFunc(n.ports, func(p corev1.ContainerPort) bool {
		return p.HostPort == want.HostPort && protocolOf(p) == protocolOf(want) &&
			(p.HostIP == want.HostIP || everywhere(p.HostIP) || everywhere(want.HostIP))
	})
}

func protocolOf(port corev1.ContainerPort) corev1.Protocol {
	if port.Protocol == "" {
		return corev1.ProtocolTCP
	}
	return port.Protocol
}
