package kube

import (
	"context"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/cked/cked/internal/model/live"
)

// extensions returns the admission webhooks and aggregated APIs whose Services select pods.
func (c *Client) extensions(ctx context.Context) ([]live.Extension, error) {
	webhooks, err := c.webhooks(ctx)
	if err != nil {
		return nil, err
	}
	apis, err := c.aggregatedAPIs(ctx)
	found := slices.Concat(webhooks, apis)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	services := cache.NewListWatchFromClient(c.api.CoreV1().RESTClient(), "services", metav1.NamespaceAll, fields.Everything())
	_, err = eachItem(ctx, services.ListWithContext, func(o runtime.Object) error {
		service := o.(*corev1.Service)
		for i := range found {
			if found[i].Service == (live.Key{Namespace: service.Namespace, Name: service.Name}) && len(service.Spec.Selector) > 0 {
				found[i].Selector = labels.SelectorFromValidatedSet(service.Spec.Selector)
			}
		}
		return nil
	})
	return slices.DeleteFunc(found, func(x live.Extension) bool { return x.Selector == nil }), err
}

func (c *Client) webhooks(ctx context.Context) (found []live.Extension, err error) {
	add := func(kind live.ExtensionKind, name string, service *registrationv1.ServiceReference, policy *registrationv1.FailurePolicyType) {
		if service == nil {
			return
		}
		x := live.Extension{Kind: kind, Name: name, Service: live.Key{Namespace: service.Namespace, Name: service.Name}}
		x.FailsOpen = policy != nil && *policy == registrationv1.Ignore
		if !slices.Contains(found, x) {
			found = append(found, x)
		}
	}
	registry := c.api.AdmissionregistrationV1()
	mutating, err := allItems[registrationv1.MutatingWebhookConfiguration](ctx, registry.MutatingWebhookConfigurations().List, "")
	if err != nil {
		return nil, err
	}
	for _, configuration := range mutating {
		for _, hook := range configuration.Webhooks {
			add(live.MutatingWebhook, configuration.Name, hook.ClientConfig.Service, hook.FailurePolicy)
		}
	}
	validating, err := allItems[registrationv1.ValidatingWebhookConfiguration](ctx, registry.ValidatingWebhookConfigurations().List, "")
	if err != nil {
		return nil, err
	}
	for _, configuration := range validating {
		for _, hook := range configuration.Webhooks {
			add(live.ValidatingWebhook, configuration.Name, hook.ClientConfig.Service, hook.FailurePolicy)
		}
	}
	return found, nil
}

// aggregatedAPIs reads JSON, as client-go has no type for an APIService.
func (c *Client) aggregatedAPIs(ctx context.Context) (found []live.Extension, err error) {
	page := func(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
		result := c.api.Discovery().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
		body, err := result.Raw()
		if err != nil {
			// Only this form of the error has the API server's own words.
			return nil, result.Error()
		}
		list := &unstructured.UnstructuredList{}
		return list, list.UnmarshalJSON(body)
	}
	apis, err := allItems[unstructured.Unstructured](ctx, page, "")
	for _, api := range apis {
		if service, ok, _ := unstructured.NestedMap(api.Object, "spec", "service"); ok {
			key := live.Key{Namespace: fmt.Sprint(service["namespace"]), Name: fmt.Sprint(service["name"])}
			found = append(found, live.Extension{Kind: live.AggregatedAPI, Name: api.GetName(), Service: key})
		}
	}
	return found, err
}
