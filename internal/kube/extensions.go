package kube

import (
	"context"
	"encoding/json"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	_, err = eachItem(ctx, services, func(o runtime.Object) error {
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
	mutating, err := c.api.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, configuration := range mutating.Items {
		for _, hook := range configuration.Webhooks {
			add(live.MutatingWebhook, configuration.Name, hook.ClientConfig.Service, hook.FailurePolicy)
		}
	}
	validating, err := c.api.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, configuration := range validating.Items {
		for _, hook := range configuration.Webhooks {
			add(live.ValidatingWebhook, configuration.Name, hook.ClientConfig.Service, hook.FailurePolicy)
		}
	}
	return found, nil
}

// aggregatedAPIs reads JSON, as client-go has no type for an APIService.
func (c *Client) aggregatedAPIs(ctx context.Context) (found []live.Extension, err error) {
	result := c.api.Discovery().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").
		SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		// Only this form of the error has the API server's own words.
		return nil, result.Error()
	}
	var list struct {
		Items []struct {
			Metadata metav1.ObjectMeta
			Spec     struct{ Service *live.Key }
		}
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	for _, api := range list.Items {
		if service := api.Spec.Service; service != nil {
			found = append(found, live.Extension{Kind: live.AggregatedAPI, Name: api.Metadata.Name, Service: *service})
		}
	}
	return found, nil
}
