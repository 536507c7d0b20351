package live

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// LocalService is a Service with externalTrafficPolicy: Local, whose load balancer sends traffic only
// to the nodes that run its pods.
type LocalService struct {
	Key
	Selector labels.Selector
}

// LocalServiceOf trims a Service, to nil unless it has that policy.
func LocalServiceOf(service *corev1.Service) *LocalService {
	if service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal || len(service.Spec.Selector) == 0 {
		return nil
	}
	return &LocalService{Key{service.Namespace, service.Name}, labels.SelectorFromValidatedSet(service.Spec.Selector)}
}

// LocalServiceBefore returns a LocalService that sends traffic to a pod, or nil.
func (v *View) LocalServiceBefore(pod *Pod) *LocalService {
	if !pod.Ready || !pod.Running() {
		return nil
	}
	for _, service := range v.localServices.groups[pod.Namespace] {
		if service.Selector.Matches(labels.Set(pod.Labels)) {
			return service
		}
	}
	return nil
}
