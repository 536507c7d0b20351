package live

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Deployment is a trimmed Deployment.
type Deployment struct {
	Key
	UID      types.UID
	Replicas int
	// MaxSurge is how many extra pods it may run. It is 0 under the Recreate strategy.
	MaxSurge int
}

// DeploymentOf trims a Deployment.
func DeploymentOf(deployment *appsv1.Deployment) *Deployment {
	d := &Deployment{Key: Key{deployment.Namespace, deployment.Name}, UID: deployment.UID, Replicas: 1}
	if n := deployment.Spec.Replicas; n != nil {
		d.Replicas = int(*n)
	}
	if s := deployment.Spec.Strategy; s.Type == appsv1.RollingUpdateDeploymentStrategyType && s.RollingUpdate != nil {
		// The API server has validated the value; an error leaves 0, which only forgoes the surge.
		d.MaxSurge, _ = intstr.GetScaledValueFromIntOrPercent(s.RollingUpdate.MaxSurge, d.Replicas, true)
	}
	return d
}

// ReplicaSet is a trimmed ReplicaSet.
type ReplicaSet struct {
	Key
	UID      types.UID
	Owner    Owner
	Hash     string
	Selector labels.Selector
	Deleting bool
}

// ReplicaSetOf trims a ReplicaSet.
func ReplicaSetOf(rs *appsv1.ReplicaSet) *ReplicaSet {
	r := &ReplicaSet{
		Key: Key{rs.Namespace, rs.Name}, UID: rs.UID, Owner: ownerOf(rs), Selector: selectorOf(rs.Spec.Selector),
		Deleting: rs.DeletionTimestamp != nil,
	}
	r.Hash, _ = r.Selector.RequiresExactMatch(HashLabel)
	return r
}

// HashUser is an object with selectors that test HashLabel, so that a pod which lost the label
// could lose its traffic or its protection.
type HashUser struct {
	Key
	// Local selectors apply in the object's namespace, Global ones in any.
	Local, Global []labels.Selector
}

// Notices reports whether taking HashLabel from a pod would change what the object selects.
func (u *HashUser) Notices(pod *Pod) bool {
	notices := func(s labels.Selector) bool { return NoticesHash(s, pod) }
	return slices.ContainsFunc(u.Global, notices) || u.Namespace == pod.Namespace && slices.ContainsFunc(u.Local, notices)
}

// NoticesHash reports whether a selector would answer differently for a pod without HashLabel.
func NoticesHash(s labels.Selector, pod *Pod) bool {
	if !testsHash(s) {
		return false
	}
	without := labels.Merge(pod.Labels, nil)
	delete(without, HashLabel)
	return s.Matches(labels.Set(pod.Labels)) != s.Matches(without)
}

func testsHash(s labels.Selector) bool {
	requirements, _ := s.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == HashLabel })
}

// ServiceOf trims a Service, to nil unless it selects on HashLabel.
func ServiceOf(service *corev1.Service) *HashUser {
	if _, ok := service.Spec.Selector[HashLabel]; !ok {
		return nil
	}
	return &HashUser{Key: Key{service.Namespace, service.Name}, Local: []labels.Selector{labels.SelectorFromSet(service.Spec.Selector)}}
}

// NetworkPolicyOf trims a NetworkPolicy, to nil unless it selects on HashLabel.
func NetworkPolicyOf(policy *networkingv1.NetworkPolicy) *HashUser {
	u := &HashUser{Key: Key{policy.Namespace, policy.Name}}
	add := func(pods, namespaces *metav1.LabelSelector) {
		switch s := selectorOf(pods); {
		case !testsHash(s):
		case namespaces == nil:
			u.Local = append(u.Local, s)
		default:
			u.Global = append(u.Global, s)
		}
	}
	add(&policy.Spec.PodSelector, nil)
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	for _, peer := range peers {
		add(peer.PodSelector, peer.NamespaceSelector)
	}
	if u.Local == nil && u.Global == nil {
		return nil
	}
	return u
}
