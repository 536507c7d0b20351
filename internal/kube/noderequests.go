package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
)

// NodeRequests is a typed client with Get, List, Watch, Create, Patch and Delete. Without the CRD,
// each of them fails as NotFound.
type NodeRequests struct {
	*gentype.ClientWithList[*apiv1.NodeRequest, *apiv1.NodeRequestList]
	crds metadata.ResourceInterface
}

// NodeRequests returns the client for NodeRequests.
func (c *Client) NodeRequests() NodeRequests { return c.requests }

func newNodeRequests(config *rest.Config, through *http.Client) (NodeRequests, error) {
	scheme := runtime.NewScheme()
	if err := apiv1.AddToScheme(scheme); err != nil {
		return NodeRequests{}, err
	}
	generic, err := metadata.NewForConfigAndClient(config, through)
	if err != nil {
		return NodeRequests{}, err
	}
	crds := generic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &apiv1.GroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, through)
	if err != nil {
		return NodeRequests{}, err
	}
	return NodeRequests{gentype.NewClientWithList(apiv1.Resource, client, runtime.NewParameterCodec(scheme), "",
		func() *apiv1.NodeRequest { return &apiv1.NodeRequest{} },
		func() *apiv1.NodeRequestList { return &apiv1.NodeRequestList{} }), crds}, nil
}

// PatchSpec sets some fields of a request's spec, by their JSON names. It fails if the object has
// been replaced by another of its name.
func (n NodeRequests) PatchSpec(ctx context.Context, request *apiv1.NodeRequest, fields map[string]any) (*apiv1.NodeRequest, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": request.UID}, "spec": fields})
	if err != nil {
		return nil, err
	}
	return n.Patch(ctx, request.Name, types.MergePatchType, patch, metav1.PatchOptions{})
}

// Write changes a request's status or finalizer. It fails as a Conflict if the request has changed since it was read.
func (n NodeRequests) Write(ctx context.Context, write live.RequestWrite) error {
	next := write.Request.DeepCopy()
	if write.Status != nil {
		next.Status = *write.Status
		_, err := n.UpdateStatus(ctx, next, metav1.UpdateOptions{})
		return err
	}
	finalizers := slices.DeleteFunc(next.Finalizers, func(name string) bool { return name == apiv1.Finalizer })
	if write.Finalizer {
		finalizers = append(finalizers, apiv1.Finalizer)
	}
	// An update would spell the spec in Go's way, which the admission policy takes for a change.
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": next.ResourceVersion, "finalizers": finalizers}})
	if err == nil {
		_, err = n.Patch(ctx, next.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// All returns every request, read a page at a time.
func (n NodeRequests) All(ctx context.Context) ([]apiv1.NodeRequest, error) {
	return allItems[apiv1.NodeRequest](ctx, n.List, "")
}

// Finalized returns the requests that have cked's finalizer. There are none without the CRD.
func (n NodeRequests) Finalized(ctx context.Context) ([]apiv1.NodeRequest, error) {
	all, err := n.All(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, explainRead(err)
	}
	return slices.DeleteFunc(all, func(r apiv1.NodeRequest) bool { return !slices.Contains(r.Finalizers, apiv1.Finalizer) }), nil
}
