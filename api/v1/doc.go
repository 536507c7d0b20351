// Package v1 holds the NodeRequest API, by which a Kubernetes user asks cked to take a node out.
// scripts/generate makes the CustomResourceDefinition in deploy/requests from these types.
//
// +kubebuilder:object:generate=true
// +groupName=cked.cked.github.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names under which the API server knows a NodeRequest.
const (
	Group    = "cked.cked.github.io"
	Resource = "noderequests"
	Kind     = "NodeRequest"
	CRDName  = Resource + "." + Group
)

// Finalizer keeps a deleted NodeRequest until its entry has been cancelled or ended.
const Finalizer = Group + "/request"

// GroupVersion is that of this package's types.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &NodeRequest{}, &NodeRequestList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
