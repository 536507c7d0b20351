package live

import (
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
)

// The pod annotations that cked reads.
const (
	DoNotDisruptAnnotation = "cked/do-not-disrupt"
	KarpenterAnnotation    = "karpenter.sh/do-not-disrupt"
	SafeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	SafeVolumesAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	DrainOrderAnnotation   = "cked/drain-order"
	SurgeAnnotation        = "cked/surge"
	// SurgedAnnotation holds the SurgeMark of a pod that cked has taken from its ReplicaSet.
	SurgedAnnotation = "cked/surged"
	// SurgedBesideAnnotation is only on pods that format 1 surged. It names the replicas that were unready beforehand.
	SurgedBesideAnnotation = "cked/surged-beside"
)

// HashLabel ties a Deployment's pod to its ReplicaSet.
const HashLabel = "pod-template-hash"

// Pod is a trimmed Pod.
type Pod struct {
	Key
	UID    types.UID
	Node   string
	Owner  Owner
	Labels map[string]string
	// Annotations holds only those that cked reads.
	Annotations map[string]string
	Finalizers  []string
	// Claims names its PersistentVolumeClaims, ephemeral ones included.
	Claims []string
	*Spec

	Phase  corev1.PodPhase
	Ready  bool
	Mirror bool
	// Started is zero until a kubelet has taken the pod.
	Started time.Time
	// Since is when it became Ready, or else when the scheduler found no node for it.
	Since time.Time
	// Deadline is when its grace period ends, and zero unless it is terminating.
	Deadline time.Time
	// Unschedulable is the scheduler's message when it found no node.
	Unschedulable string
	// Waiting is why a container does not run, such as ImagePullBackOff.
	Waiting string
	// OnlySidecarsRun says that its main container has ended for good, and others keep it running.
	OnlySidecarsRun bool
}

// Spec is what a pod asks of a node. Replicas mostly share one.
type Spec struct {
	Priority     int32
	Requests     Resources
	HostPorts    []corev1.ContainerPort
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
	// Spread holds only the DoNotSchedule constraints.
	Spread []corev1.TopologySpreadConstraint
	Mounts []Mount
	// NeverPreempts is preemptionPolicy: Never.
	NeverPreempts bool
	// OS is spec.os, which most pods leave out.
	OS corev1.OSName
}

// Resources is a list of requests or of what a node offers, in whole numbers.
type Resources struct {
	MilliCPU, Memory, EphemeralStorage, Pods int64
	// Other holds extended resources and huge pages.
	Other map[corev1.ResourceName]int64
}

func resourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = quantity.MilliValue()
		case corev1.ResourceMemory:
			r.Memory = quantity.Value()
		case corev1.ResourceEphemeralStorage:
			r.EphemeralStorage = quantity.Value()
		case corev1.ResourcePods:
			r.Pods = quantity.Value()
		default:
			if r.Other == nil {
				r.Other = map[corev1.ResourceName]int64{}
			}
			r.Other[name] = quantity.Value()
		}
	}
	return r
}

// Add adds other to r, times a sign.
func (r *Resources) Add(other *Resources, sign int64) {
	r.MilliCPU += sign * other.MilliCPU
	r.Memory += sign * other.Memory
	r.EphemeralStorage += sign * other.EphemeralStorage
	r.Pods += sign * other.Pods
	if len(other.Other) == 0 {
		return
	}
	if r.Other == nil {
		r.Other = map[corev1.ResourceName]int64{}
	}
	for name, amount := range other.Other {
		r.Other[name] += sign * amount
	}
}

// AntiAffinity returns the required terms.
func (s *Spec) AntiAffinity() []corev1.PodAffinityTerm {
	if s.Affinity == nil || s.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return s.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// Finished reports whether the pod's containers have ended for good.
func (p *Pod) Finished() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Terminating reports whether the pod is being deleted.
func (p *Pod) Terminating() bool { return !p.Deadline.IsZero() }

// Running reports whether the pod is neither finished nor terminating. It may be Pending.
func (p *Pod) Running() bool { return !p.Finished() && !p.Terminating() }

// LabelSetID is the same for pods that share a namespace and one label map, as a Trimmer's replicas do.
// It is good only while the pod is kept.
type LabelSetID struct {
	namespace string
	labels    uintptr
}

// LabelSetID returns the pod's.
func (p *Pod) LabelSetID() LabelSetID {
	return LabelSetID{p.Namespace, reflect.ValueOf(p.Labels).Pointer()}
}

// Outlasts reports whether the pod tolerates a NoExecute taint with no time limit. Kubernetes goes
// by the first toleration that matches, and so does this.
func (p *Pod) Outlasts(taint corev1.Taint) bool {
	for i := range p.Tolerations {
		// A pod can have the operators Lt and Gt only where the cluster has turned them on.
		if t := &p.Tolerations[i]; t.ToleratesTaint(klog.Logger{}, &taint, true) {
			return t.TolerationSeconds == nil
		}
	}
	return false
}

// PodOf trims a Pod.
func PodOf(pod *corev1.Pod) *Pod {
	p := &Pod{
		Key: Key{pod.Namespace, pod.Name}, UID: pod.UID, Node: pod.Spec.NodeName, Owner: ownerOf(pod),
		Labels: pod.Labels, Finalizers: pod.Finalizers, Phase: pod.Status.Phase, Spec: specOf(pod),
	}
	for key, value := range pod.Annotations {
		switch key {
		case corev1.MirrorPodAnnotationKey:
			p.Mirror = true
		case DoNotDisruptAnnotation, KarpenterAnnotation, SafeToEvictAnnotation, SafeVolumesAnnotation,
			DrainOrderAnnotation, SurgeAnnotation, SurgedAnnotation, SurgedBesideAnnotation:
			if p.Annotations == nil {
				p.Annotations = map[string]string{}
			}
			p.Annotations[key] = value
		}
	}
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			p.Claims = append(p.Claims, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			p.Claims = append(p.Claims, pod.Name+"-"+v.Name)
		}
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue:
			p.Ready, p.Since = true, c.LastTransitionTime.Time
		case c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse:
			p.Unschedulable, p.Since = c.Message, c.LastTransitionTime.Time
		}
	}
	if !p.Ready {
		p.Waiting, p.OnlySidecarsRun = waitingReason(pod), onlySidecarsRun(pod)
	}
	if t := pod.Status.StartTime; t != nil {
		p.Started = t.Time
	}
	if t := pod.DeletionTimestamp; t != nil {
		p.Deadline = t.Time
	}
	if p.Owner.Is("apps", "DaemonSet") && p.Affinity != nil {
		// It names the pod's node, which would keep each pod from sharing its Spec.
		p.Affinity = &corev1.Affinity{PodAffinity: p.Affinity.PodAffinity, PodAntiAffinity: p.Affinity.PodAntiAffinity}
	}
	return p
}

func specOf(pod *corev1.Pod) *Spec {
	s := &Spec{
		NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations, Mounts: mountsOf(&pod.Spec),
		Requests: resourcesOf(resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true})),
	}
	s.Requests.Pods = 1
	s.NeverPreempts = pod.Spec.PreemptionPolicy != nil && *pod.Spec.PreemptionPolicy == corev1.PreemptNever
	if pod.Spec.OS != nil {
		s.OS = pod.Spec.OS.Name
	}
	if pod.Spec.Priority != nil {
		s.Priority = *pod.Spec.Priority
	}
	addPorts := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				s.HostPorts = append(s.HostPorts, port)
			}
		}
	}
	for i := range pod.Spec.Containers {
		addPorts(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; isSidecar(c) {
			addPorts(c)
		}
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			s.Spread = append(s.Spread, c)
		}
	}
	return s
}

// Trimmer trims Pods so that replicas share what they have in common, which is most of their
// size. It is not safe for concurrent use.
type Trimmer struct {
	lastOf map[types.UID]*Pod
}

// maxOwners bounds what a Trimmer remembers of owners that have come and gone.
const maxOwners = 50_000

// PodOf trims a Pod.
func (t *Trimmer) PodOf(pod *corev1.Pod) *Pod {
	p := PodOf(pod)
	if p.Owner.UID == "" {
		return p
	}
	if t.lastOf == nil || len(t.lastOf) > maxOwners {
		t.lastOf = map[types.UID]*Pod{}
	}
	// Anyone may write any UID into an owner reference, so only what is equal is shared.
	if sibling := t.lastOf[p.Owner.UID]; sibling != nil && sibling.Namespace == p.Namespace && sibling.Owner == p.Owner {
		p.Namespace, p.Owner = sibling.Namespace, sibling.Owner
		if maps.Equal(p.Labels, sibling.Labels) {
			p.Labels = sibling.Labels
		}
		if reflect.DeepEqual(p.Spec, sibling.Spec) {
			p.Spec = sibling.Spec
		}
	}
	t.lastOf[p.Owner.UID] = p
	return p
}
