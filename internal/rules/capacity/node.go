package capacity

import (
	"maps"
	"slices"
	"strings"
	"unique"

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

	// guests are the pods that the model has put here.
	guests []*tenant

	*record
}

// record is a Node as the view has it. It lies apart, so that a search for room has less memory to cross.
type record struct {
	// gone says that the view no longer has it.
	gone   bool
	name   string
	object *corev1.Node
	// milliCPU and memory are what it offers.
	milliCPU, memory int64
	// residents are its pods. tenants is nil until tenantsOn is asked.
	residents []*live.Pod
	tenants   []*tenant
	// start is what each model begins with.
	start struct {
		standing
		free  live.Resources
		ports []corev1.ContainerPort
	}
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

// read takes in a Node and its pods.
func (n *node) read(object *corev1.Node, view *live.View) {
	// Each model looks all the names up, which is quicker when they lie side by side.
	*n.record = record{name: strings.Clone(object.Name), object: object, residents: slices.Clone(view.PodsOn(object.Name))}
	allocatable, free := view.ResourcesOn(object)
	n.milliCPU, n.memory = allocatable.MilliCPU, allocatable.Memory
	// Equal strings at one address are compared without being read.
	n.os = unique.Make(corev1.OSName(object.Labels[corev1.LabelOSStable])).Value()
	n.standing = standingOf(object)
	n.start.standing, n.start.free = n.standing, free
	for _, pod := range view.PickyPodsOn(object.Name) {
		n.start.ports = append(n.start.ports, pod.HostPorts...)
	}
}

// open readies the node for a new model.
func (n *node) open(view *live.View, leaving bool) {
	n.standing, n.free, n.ports, n.guests = n.start.standing, n.start.free, append(n.ports[:0], n.start.ports...), n.guests[:0]
	n.free.Other, n.attached = maps.Clone(n.free.Other), attachmentsOn(view, n.name)
	if leaving {
		n.queued, n.closed = n.closed == nil, retiring
	}
}

func standingOf(object *corev1.Node) (n standing) {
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
	return n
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

func (n *node) take(t *tenant) {
	n.free.Add(&t.spec.Requests, -1)
	if t.hasClaims {
		n.attached.add(t.pod, 1)
	}
	if len(t.spec.HostPorts) > 0 {
		n.ports = append(n.ports, t.spec.HostPorts...)
	}
}

// release frees what a pod on the node holds.
func (n *node) release(t *tenant) {
	n.free.Add(&t.spec.Requests, 1)
	if t.hasClaims {
		n.attached.add(t.pod, -1)
	}
	for _, port := range t.spec.HostPorts {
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
