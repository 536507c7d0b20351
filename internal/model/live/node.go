package live

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeOf drops the bulk of a Node: its images and managed fields.
func NodeOf(node *corev1.Node) *corev1.Node {
	trimmed := *node
	trimmed.ManagedFields = nil
	trimmed.Status.Images = nil
	trimmed.Status.Capacity = nil
	trimmed.Status.RuntimeHandlers = nil
	return &trimmed
}

// Ready reports whether a Node's kubelet says that it is Ready.
func Ready(node *corev1.Node) bool {
	for i := range node.Status.Conditions {
		if c := &node.Status.Conditions[i]; c.Type == corev1.NodeReady {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

// NetworkUnavailable reports whether a Node has that condition.
func NetworkUnavailable(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionTrue
	})
}

// Working reports whether a Node is Ready and has its network.
func Working(node *corev1.Node) bool { return Ready(node) && !NetworkUnavailable(node) }

// TaintIndex returns where a Node has the taint of this key and effect, or -1.
func TaintIndex(node *corev1.Node, key string, effect corev1.TaintEffect) int {
	return slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect })
}

// Editable returns a copy of a Node whose labels, annotations, taints and conditions may be changed.
func Editable(node *corev1.Node) *corev1.Node {
	c := *node
	c.ObjectMeta = *node.ObjectMeta.DeepCopy()
	c.Spec.Taints = slices.Clone(node.Spec.Taints)
	c.Status.Conditions = slices.Clone(node.Status.Conditions)
	if c.Labels == nil {
		c.Labels = map[string]string{}
	}
	if c.Annotations == nil {
		c.Annotations = map[string]string{}
	}
	return &c
}

// Owner is the controller of an object. The zero value is none.
type Owner struct {
	metav1.GroupKind
	Name string
	UID  types.UID
}

func ownerOf(object metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Owner{}
	}
	typed := metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}
	return Owner{metav1.GroupKind(typed.GroupVersionKind().GroupKind()), ref.Name, ref.UID}
}

// Is reports whether the owner is of this API group and kind.
func (o Owner) Is(group, kind string) bool { return o.Group == group && o.Kind == kind }

// Namespace is a Namespace's labels.
type Namespace struct {
	Name   string
	Labels map[string]string
}

// NamespaceOf trims a Namespace.
func NamespaceOf(ns *corev1.Namespace) *Namespace { return &Namespace{ns.Name, ns.Labels} }
