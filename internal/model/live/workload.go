package live

import (
	"hash/maphash"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

// Workload is what Deployments, ReplicaSets and StatefulSets have in common.
type Workload struct {
	Key
	Kind cked.WorkloadKind
	UID  types.UID
	// Replicas is 0 once it is being deleted.
	Replicas int
	// MinReady is how long a pod must have been Ready to be available.
	MinReady time.Duration
}

func workloadOf(kind cked.WorkloadKind, meta *metav1.ObjectMeta, replicas *int32, minReadySeconds int32) Workload {
	w := Workload{Key: Key{meta.Namespace, meta.Name}, Kind: kind, UID: meta.UID, Replicas: 1, MinReady: time.Duration(minReadySeconds) * time.Second}
	if meta.DeletionTimestamp != nil {
		w.Replicas = 0
	} else if replicas != nil {
		w.Replicas = int(*replicas)
	}
	return w
}

// Describe gives a phrase such as "Deployment shop/web".
func (w *Workload) Describe() string { return string(w.Kind) + " " + w.String() }

// Ref returns how an entry refers to the workload.
func (w *Workload) Ref() cked.WorkloadRef {
	return cked.WorkloadRef{Kind: w.Kind, ObjectName: cked.ObjectName(w.Key), UID: w.UID}
}

// digest stands for the workload's name and its owner.
func (w *Workload) digest(owner Owner) Digest {
	type ownership struct {
		cked.WorkloadRef
		owner Owner
	}
	return Digest(maphash.Comparable(digestSeed, ownership{w.Ref(), owner}))
}

// Deployment is a trimmed Deployment.
type Deployment struct {
	Workload
	Generation int64
	// Observed says that its controller has seen this generation.
	Observed bool
	Recreate bool
	// MaxSurge is how many extra pods it may run. It is 0 under the Recreate strategy.
	MaxSurge int
	// Stuck says that its rollout has outlasted progressDeadlineSeconds.
	Stuck bool
}

// DeploymentOf trims a Deployment.
func DeploymentOf(deployment *appsv1.Deployment) *Deployment {
	spec := &deployment.Spec
	d := &Deployment{
		Workload: workloadOf(cked.KindDeployment, &deployment.ObjectMeta, spec.Replicas, spec.MinReadySeconds), Generation: deployment.Generation,
		Observed: deployment.Status.ObservedGeneration >= deployment.Generation, Recreate: spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType,
		Stuck: slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
		}),
	}
	if !d.Recreate && spec.Strategy.RollingUpdate != nil {
		// The API server has validated the value; an error leaves 0, which only forgoes the surge.
		d.MaxSurge, _ = intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxSurge, d.Replicas, true)
	}
	return d
}

// ReplicaSet is a trimmed ReplicaSet.
type ReplicaSet struct {
	Workload
	Owner    Owner
	Selector labels.Selector
	Deleting bool
	// Failure is the controller's message when it cannot make a pod, as under a full quota.
	Failure string
}

// ReplicaSetOf trims a ReplicaSet.
func ReplicaSetOf(rs *appsv1.ReplicaSet) *ReplicaSet {
	r := &ReplicaSet{
		Workload: workloadOf(cked.KindReplicaSet, &rs.ObjectMeta, rs.Spec.Replicas, rs.Spec.MinReadySeconds),
		Owner:    ownerOf(rs), Selector: selectorOf(rs.Spec.Selector), Deleting: rs.DeletionTimestamp != nil,
	}
	for _, c := range rs.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			r.Failure = c.Message
		}
	}
	return r
}

// StatefulSetOf trims a StatefulSet.
func StatefulSetOf(set *appsv1.StatefulSet) *Workload {
	return new(workloadOf(cked.KindStatefulSet, &set.ObjectMeta, set.Spec.Replicas, set.Spec.MinReadySeconds))
}

// Workload returns the workload that an entry refers to, or nil if it is gone.
func (v *View) Workload(ref cked.WorkloadRef) *Workload {
	var w *Workload
	switch key := Key(ref.ObjectName); ref.Kind {
	case cked.KindDeployment:
		if d := v.Deployments.Get(key); d != nil {
			w = &d.Workload
		}
	case cked.KindReplicaSet:
		if rs := v.ReplicaSets.Get(key); rs != nil {
			w = &rs.Workload
		}
	case cked.KindStatefulSet:
		w = v.StatefulSets.Get(key)
	}
	if w == nil || w.UID != ref.UID {
		return nil
	}
	return w
}

// WorkloadOf returns the Deployment, ReplicaSet or StatefulSet of which a pod is a replica, or nil.
func (v *View) WorkloadOf(pod *Pod) *Workload {
	if pod.Owner.Group != appsv1.GroupName {
		return nil
	}
	if d := v.DeploymentOf(pod); d != nil {
		return &d.Workload
	}
	return v.Workload(cked.WorkloadRef{Kind: cked.WorkloadKind(pod.Owner.Kind), ObjectName: cked.ObjectName{Namespace: pod.Namespace, Name: pod.Owner.Name}, UID: pod.Owner.UID})
}

// DescribeOwner names what a person would say that a pod belongs to, as in "Deployment shop/web".
func (v *View) DescribeOwner(pod *Pod) string {
	if w := v.WorkloadOf(pod); w != nil {
		return w.Describe()
	}
	if pod.Owner.UID == "" {
		return "Pod " + pod.String()
	}
	return pod.Owner.Kind + " " + Key{pod.Namespace, pod.Owner.Name}.String()
}

// WorkloadNames changes whenever DescribeOwner may come to say something else of a pod.
func (v *View) WorkloadNames() Digest { return v.workloadNames }

// ControllersOf returns the objects that own a workload's pods: itself, and a Deployment's ReplicaSets.
func (v *View) ControllersOf(w *Workload) []types.UID {
	owners := []types.UID{w.UID}
	for _, rs := range v.ReplicaSetsOf(w) {
		owners = append(owners, rs.UID)
	}
	return owners
}

// ReplicaSetsOf returns a Deployment's ReplicaSets.
func (v *View) ReplicaSetsOf(w *Workload) []*ReplicaSet { return v.setsByOwner.groups[w.UID] }

// ReplicaSetOf returns the ReplicaSet that owns a pod, or that a surged one can go back to, or nil.
func (v *View) ReplicaSetOf(pod *Pod) *ReplicaSet {
	if pod.Surged() {
		if rs := v.ReplicaSets.Get(Key{pod.Namespace, pod.SurgeMark().ReplicaSet}); rs != nil && rs.Owner.UID == pod.Owner.UID && !rs.Deleting {
			return rs
		}
	} else if rs := v.ReplicaSets.Get(Key{pod.Namespace, pod.Owner.Name}); rs != nil && rs.UID == pod.Owner.UID {
		return rs
	}
	return nil
}

// DeploymentOf returns the Deployment behind a pod, surged or not, or nil.
func (v *View) DeploymentOf(pod *Pod) *Deployment {
	owner := pod.Owner
	if !pod.Surged() {
		rs := v.ReplicaSetOf(pod)
		if rs == nil {
			return nil
		}
		owner = rs.Owner
	}
	if d := v.Deployments.Get(Key{pod.Namespace, owner.Name}); d != nil && d.UID == owner.UID {
		return d
	}
	return nil
}
