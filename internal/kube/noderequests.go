package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	apiv1 "github.com/cked/cked/api/v1"
)

// NodeRequests is a typed client with Get, List, Watch, Create, Patch and Delete. Without the CRD,
// each of them fails as NotFound.
type NodeRequests struct {
	*gentype.ClientWithList[*apiv1.NodeRequest, *apiv1.NodeRequestList]
}

// NodeRequests returns the client for NodeRequests.
func (c *Client) NodeRequests() NodeRequests { return c.requests }

func newNodeRequests(config *rest.Config) (NodeRequests, error) {
	scheme := runtime.NewScheme()
	if err := apiv1.AddToScheme(scheme); err != nil {
		return NodeRequests{}, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &apiv1.GroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return NodeRequests{}, err
	}
	return NodeRequests{gentype.NewClientWithList(apiv1.Resource, client, runtime.NewParameterCodec(scheme), "",
		func() *apiv1.NodeRequest { return &apiv1.NodeRequest{} },
		func() *apiv1.NodeRequestList { return &apiv1.NodeRequestList{} })}, nil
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
